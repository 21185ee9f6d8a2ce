"""Results as tables: plain text, CSV and LaTeX. Names stay text in all three."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlr_jax.core.files import written_whole
from mlr_jax.report.comparison import paired_differences
from mlr_jax.report.result import FEEDBACK_OPTIONS, Result

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    # At the start of a row, LaTeX would read these as arguments of the line break before.
    | {"[": "{[}", "*": "{*}"}
)


def compared_rows(result: Result, against: int | str, metric: str) -> list[Row]:
    """The summary's rows, with the paired differences where a trial has the metric."""
    differences = iter(paired_differences(result.trials, against, metric))
    pairs = zip(result, result.summary_rows(), strict=True)
    return [row | next(differences) if metric in trial.metrics else row for trial, row in pairs]


def plain_table(rows: list[Row], metric: str = "regret") -> str:
    """Aligned text in which nothing is wrapped, cut short or read as markup."""
    lines = []
    for title, own in _by_environment(rows):
        estimated = [name for name in own[0] if f"{name}_ci95" in own[0]]
        lines.append(f"{title}; means with 95% intervals")
        if "against" in own[0]:
            lines.append(f"  The difference is in {metric}, seed by seed, from {own[0]['against']}.")
        table = [["agent", *estimated, "failed seeds", "compile (s)", "run (s)"]]
        for row in own:
            estimates = [_estimate(row, name, " +- ") for name in estimated]
            times = [f"{row[name]:.2f}" for name in ("compile_seconds", "run_seconds")]
            table.append([row["agent"], *estimates, str(row["failed_seeds"]), *times])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for first, *rest in table:
            lines.append("   ".join(["  " + first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
    return "\n".join(lines)


def latex_table(result: Result, against: int | str, metric: str) -> str:
    def text(value: str) -> str:
        return value.translate(_LATEX_ESCAPES)

    rows = [row for row in compared_rows(result, against, metric) if "against" in row]
    header = [
        "Agent",
        f"{text(metric)} (95\\% interval)",
        f"Paired difference from {text(rows[0]['against'])}",
    ]
    lines = [r"\begin{tabular}{lrr}", r"\toprule", " & ".join(header) + r" \\"]
    for title, own in _by_environment(rows):
        lines += [r"\midrule", rf"\multicolumn{{3}}{{l}}{{{text(title)}}} \\"]
        for row in own:
            cells = [text(row["agent"]), *(_latex_estimate(row, name) for name in (metric, "difference"))]
            if row["failed_seeds"]:
                cells[0] += f" ({row['failed_seeds']} failed seeds left out)"
            if row["paired_seeds"] < row["seeds"]:
                cells[2] += f" ({row['paired_seeds']} seeds)"
            lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run a name that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    with written_whole(path) as partial:
        frame.map(as_text).rename(columns=as_text).to_csv(partial, index=False)


def _by_environment(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    for env, group in itertools.groupby(rows, key=lambda row: row["env"]):
        own = list(group)
        options = "".join(f", {name} {own[0][name]:,}" for name in FEEDBACK_OPTIONS if name in own[0])
        yield f"{env}: {own[0]['rounds']:,} rounds, {own[0]['seeds']:,} seeds{options}", own


def _latex_estimate(row: Row, name: str) -> str:
    if not math.isfinite(row[name]):
        return "--"
    mantissa, _, exponent = _estimate(row, name, r" \pm ").partition("e")
    return rf"${mantissa} \times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"


def _estimate(row: Row, name: str, plus_or_minus: str) -> str:
    mean, half_width = row[name], row[f"{name}_ci95"]
    if not half_width > 0:
        return f"{mean:.6g}"
    # Two digits of the interval, and the mean to match.
    decimals = max(0, 1 - math.floor(math.log10(half_width)))
    return f"{mean:.{decimals}f}{plus_or_minus}{half_width:.{decimals}f}"
