"""Classes of kernels, each against a direct computation."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special

import mlr_jax as mlr
from mlr_jax.transitions.choice import kernels_of
from mlr_jax.transitions.protocol import Steps
from tests.helpers import final_regret, river_kernels, sweep
from tests.reference import episodic as reference

RIVER = mlr.RiverSwim(states=3, horizon=6)
RIDGES = np.array([0.05, 0.4])


def draw_steps(transitions, count, seed=0):
    """Random samples of two functions a step, and a level and a weight for each."""
    rng, (states, actions, _) = np.random.default_rng(seed), transitions.shape
    pairs = rng.integers(states, size=count), rng.integers(actions, size=count)
    reached = [rng.choice(states, p=row) for row in transitions[pairs]]
    steps = Steps(
        *np.int32([*pairs, reached]), np.ones(count, bool), rng.uniform(-0.5, 0.5, (count, 2, states))
    )
    return steps, (rng.integers(1, 3, (count, 2), np.int32), rng.uniform(0.2, 1, (count, 2)))


def samples_of(level, steps, placed):
    """(s, a, V, y, w) for each of a level's samples."""
    for h, g in np.argwhere(placed[0] == level):
        function = steps.functions[h, g]
        yield steps.states[h], steps.actions[h], function, function[steps.next_states[h]], placed[1][h, g]


@jax.jit
def fit_and_predict(model, spec, steps, placed, values):
    """Estimates of shape [levels, states, actions], from the planner and again from `predict_at`."""
    kernels = kernels_of(model, spec)
    state = kernels.init(jax.random.key(0), spec, jnp.asarray(RIDGES))
    state, _, code = kernels.learn(state, spec, steps, lambda widths, given: given, placed, jnp.int32(0))
    states, actions = jnp.indices((spec.states, spec.actions), jnp.int32).reshape(2, -1)
    queries = Steps(states, actions, states, states >= 0, jnp.tile(values[None, None], (spec.pairs, 1, 1)))
    planned = jax.tree.map(lambda part: part.mT, kernels.predictor(state, spec)(values))
    single = jax.tree.map(
        lambda part: part.T.reshape(planned.mean.shape), kernels.predict_at(state, spec, queries)
    )
    return planned, single, code


def estimates(model, spec, steps, placed, values):
    planned, single, code = jax.device_get(fit_and_predict(model, spec, steps, placed, values))
    assert code == mlr.Code.OK
    np.testing.assert_allclose(planned, single, rtol=1e-7, atol=1e-10)
    return planned


@pytest.mark.parametrize(
    ("states", "form"), [(3, "table"), (18, "table"), (4, "dense"), (18, "dense"), (18, "sparse")]
)
def test_linear_classes_are_ridge_regressions(states, form, x64):
    rng = np.random.default_rng(1)
    if form == "table":
        given, features = {}, reference.one_hot_features(states, 2)
    elif form == "dense":
        features = rng.normal(size=(states, 2, states, 5))
        given = {"features": features, "weight_norm": 1}
    else:
        given = {
            "features": rng.normal(size=(states, 2, 3, 20)),
            "weight_norm": 1,
            "successors": rng.integers(states, size=(states, 2, 3)),
        }
        features = np.einsum("sakt,sakd->satd", np.eye(states)[given["successors"]], given["features"])
    steps, placed = draw_steps(rng.dirichlet(np.ones(states), (states, 2)), 60)
    values = rng.normal(size=states)
    mean, width = estimates(mlr.Linear(), mlr.MDPSpec(states, 2, 60, **given), steps, placed, values)
    for at, ridge in enumerate(RIDGES):
        rows = [(v @ features[s, a], y, w) for s, a, v, y, w in samples_of(at + 1, steps, placed)]
        fit, x = reference.Fit(features.shape[-1], ridge, rows), np.einsum("satd,t->sad", features, values)
        np.testing.assert_allclose([mean[at], width[at]], [fit.mean(x), fit.width(x)], rtol=1e-7, atol=1e-10)


def test_a_finite_class_has_the_exact_fit_and_width(x64):
    kernels, values = river_kernels(RIVER), np.array([0.3, -0.2, 0.6])
    steps, placed = draw_steps(kernels[0], 60)
    mean, width = estimates(mlr.Finite(kernels), RIVER.spec(10), steps, placed, values)
    for at, ridge in enumerate(RIDGES):
        errors = np.array(
            [w * (kernels[:, s, a] @ v - y) for s, a, v, y, w in samples_of(at + 1, steps, placed)]
        ).T
        np.testing.assert_allclose(mean[at], kernels[(errors**2).sum(axis=1).argmin()] @ values)
        ratios = [
            abs((kernels[i] - kernels[j]) @ values) / np.sqrt(((errors[i] - errors[j]) ** 2).sum() + ridge)
            for i, j in itertools.combinations(range(len(kernels)), 2)
        ]
        np.testing.assert_allclose(width[at], np.max(ratios, axis=0), atol=1e-12)


