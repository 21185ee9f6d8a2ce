"""The cost of `select` and `update` when they are called from a Python loop."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

import mlr_jax as mlr
from benchmarks.tables import print_table

Step = Callable[[Any], Any]


@jax.jit
def _bare_select(key: jax.Array, state: tuple[jax.Array, jax.Array], features: jax.Array) -> jax.Array:
    factor, theta = state
    return jnp.argmax(features @ theta + jnp.linalg.norm(features @ factor, axis=1))


@jax.jit
def _bare_update(key: jax.Array, state: Any, features: jax.Array, action: jax.Array, reward: float) -> Any:
    (factor, theta), x = state, features[action]
    whitened = x @ factor
    variance, gain = 1 + whitened @ whitened, factor @ whitened
    factor = factor - jnp.outer(gain, whitened) / (variance + jnp.sqrt(variance))
    return factor, theta + gain * (reward - x @ theta) / variance


def step_overhead(quick: bool) -> None:
    header = ["agent", "dim, arms", "µs", "bare LinUCB µs", "ratio"]
    print_table("`select` and `update` from Python, µs per round", header, _rows(quick))


def _rows(quick: bool) -> Iterator[list[Any]]:
    for dim, arms in ((4, 4),) if quick else ((16, 16), (64, 32), (200, 100)):
        for agent in (mlr.LinUCB(), mlr.UCBMLR()):
            ours, bare = _compare(agent, dim, arms, 10 if quick else 1000)
            yield [
                f"`{mlr.to_expression(agent)}`",
                f"{dim}, {arms}",
                f"{ours:.1f}",
                f"{bare:.1f}",
                f"{ours / bare:.2f}x",
            ]


def _compare(agent: mlr.Agent, dim: int, arms: int, rounds: int) -> tuple[float, float]:
    key = jax.random.key(0)
    features = jax.random.normal(key, (arms, dim)) / dim**0.5

    def ours(state: Any) -> Any:
        observation = mlr.Arms(features)
        return agent.update(key, state, observation, agent.select(key, state, observation).action, 0.5)[0]

    def bare(state: Any) -> Any:
        return _bare_update(key, state, features, _bare_select(key, state, features), 0.5)

    starts = agent.init(key, mlr.BanditSpec(arms=arms, dim=dim)), (jnp.eye(dim), jnp.zeros(dim))
    # The two alternate, so that both meet the same noise from the machine. The first pair compiles.
    pairs = [(_time(ours, starts[0], rounds), _time(bare, starts[1], rounds)) for _ in range(10)][1:]
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


def _time(step: Step, state: Any, rounds: int) -> float:
    began = time.perf_counter()
    for _ in range(rounds):
        state = step(state)
    jax.block_until_ready(state)
    return 1e6 * (time.perf_counter() - began) / rounds
