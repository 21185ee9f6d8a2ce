"""A board's tables, plot and CSV file."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import mlr_jax as mlr
from benchmarks.leaderboard.boards import Board
from benchmarks.leaderboard.contest import Standing
from benchmarks.regret import paired_ratio, suite_score, with_interval
from benchmarks.tables import print_table
from mlr_jax.report.intervals import mean_and_half_width


def report(board: Board, standings: list[Standing], out: Path) -> None:
    reference = standings[0]
    defaults = sorted((own for own in standings if not own.tuned), key=lambda own: suite_score(own.regrets))
    tuned = {own.name: own for own in standings if own.tuned}
    _frame(board, standings).to_csv(out / f"{board.name}.csv", index=False)
    _plot(board, reference, defaults, tuned).savefig(out / f"{board.name}.png", dpi=90)

    def cells(own: Standing | None) -> list[str]:
        if own is None:
            return ["", ""]
        held = "" if np.isnan(own.held).any() else f"{own.held.mean():.0%}"
        return [with_interval(*paired_ratio(own.regrets, reference.regrets)), held]

    print_table(
        f"{board.title}: regret over that of the default {reference.name}, at {board.rounds:,} rounds, with "
        f"{board.seeds} seeds and {board.tuning_seeds} for tuning",
        ["agent", "default", "its bounds held", "tuned", "tuned bounds held", "µs"],
        (
            [own.name, *cells(own), *cells(tuned.get(own.name)), _short(own.microseconds.mean())]
            for own in defaults
        ),
    )

    def pairs(own: Standing) -> list[str]:
        means = [one.regrets.mean(axis=1) for one in (own, tuned.get(own.name)) if one is not None]
        return [" / ".join(map(_short, pair)) for pair in zip(*means, strict=True)]

    rows = ([own.name, *pairs(own)] for own in defaults)
    print_table("Mean regret, default / tuned", ["agent", *board.problems], rows)


def _short(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.{1 if abs(number) >= 1 else 2}f}"


def _frame(board: Board, standings: list[Standing]) -> pd.DataFrame:
    """A row for each problem and standing. `difference` is the regret less the reference's, seed by seed."""
    frames = []
    for own in standings:
        mean, half_width = mean_and_half_width(own.regrets.T)
        difference, paired_half_width = mean_and_half_width((own.regrets - standings[0].regrets).T)
        columns = {
            "problem": list(board.problems),
            "name": own.name,
            "tuned": own.tuned,
            "agent": [mlr.to_expression(agent) for agent in own.agents],
            "regret": mean,
            "regret_ci95": half_width,
            "difference": difference,
            "difference_ci95": paired_half_width,
            "bounds_held": own.held,
            "microseconds": own.microseconds,
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def _plot(board: Board, reference: Standing, defaults: list[Standing], tuned: dict[str, Standing]) -> Figure:
    figure = Figure((8, 1.4 + 0.32 * len(defaults)), layout="constrained")
    axis, rows = figure.add_subplot(), {own.name: row for row, own in enumerate(defaults)}
    for label, group, offset, marker in (
        ("default", defaults, -0.13, "o"),
        ("tuned", tuned.values(), 0.13, "s"),
    ):
        ratio, low, high = np.transpose([paired_ratio(own.regrets, reference.regrets) for own in group])
        heights = [rows[own.name] + offset for own in group]
        axis.errorbar(ratio, heights, xerr=[ratio - low, high - ratio], fmt=marker, ms=4, label=label)
    axis.axvline(1, color="grey", lw=0.8, zorder=0)
    axis.set_xscale("log")
    axis.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
    )
    axis.set_yticks(list(rows.values()), list(rows))
    axis.set(ylim=(len(rows) - 0.5, -0.5), title=board.title.replace("`", ""))
    figure.supxlabel(f"regret over the default {reference.name}'s (paired 95% interval)", fontsize="medium")
    axis.grid(alpha=0.3)
    axis.legend(loc="upper right")
    return figure
