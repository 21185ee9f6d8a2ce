"""The episodic agents' regret on the standard MDPs."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import mlr_jax as mlr
from benchmarks.regret import estimate
from benchmarks.tables import print_table

RIVER = mlr.RiverSwim()
PROBLEMS = [RIVER, mlr.RiverSwim(10), mlr.WideTree(), mlr.HardMixtureMDP(), mlr.RandomMixtureMDP()]


def two_doors() -> mlr.FiniteMDP:
    """A bandit in disguise, where early bad luck can hide the better door for good."""
    transitions = np.stack([np.eye(3)] * 2, axis=1)
    transitions[0] = (0, 0.5, 0.5), (0, 0.3, 0.7)
    return mlr.FiniteMDP(transitions, [[0, 0], [0, 0], [1, 1]], 2)


def rare_prize() -> mlr.FiniteMDP:
    """A sure 0.03 against 1 with chance 0.05, which looks like a sure 0 until it pays."""
    transitions = np.stack([np.eye(4)] * 2, axis=1)
    transitions[0] = (0, 1, 0, 0), (0, 0, 0.05, 0.95)
    return mlr.FiniteMDP(transitions, np.repeat([[0], [0.03], [1], [0]], 2, axis=1), 2)


def quarters(agent: Any, env: Any, rounds: int, seeds: int, seed: int) -> np.ndarray:
    """Each seed's regret at the end of each quarter."""
    (trial,) = mlr.run(agent, env, rounds, seeds, seed, stride=rounds // 4, progress=False)
    if trial.failure_note:
        raise RuntimeError(trial.failure_note)
    return trial.metrics["regret"]


def with_growth(regrets: np.ndarray) -> str:
    first, _, third, last = regrets.mean(axis=0)
    return f"{estimate(regrets[:, -1])} ({(last - third) / first:.2f})"


def agents(quick: bool, seed: int) -> None:
    rounds, seeds = (20, 2) if quick else (5000, 64)
    ours: list[Any] = [mlr.UCBVI(), mlr.Uniform()]
    if not quick:
        ours[:0] = [mlr.MLVTR(), mlr.UCRLVTR(), mlr.UCRLWVTR(), mlr.UCRLAVE(), mlr.PSRL()]
        ours += [cls.paper() for cls in (mlr.MLVTR, mlr.UCRLVTR)]
    named = {f"`{mlr.to_expression(env)}`": env for env in PROBLEMS} | {"two doors": two_doors()}
    named = {"two doors": two_doors()} if quick else named
    rows = (
        [
            f"`{mlr.to_expression(agent)}`",
            *(with_growth(quarters(agent, env, rounds, seeds, seed)) for env in named.values()),
        ]
        for agent in ours
    )
    title = f"Regret at {rounds:,} episodes, {seeds} seeds (and its last quarter over its first)"
    print_table(title, ["agent", *named], rows)
    if not quick:
        authors = quarters(mlr.UCRLVTR.paper(), RIVER, 10_000, seeds, seed)[:, -1]
        print(f"\n`UCRLVTR.paper()` on `RiverSwim()` at 10,000 episodes: {estimate(authors)}")


def rival_kernels(env: Any, count: int) -> np.ndarray:
    """The true kernel, and blends of it with random ones."""
    true, rng = env.tables().transitions, np.random.default_rng(0)
    shares = np.linspace(0, 0.6, count)[:, None, None, None]
    return (1 - shares) * true + shares * rng.dirichlet(np.full(len(true), 0.2), (count, *true.shape[:2]))


def softmax_world() -> tuple[mlr.FiniteMDP, np.ndarray]:
    """An MDP whose logits are a nonlinear function of four features, and those features."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(8, 3, 8, 4))
    logits = 2 * np.tanh(features @ rng.normal(size=4)) + abs(features[..., 0])
    return mlr.FiniteMDP(jax.nn.softmax(logits), rng.uniform(size=(8, 3)) ** 3, 10), features


def classes(quick: bool, seed: int) -> None:
    if quick:
        return
    kernels, (world, features) = mlr.Finite(rival_kernels(RIVER, 16)), softmax_world()
    network, mixture = mlr.MLP((16,)), mlr.RandomMixtureMDP()
    cases = [
        ("`MLVTR(Finite(kernels))`, 16 kernels", mlr.MLVTR(kernels), RIVER, 64),
        ("`OMBRL(Finite(kernels))`", mlr.OMBRL(kernels), RIVER, 64),
        ("`MLVTR(Softmax())`", mlr.MLVTR(mlr.Softmax()), RIVER, 64),
        ("`MLVTR(Softmax(network=MLP((16,))))`", mlr.MLVTR(mlr.Softmax(network=network)), RIVER, 20),
        ("`MLVTR(Tabular())`", mlr.MLVTR(mlr.Tabular()), mixture, 64),
        ("`MLVTR(Tabular())`", mlr.MLVTR(mlr.Tabular()), mlr.HardMixtureMDP(), 64),
        ("`MLVTR()`", mlr.MLVTR(), mlr.HardMixtureMDP(shared=False), 64),
        ("`MLVTR()`", mlr.MLVTR(), mlr.RandomMixtureMDP(1000, 4, 8), 8),
        ("`MLVTR()`", mlr.MLVTR(), world, 64),
        ("`MLVTR(Softmax(features, MLP((16,))))`", mlr.MLVTR(mlr.Softmax(features, network)), world, 20),
    ]

    def rows() -> Iterator[list[Any]]:
        for name, agent, env, seeds in cases:
            problem = "nonlinear logits" if env is world else f"`{mlr.to_expression(env)}`"
            yield [name, problem, seeds, with_growth(quarters(agent, env, 5000, seeds, seed))]

    print_table("Classes of kernels, at 5,000 episodes", ["agent", "problem", "seeds", "regret"], rows())
