"""Figures 1 to 8 of the neural dueling bandits paper, and a table of their final regrets."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

import mlr_jax as mlr
from benchmarks.tables import plus_minus, print_table
from mlr_jax.report.intervals import mean_and_half_width

SIZES = (5, 10, 15, 20, 25)
BOTH = ("regret", "weak_regret")
SQUARES: list[Any] = [{"reward": "square", "scale": scale} for scale in (10, 20, 30, 40)]
COSINES: list[Any] = [{"reward": "cosine", "scale": 1, "frequency": 3}] + [
    {"reward": "cosine", "scale": scale, "frequency": 1} for scale in (3, 5, 10)
]
TITLES = {"regret": "regret", "weak_regret": "weak regret"}


class Panel(NamedTuple):
    """Named curves of (agent, environment). It is drawn once for each metric."""

    title: str
    curves: dict[str, tuple[Any, Any]]
    metrics: Sequence[str]


def formula(reward: str, scale: float, frequency: float = 1) -> str:
    factor, inner = ("" if number == 1 else f"{number:g} " for number in (scale, frequency))
    return f"{factor}(x·θ)²" if reward == "square" else f"{factor}cos({inner}x·θ)"


def panels(number: int, defaults: bool) -> list[Panel]:
    def neural(*classes: Any) -> dict[str, Any]:
        return {
            mlr.to_expression(agent): agent
            for agent in (cls() if defaults else cls.paper() for cls in classes)
        }

    def contest(
        agents: dict[str, Any], env: Any, functions: list[Any], metrics: Sequence[str]
    ) -> list[Panel]:
        return [
            Panel(
                formula(**function),
                {name: (agent, env(**function)) for name, agent in agents.items()},
                metrics,
            )
            for function in functions
        ]

    def growth(agents: dict[str, Any], env: Any, metrics: Sequence[str]) -> list[Panel]:
        return [
            Panel(name, {f"{size}={n}": (agent, env(**SQUARES[0], **{size: n})) for n in SIZES}, metrics)
            for name, agent in agents.items()
            for size in ("arms", "dim")
        ]

    linear = {"LinDBUCB()": mlr.LinDBUCB(), "LinDBTS()": mlr.LinDBTS()}
    others = {"CoLSTIM(bonus=None, warm_up=None)": mlr.CoLSTIM(bonus=None, warm_up=None)}
    others |= {"CoLSTIM()": mlr.CoLSTIM()}
    duelists = neural(mlr.NDBUCB, mlr.NDBTS) | linear | others | {"MaxInP()": mlr.MaxInP()}
    main = [SQUARES[0], COSINES[0]]
    match number:
        case 1 | 5 | 6:
            return contest(duelists, mlr.DuelingBandit, {1: main, 5: SQUARES, 6: COSINES}[number], BOTH)
        case 2 | 4:
            return growth(neural(mlr.NDBUCB if number == 2 else mlr.NDBTS), mlr.DuelingBandit, BOTH)
        case 3:
            bonuses = (10, 5, 1, 0.1, 0.01, 0.001, 0)
            grids = [
                {f"{type(agent).__name__}(bonus={bonus})": agent.replace(bonus=bonus) for bonus in bonuses}
                for agent in linear.values()
            ]
            return [panel for grid in grids for panel in contest(grid, mlr.DuelingBandit, main, BOTH[:1])]
        case 7:
            agents = neural(mlr.NCBFUCB, mlr.NCBFTS) | {"GLMUCB()": mlr.GLMUCB(), "GLMTS()": mlr.GLMTS()}
            return contest(agents, mlr.BinaryBandit, [*SQUARES[::3], *COSINES[::3]], BOTH[:1])
        case _:
            return growth(neural(mlr.NCBFUCB, mlr.NCBFTS), mlr.BinaryBandit, BOTH[:1])


def redraw(numbers: Sequence[int], folder: Path, defaults: bool, quick: bool, seed: int) -> None:
    rounds, seeds = (40, 2) if quick else (1000, 20)
    trials: dict[tuple[Any, Any], mlr.Trial] = {}  # figures share some of their runs
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        shown = panels(number, defaults)
        if quick:
            shown = [shown[0]._replace(curves=dict(list(shown[0].curves.items())[:2]))]
        wanted = [curve for panel in shown for curve in panel.curves.values() if curve not in trials]
        for env in dict.fromkeys(env for _, env in wanted):
            agents = list(dict.fromkeys(agent for agent, own in wanted if own == env))
            for agent, trial in zip(
                agents, mlr.run(agents, env, rounds, seeds, seed, progress=False), strict=True
            ):
                if trial.failure_note:
                    raise RuntimeError(trial.failure_note)
                trials[agent, env] = trial
        _draw(shown, trials, seeds).savefig(folder / f"figure-{number}.png", dpi=110)
        header = ["panel", "curve", *(TITLES[metric] for metric in shown[0].metrics)]
        print_table(f"Figure {number}: {rounds:,} rounds, {seeds} seeds", header, _rows(shown, trials))


def _rows(shown: list[Panel], trials: dict[Any, mlr.Trial]) -> Iterator[list[str]]:
    for panel in shown:
        for name, curve in panel.curves.items():
            finals = (trials[curve].metrics[metric][:, -1] for metric in panel.metrics)
            yield [panel.title, name, *(plus_minus(*mean_and_half_width(final)) for final in finals)]


def _draw(shown: list[Panel], trials: dict[Any, mlr.Trial], seeds: int) -> Figure:
    metrics = shown[0].metrics
    figure = Figure((4.4 * len(shown), 3.4 * len(metrics)), layout="constrained")
    figure.supxlabel(f"round (means of {seeds} seeds, with 95% intervals)", fontsize="medium")
    for metric, row in zip(metrics, figure.subplots(len(metrics), len(shown), squeeze=False), strict=True):
        for panel, axis in zip(shown, row, strict=True):
            for name, curve in panel.curves.items():
                rounds, (mean, margin) = (
                    trials[curve].recorded,
                    mean_and_half_width(trials[curve].metrics[metric]),
                )
                axis.plot(rounds, mean, label=name)
                axis.fill_between(rounds, mean - margin, mean + margin, alpha=0.15, lw=0)
            axis.set(title=panel.title, ylabel=f"cumulative {TITLES[metric]}")
            axis.grid(alpha=0.3)
            axis.legend(fontsize="x-small", loc="upper left", frameon=False)
    return figure
