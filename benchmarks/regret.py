"""Default UCB-MLR against tuned LinUCB, on the noise suite and on real tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import mlr_jax as mlr
from benchmarks.tables import plus_minus, print_table
from mlr_jax.report.intervals import mean_and_half_width

LINUCB_SETTINGS: dict[str, Sequence[float]] = {"bonus": [0.05, 0.1, 0.2, 0.5, 1, 2], "ridge": [0.01, 1]}
UCRL_VTR_SETTINGS: dict[str, Sequence[float]] = {"bonus": [0.003, 0.01, 0.03, 0.1], "ridge": [0.01, 0.1, 1]}
LINUCB_GRID = mlr.grid(mlr.LinUCB(), **LINUCB_SETTINGS)
NOISE_SUITE = mlr.grid(
    mlr.LinearBandit(), fixed_arms=[False, True], noise=[0.25, 0.025], heteroscedastic=[False, True]
)
TABLES = {"mushroom.csv": "class", "shuttle.csv.gz": "class", "adult.csv.gz": "income"}


def final_regrets(agents: list[Any], envs: list[Any], rounds: int, seeds: int, seed: int) -> np.ndarray:
    """Shape [agents, environments, seeds]."""
    result = mlr.run(agents, envs, rounds, seeds, seed, stride=rounds, progress=False)
    if any(trial.failed.any() for trial in result):
        raise RuntimeError("some seeds failed")
    regrets = np.array([trial.metrics["regret"][:, -1] for trial in result], float)
    return regrets.reshape(len(envs), len(agents), seeds).swapaxes(0, 1)


def suite_score(regrets: np.ndarray) -> np.ndarray:
    """The geometric mean over environments of the mean over seeds, which are the last two axes."""
    return np.exp(np.log(regrets.mean(axis=-1)).mean(axis=-1))


def paired_ratio(own: np.ndarray, other: np.ndarray) -> tuple[float, float, float]:
    """The ratio of two suite scores and its 95% interval, from regrets [environments, the same seeds]."""
    # The delta method: each seed's influence on the ratio's logarithm.
    influence = own / own.mean(axis=1, keepdims=True) - other / other.mean(axis=1, keepdims=True)
    spread = float(np.exp(mean_and_half_width(influence.mean(axis=0))[1]))
    ratio = float(suite_score(own) / suite_score(other))
    return ratio, ratio / spread, ratio * spread


def with_interval(ratio: float, low: float, high: float) -> str:
    digits = 2 if ratio < 10 else 0
    return f"{ratio:.{digits}f}" + (f" ({low:.{digits}f} to {high:.{digits}f})" if low < high else "")


def estimate(regrets: np.ndarray) -> str:
    return plus_minus(*mean_and_half_width(regrets))


def noise_suite(quick: bool, seed: int) -> None:
    rounds, seeds = (50, 2) if quick else (10_000, 256)
    envs = NOISE_SUITE[:2] if quick else NOISE_SUITE
    ours = [mlr.UCBMLR()] if quick else [mlr.UCBMLR(), mlr.UCBMLR(adapt=False), mlr.LinTS()]
    agents = ours + LINUCB_GRID
    regrets = final_regrets(agents, envs, rounds, seeds, seed)
    scores = suite_score(regrets)
    shown = [*range(len(ours)), len(ours) + int(scores[len(ours) :].argmin())]
    rows = [
        [
            describe(env),
            *(estimate(regrets[at, env_at]) for at in shown),
            f"{regrets[len(ours) :, env_at].mean(1).min():.1f}",
        ]
        for env_at, env in enumerate(envs)
    ]
    rows.append(
        ["geometric mean", *(f"{scores[at]:.2f} ({scores[at] / scores[shown[-1]]:.2f}x)" for at in shown), ""]
    )
    header = ["problem", *(f"`{mlr.to_expression(agents[at])}`" for at in shown), "LinUCB tuned for it"]
    print_table(f"The noise suite: regret at {rounds:,} rounds, {seeds} seeds", header, rows)


def adaptation(quick: bool, seed: int) -> None:
    rounds, seeds = (50, 2) if quick else (10_000, 64)
    envs = mlr.grid(
        mlr.LinearBandit(), heteroscedastic=[False] if quick else [False, True], noise=[0.25, 0.1, 0.025]
    )
    result = mlr.run(mlr.UCBMLR(), envs, rounds, seeds, seed, diagnostics=True, progress=False)
    rows = [
        [
            describe(env),
            f"{np.sqrt(np.median(trial.probes['variance_bound'])):.3f}",
            f"{np.median(trial.probes['level']):.0f}",
            *(f"{trial.probes[name].mean():.0%}" for name in ("mean_bound_held", "variance_bound_held")),
        ]
        for env, trial in zip(envs, result, strict=True)
    ]
    header = [
        "problem",
        "median noise bound",
        "median level",
        "all means' bounds held",
        "variance bound held",
    ]
    print_table(f"`UCBMLR()` over {rounds:,} rounds and {seeds} seeds", header, rows)


def real_tables(data: Path, quick: bool, seed: int) -> None:
    def rows() -> Iterator[list[Any]]:
        for name, label in TABLES.items():
            env = mlr.TableBandit(str(data / name), label)
            rounds, seeds = (20, 2) if quick else (min(10_000, env.rows), 64)
            ours, *baselines = final_regrets([mlr.UCBMLR(), *LINUCB_GRID], [env], rounds, seeds, seed)[:, 0]
            best = int(np.mean(baselines, axis=1).argmin())
            setting = f"{LINUCB_GRID[best].bonus:g}, {LINUCB_GRID[best].ridge:g}"
            ratio = f"{ours.mean() / baselines[best].mean():.2f}x"
            yield [
                name.split(".")[0],
                f"{rounds:,}",
                estimate(ours),
                setting,
                ratio,
            ]

    header = ["table", "rounds", "`UCBMLR()`", "tuned LinUCB's bonus, ridge", "over its mistakes"]
    print_table("Real tables: mistakes", header, rows())


def nonlinear(quick: bool, seed: int) -> None:
    rounds, seeds = (20, 2) if quick else (5000, 64)
    envs = mlr.grid(mlr.NonlinearBandit(), reward=["square", "cosine"])
    ours = mlr.grid(mlr.UCBMLR(), model=[mlr.NTK()] if quick else [mlr.NTK(), mlr.Neural()])
    regrets = final_regrets(ours + LINUCB_GRID, envs, rounds, seeds, seed)
    tuned = [min(regrets[len(ours) :, at], key=np.mean) for at in range(len(envs))]
    rows = [
        [f"`{mlr.to_expression(agent)}`"]
        + [f"{estimate(own)} ({own.mean() / best.mean():.2f}x)" for own, best in zip(row, tuned, strict=True)]
        for agent, row in zip(ours, regrets, strict=False)
    ]
    rows.append(["LinUCB tuned for each", *map(estimate, tuned)])
    print_table(
        f"`NonlinearBandit`: regret at {rounds:,} rounds, {seeds} seeds", ["agent", "square", "cosine"], rows
    )


def describe(env: mlr.LinearBandit) -> str:
    varying = ", heteroscedastic" if env.heteroscedastic else ""
    return f"{'fixed' if env.fixed_arms else 'fresh'} arms, noise {env.noise}{varying}"
