"""The survey's parts, in the order of their worth, and their tables."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.survey import ceilings, pairs, races, start_up
from benchmarks.survey.pool import Row, run_tasks
from benchmarks.tables import print_table

PARTS = "races", "training", "pairs", "start-up"
Runner = Callable[[str, Sequence[Row]], Iterator[Row]]


def survey(parts: Sequence[str], match: str, minutes: float, out: Path, quick: bool) -> None:
    """Tasks whose text lacks `match` are left out, and those that `minutes` has no room for are named."""
    deadline = time.time() + 60 * minutes
    with tempfile.TemporaryDirectory() as scratch:

        def run(function: str, tasks: Sequence[Row]) -> Iterator[Row]:
            chosen = [task for task in tasks if match in " ".join(map(str, task.values()))]
            rows = []
            for row in run_tasks(function, chosen[:1] if quick else chosen, scratch, deadline):
                rows.append(row)
                pd.json_normalize(rows).to_csv(out / f"{function.split('.')[0]}.csv", index=False)
                yield row

        out.mkdir(parents=True, exist_ok=True)
        (rates,) = run_tasks("ceilings.machine", [{}], scratch, time.time() + 120)
        print(f"Ceilings: {rates['flops'] / 1e9:,.0f} GFLOP/s and {rates['bandwidth'] / 1e9:,.0f} GB/s")
        if "races" in parts:
            _races(run, rates, quick)
        if "training" in parts:
            _training(run, rates)
        if "pairs" in parts:
            _pairs(run, rates)
        if "start-up" in parts:
            _start_up(match, deadline)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ratio(value: float) -> str:
    return f"{value:.{0 if value >= 10 else 1 if value >= 1 else 2}f}x"


def _table(
    title: str, header: list[str], rows: Iterable[Row], names: Any, cells: Callable[[Row], list[str]]
) -> None:
    lines = (names(row) + ([row["missing"]] if "missing" in row else cells(row)) for row in rows)
    print_table(title, header, lines)


def _races(run: Runner, rates: Row, quick: bool) -> None:
    def names(row: Row) -> list[Any]:
        return [f"`{row['agent']}`", f"`{row['env']}` {row['form']}".strip(), row["seeds"]]

    def cells(row: Row) -> list[str]:
        ratios = [_ratio(row[name] / row["sweep_us"]) if name in row else "" for name in races.BASELINES]
        (mean, spread), *others = row["regrets"].values()
        # One seed has no interval, and then no comparison holds or fails.
        differs = any(abs(other - mean) > 2 * (spread + wide) for other, wide in others)
        return [
            *(_figure(row["sweep_us"]), *ratios, f"{ceilings.share(row, rates):.0%}"),
            *(f"{row['compile_s']:.1f}", f"{row['peak_mib']:,.0f}", "DIFFERS" if differs else "agrees"),
        ]

    header = [
        "agent",
        "problem",
        "seeds",
        "µs",
        *races.BASELINES,
        "ceiling",
        "compile s",
        "peak MiB",
        "regret",
    ]
    tasks = [task | {"rounds": 20} if quick else task for task in races.tasks()]
    _table("Each baseline's time over ours", header, run("races.measure", tasks), names, cells)


def _training(run: Runner, rates: Row) -> None:
    tasks = [dict(zip(("network", "dim", "batch"), case, strict=True)) for case in ceilings.TRAININGS]
    _table(
        "Training a network",
        ["network", "dim", "batch", "GFLOP/s", "of the matrix rate"],
        run("ceilings.training", tasks),
        lambda row: [f"`{row['network']}`", row["dim"], row["batch"]],
        lambda row: [_figure(row["flops"] / 1e9), f"{row['flops'] / rates['flops']:.0%}"],
    )


def _pairs(run: Runner, rates: Row) -> None:
    def cells(row: Row) -> list[str]:
        command = f"{row['command_s']:.1f}" if "command_s" in row else ""
        return [
            *(
                _figure(row["sweep_us"]),
                f"{ceilings.share(row, rates):.0%}",
                _figure(row["step_us"]),
                command,
            ),
            *(f"{row['compile_s']:.1f}", f"{row['peak_mib']:,.0f}"),
        ]

    header = [
        "agent",
        "model",
        "problem",
        "sweep µs",
        "ceiling",
        "step µs",
        "command s",
        "compile s",
        "peak MiB",
    ]
    _table(
        f"Every agent and model, with {pairs.SEEDS} seeds",
        header,
        run("pairs.measure", pairs.tasks()),
        lambda row: [row["agent"], row["model"] or "default", f"{row['size']} {row['kind']}"],
        cells,
    )


def _start_up(match: str, deadline: float) -> None:
    if time.time() + 30 < deadline:  # about what the commands take
        rows = ([name, f"{seconds:.2f}"] for name, seconds in start_up.command_seconds().items())
        print_table("Starting", ["command", "seconds"], rows)
    compiling = (
        [f"`{agent}()`", f"{seconds:.1f}"] for agent, seconds in start_up.compilations(match, deadline)
    )
    print_table("Compiling a default sweep, on all cores", ["agent", "seconds"], compiling)
