import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import mlr_jax as mlr
from mlr_jax.core.numerics import einsum
from mlr_jax.sweep import job
from mlr_jax.sweep.devices import compiler_options
from mlr_jax.sweep.lanes.analysis import suits
from mlr_jax.sweep.lanes.mapping import in_lanes

SEEDS = 5
SHARED = np.arange(12, dtype=np.float32).reshape(3, 4)


def counted_loop(x, long, at):
    def turn(step, carry):
        # The second part starts shared, and is laned from the second turn.
        return carry[0] + step * (x**2).sum(), carry[1] + carry[2], carry[0].sum()

    return lax.fori_loop(0, jnp.asarray(3) + 1, turn, (x, jnp.float32(1), jnp.float32(2)))


def stored_inside_a_loop(x, long, at):
    costly = sum(jnp.sin(x * power) for power in range(9))
    inner = lax.while_loop(
        lambda c: c[0] < 2, lambda c: (c[0] + 1, c[1] + costly[None]), (0, x[None] + x[:, None])
    )
    return inner, costly + 1


def with_the_older_generator(x, long, at):
    with jax.threefry_partitionable(False):
        return jax.random.uniform(jax.random.key(at), (3,))


# Each takes a [3, 4] matrix, a vector of 301 and an index that may be out of range.
SUITED = {
    "broadcasts": lambda x, long, at: (
        x * SHARED - x[:1] + x[:, :1] * long[0],
        jnp.where(at > 0, x, 1),
        SHARED,
    ),
    "shapes": lambda x, long, at: (
        x.T.reshape(2, 6)[::-1, 1::2],
        lax.reshape(x, (12,), (1, 0)),
        jnp.stack([x, SHARED], 1),
        jnp.concatenate([x[:0], SHARED, x]),
        jnp.split(x, 2, 1),
        jnp.pad(x, 1),
    ),
    "reductions": lambda x, long, at: (
        x.sum(0),
        x.min(),
        (x > 0).any(1),
        long.max(),
        long.sum(),
        (long > -3).all(),
    ),
    "argmax": lambda x, long, at: (x.round().argmax(1), long.round().argmax(), jnp.sqrt(x).argmax(0)),
    "products": lambda x, long, at: (
        einsum("ij,kj->ki", x, SHARED),
        einsum("ij,ij->j", x, x),
        einsum("bij,jbk->kib", long[:24].reshape(2, 3, 4), long[-40:].reshape(4, 2, 5)),
        lax.dot_general(x, x, (((), ()), ((), ()))),
        jnp.tensordot(x, x.T, ((0, 1), (1, 0))),
    ),
    "indexing": lambda x, long, at: (
        x[at],
        long[40 * at],
        lax.dynamic_slice(x, (jnp.int32(0) + 1, at), (2, 2)),
        jnp.asarray(SHARED)[at],
        x[jnp.stack([at, 0])],
        x.at[jnp.asarray(1)].set(long[:4]),
        jnp.asarray(SHARED).at[jnp.array([2, 7]), 1].set(long[:2], mode="drop"),
    ),
    "keys": lambda x, long, at: jax.random.normal(jax.random.split(jax.random.key(at))[1], (3,)),
    "a setting in force": with_the_older_generator,
    "a counted loop": counted_loop,
    "a value stored inside a loop": stored_inside_a_loop,
}
UNSUITED = {
    "a seed's own stopping time": lambda x, long, at: lax.fori_loop(0, at, lambda _, x: x + 1, x),
    "a seed's own place to write": lambda x, long, at: x.at[at].set(0),
    "a long product": lambda x, long, at: long @ long,
    "a half-precision product": lambda x, long, at: x.astype("bfloat16") @ x.T.astype("bfloat16"),
    "a factorisation": lambda x, long, at: jnp.linalg.cholesky(x @ x.T),
    "a change of word size": lambda x, long, at: lax.bitcast_convert_type(x, jnp.uint8),
    "an empty sum": lambda x, long, at: x[:0].sum(),
}


def arguments():
    random = np.random.default_rng(0)
    matrices, vectors = (random.normal(size=(SEEDS, *shape)).astype(np.float32) for shape in ((3, 4), (301,)))
    return matrices, vectors, np.array([0, 2, -1, 9, 1], np.int32)


def is_suited(function):
    return suits(jax.make_jaxpr(function)(*(each[0] for each in arguments())).jaxpr, [True] * 3)


@pytest.mark.parametrize("name", SUITED)
def test_lanes_give_what_vmap_gives(name, dtype):
    assert is_suited(SUITED[name])
    laned, plain = (jax.jit(over(SUITED[name]))(*arguments()) for over in (in_lanes, jax.vmap))
    assert jax.tree.structure(laned) == jax.tree.structure(plain)
    for ours, theirs in zip(jax.tree.leaves(laned), jax.tree.leaves(plain), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("length", [10, 20])
def test_argmax_finds_the_best_of_scores_that_can_round_in_two_ways(length):
    a, b, c = np.random.default_rng(0).uniform(0.5, 2, (3, 48, length)).astype(np.float32)
    best = jax.jit(in_lanes(lambda a, b, c: (a * b + a * c).argmax()), compiler_options=compiler_options())
    np.testing.assert_array_equal(best(a, b, c), (a * b + a * c).argmax(axis=1))


@pytest.mark.parametrize("name", UNSUITED)
def test_other_programs_are_left_to_vmap(name):
    assert not is_suited(UNSUITED[name])


@pytest.mark.parametrize(
    ("agents", "env", "settings"),
    [
        ("UCBMLR()", "LinearBandit(heteroscedastic=True)", {"diagnostics": True, "states": True}),
        ("LinUCB(bonus=[0.1, 1.0])", "LinearBandit(dim=14, arms=40)", {"delay": 2, "warm_start": 3}),
        ("LinTS()", "NonlinearBandit()", {"actions": True}),
    ],
)
def test_a_sweep_in_lanes_is_the_same_sweep(agents, env, settings, monkeypatch, x64):
    layouts, compile_job = [], job.Job.compile
    monkeypatch.setattr(job.Job, "compile", lambda self: layouts.append(self.layout) or compile_job(self))
    laned, plain = (
        mlr.run(mlr.parse(agents), mlr.parse(env), 40, seeds=37, workers=workers, progress=False, **settings)
        for workers in (1, 2)
    )
    assert [layout.in_lanes for layout in layouts] == [True, False]
    for ours, theirs in zip(laned, plain, strict=True):
        both = (jax.tree.leaves((trial.metrics, trial.probes, trial.states)) for trial in (ours, theirs))
        for first, second in zip(*both, strict=True):
            np.testing.assert_allclose(first, second, rtol=1e-6, atol=1e-8)
