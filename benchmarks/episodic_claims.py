"""The two claims of Theorem 5.1: regret that is free of the horizon, and that follows the total variance."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import mlr_jax as mlr
from benchmarks.regret import estimate, final_regrets
from benchmarks.tables import print_table
from mlr_jax.report.intervals import mean_and_half_width

HORIZONS = (10, 20, 40, 80, 160, 320)
RANDOMNESS = (0, 0.01, 0.03, 0.1, 0.3, 1)
TUNING_SEED, TUNING_SEEDS = 1000, 32
CURVES = ("ML-VTR, default", "UCRL-VTR, default", "UCRL-VTR, tuned", "UCRL-VTR, standardised and tuned")


class Panel(NamedTuple):
    title: str
    axis: str
    problems: dict[float, Any]
    model: Any = mlr.Linear()


def two_state_mixture(horizon: int) -> mlr.FiniteMDP:
    """`HardMixtureMDP` with total reward 1. Its chain only counts the stages, so here it is one state."""
    env = mlr.HardMixtureMDP(horizon=horizon, unit_return=True)
    spec, chance = env.spec(1), env.tables().transitions[0, :, -1]
    transitions = np.stack([np.stack([1 - chance, chance], axis=1), np.tile([0, 1], (spec.actions, 1))])
    features = np.stack([spec.features[0], spec.features[-1, :, ::-1]])
    return mlr.FiniteMDP(transitions, spec.rewards[[0, -1]], horizon, features=features)


def panels() -> list[Panel]:
    return [
        Panel("RiverSwim", "horizon", {h: mlr.RiverSwim(horizon=h, unit_return=True) for h in HORIZONS}),
        Panel("The hard mixture", "horizon", {h: two_state_mixture(h) for h in HORIZONS}),
        Panel(
            "A mixture of dim 8",
            "randomness",
            {r: mlr.RandomMixtureMDP(dim=8, randomness=r) for r in RANDOMNESS},
        ),
        Panel(
            "A table of 6 states",
            "randomness",
            {r: mlr.RandomMixtureMDP(6, randomness=r) for r in RANDOMNESS},
            mlr.Tabular(),
        ),
    ]


def measure_claims(folder: Path, quick: bool, seed: int) -> None:
    rounds, seeds = (10, 2) if quick else (2000, 64)
    shown = [Panel("WideTree", "horizon", {2: mlr.WideTree(1)})] if quick else panels()
    figure = Figure((9, 7), layout="constrained")
    figure.suptitle(f"Regret at {rounds:,} episodes (means of {seeds} seeds, with 95% intervals)")
    for panel, axis in zip(shown, figure.subplots(2, 2).ravel(), strict=False):
        variances, regrets = map(np.array, zip(*_points(panel, rounds, seeds, seed, quick), strict=True))
        rows = [
            [f"{at:g}", f"{variance:.1f}", *map(estimate, own)]
            for at, variance, own in zip(panel.problems, variances, regrets, strict=True)
        ]
        print_table(panel.title, [panel.axis, "Var*", *CURVES], rows)
        by_horizon = panel.axis == "horizon"
        places = list(panel.problems) if by_horizon else variances
        for name, curve in zip(CURVES, regrets.swapaxes(0, 1), strict=False):
            axis.errorbar(
                places, *mean_and_half_width(curve.T), label=name, marker="o", markersize=3, capsize=2
            )
        if by_horizon:
            axis.set(xscale="log", xlabel="horizon, with total reward at most 1")
            axis.set_xticks(places, map(str, places))
            axis.set_xticks([], minor=True)
        else:
            axis.set_xscale("symlog", linthresh=variances[1])
            axis.set_xlabel("Var* of ML-VTR's run, from deterministic to random")
        axis.set(title=panel.title, yscale="log", ylabel="regret")
        axis.grid(alpha=0.3)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "ml-vtr-claims.png", dpi=90)


def _points(
    panel: Panel, rounds: int, seeds: int, seed: int, quick: bool
) -> Iterator[tuple[float, np.ndarray]]:
    """For each problem, Var* and the regrets of shape [curves, seeds]."""
    plain = mlr.UCRLVTR(model=panel.model)
    for env in panel.problems.values():
        agents: list[Any] = [mlr.MLVTR(panel.model), plain]
        for standardise in () if quick else (False, True):
            grid = mlr.grid(plain, bonus=[0.01, 0.03, 0.1], ridge=[0.01, 0.1, 1], standardise=[standardise])
            agents.append(
                grid[final_regrets(grid, [env], rounds, TUNING_SEEDS, TUNING_SEED).mean((1, 2)).argmin()]
            )
        result = mlr.run(agents, env, rounds, seeds, seed, stride=rounds, progress=False)
        if any(trial.failed.any() for trial in result):
            raise RuntimeError("some seeds failed")
        yield (
            result[0].metrics["total_variance"].mean(),
            np.array([own.metrics["regret"][:, -1] for own in result]),
        )