@pytest.mark.parametrize("free", [False, True], ids=["linear logits", "free logits"])
def test_a_softmax_reaches_the_least_loss_and_has_the_linearised_width(free, x64):
    rng = np.random.default_rng(2)
    features = reference.one_hot_features(4, 2) if free else rng.normal(size=(4, 2, 4, 3))
    steps, placed = draw_steps(special.softmax(features @ rng.normal(size=features.shape[-1]), axis=2), 300)
    values, model = rng.normal(size=4), mlr.Softmax(None if free else features, spread=0.5, steps=60)
    mean, width = estimates(model, mlr.MDPSpec(4, 2, 300), steps, placed, values)

    def predictions(theta, rows):
        kernel = special.softmax(features @ theta, axis=2)
        return np.array([w * (kernel[s, a] @ v - y) for s, a, v, y, w in rows])

    queries = [(s, a, values, 0, 1) for s in range(4) for a in range(2)]
    typical = ((features - features.mean(axis=2, keepdims=True)) ** 2).sum(axis=3).mean()
    for at, ridge in enumerate(RIDGES * typical / (0.5 * 4) ** 2):
        rows = list(samples_of(at + 1, steps, placed))
        residuals = functools.partial(
            lambda rows, ridge, t: np.append(predictions(t, rows), ridge**0.5 * t), rows, ridge
        )
        best = optimize.least_squares(
            residuals, np.zeros(features.shape[-1]), xtol=1e-14, ftol=1e-14, gtol=1e-12
        )
        np.testing.assert_allclose(mean[at].ravel(), predictions(best.x, queries), atol=1e-4)
        seen = np.zeros((4, 2, 1))
        for s, a, v, _, w in rows:
            seen[s, a] += w**2 * v @ v
        smoothed = (seen * special.softmax(features @ best.x, axis=2) + 1 / 4) / (seen + 1)
        centred = values - (smoothed @ values)[..., None]
        slopes = np.einsum("sat,satp->sap", smoothed * centred, features).reshape(8, -1)
        expected = np.sqrt(np.diag(slopes @ np.linalg.solve(best.jac.T @ best.jac, slopes.T)))
        np.testing.assert_allclose(width[at].ravel(), expected, rtol=1e-3)


@pytest.mark.optimised
def test_ml_vtr_learns_with_a_networks_kernels():
    regret = sweep(mlr.MLVTR(mlr.Softmax(network=mlr.MLP((8,)))), RIVER, rounds=400, seeds=2, stride=100)[0]
    regret = regret.metrics["regret"].mean(axis=0)
    assert regret[3] - regret[2] < regret[0] / 2
    assert regret[3] < 100


def test_ml_vtr_learns_through_a_users_oracle():
    low, high = jnp.asarray(river_kernels(RIVER)[[2, 0]], jnp.float32)

    def ends(inputs):
        pairs = tuple(inputs[:, :2].T.astype(int))
        return [(kernel[pairs] * inputs[:, 2:]).sum(axis=1) for kernel in (low, high - low)]

    def fit(inputs, targets, weights):
        base, slope = ends(inputs)
        return jnp.clip((weights * slope) @ (targets - base) / (weights @ slope**2 + 1e-12), 0, 1)

    def evaluate(share, inputs):
        base, slope = ends(inputs)
        return base + share * slope

    ours, uniform = sweep([mlr.MLVTR(mlr.Oracle(fit, evaluate)), mlr.Uniform()], RIVER, rounds=12, seeds=1)
    assert final_regret(ours) < 0.2 * final_regret(uniform)
    with pytest.raises(mlr.InputError, match="needs room for 2 x horizon x episodes = 12,000"):
        sweep(mlr.MLVTR(mlr.Oracle(fit, evaluate)), RIVER, rounds=1000)


@pytest.mark.optimised
def test_float32_keeps_its_widths_over_a_million_like_samples():
    spec, kernels, values = mlr.MDPSpec(3, 1, 100), mlr.Tabular(), np.float32([0.6, -0.4, -0.2])
    zeros = np.zeros(100, np.int32)
    steps = Steps(
        zeros, zeros, np.int32(np.arange(100) % 2), np.ones(100, bool), np.tile(values, (100, 1, 1))
    )

    @jax.jit
    def learn(state):
        def episode(clock, state):
            return kernels.learn(state, spec, steps, lambda *_: (1, jnp.float32(1)), None, clock)[0]

        return kernels.predictor(jax.lax.fori_loop(0, 10_000, episode, state), spec)(jnp.asarray(values))

    mean, width = learn(kernels.init(None, spec, jnp.full(1, 0.01)))
    assert (mean[0, 0, 0], width[0, 0, 0]) == pytest.approx((0.1, 1e-3), rel=0.01)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: mlr.Kernel(), "must be a class of kernels"),
        (lambda: mlr.Linear(degree=2), r"Linear\(\) with no arguments"),
        (lambda: mlr.Finite(np.ones((2, 3))), "Finite takes only an array of kernels"),
        (lambda: mlr.Finite(0.9 * river_kernels(RIVER)), r"must sum to 1 .* row \[0, 0, 0\] sums to 0.9"),
        (lambda: mlr.Finite(np.tile([2, -1, 0], (1, 3, 2, 1))), "no negative probability"),
        (lambda: mlr.Softmax(np.ones((2, 2, 2, 1))), "Softmax's features must have shape"),
    ],
)
def test_a_class_that_does_not_fit_is_refused(model, message):
    with pytest.raises(mlr.InputError, match=message):
        mlr.run(mlr.MLVTR(model()), RIVER)


@pytest.mark.parametrize("model", [mlr.Tabular(), mlr.Softmax()], ids=mlr.to_expression)
def test_a_table_that_is_too_large_is_refused_before_it_is_built(model):
    with pytest.raises(mlr.InputError, match="above the limit"):
        mlr.run(mlr.MLVTR(model), mlr.RandomMixtureMDP(states=1000))
