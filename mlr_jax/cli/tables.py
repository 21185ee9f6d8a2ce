"""The summary as a table for the terminal."""

import itertools
import math

from mlr_jax.report.result import Result


def print_summary(result: Result) -> None:
    """Plain aligned text: nothing is wrapped, cut short or read as markup."""
    pairs = zip(result, result.summary_rows(), strict=True)
    for env, group in itertools.groupby(pairs, key=lambda pair: pair[0].env):
        trials, rows = zip(*group, strict=True)
        metrics = list(trials[0].metrics)
        print(f"{env}: {rows[0]['rounds']:,} rounds, {rows[0]['seeds']:,} seeds; means with 95% intervals")
        table = [["agent", *metrics, "failed seeds", "compile (s)", "run (s)"]]
        for row in rows:
            estimates = [_estimate(row[name], row[f"{name}_ci95"]) for name in metrics]
            times = [f"{row[name]:.2f}" for name in ("compile_seconds", "run_seconds")]
            table.append([row["agent"], *estimates, str(row["failed_seeds"]), *times])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for first, *rest in table:
            print("  " + first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="   ")


def _estimate(mean: float, half_width: float) -> str:
    if not half_width > 0:
        return f"{mean:.6g}"
    # Two digits of the interval, and the mean to match.
    decimals = max(0, 1 - math.floor(math.log10(half_width)))
    return f"{mean:.{decimals}f} +- {half_width:.{decimals}f}"
