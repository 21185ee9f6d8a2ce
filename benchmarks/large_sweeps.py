"""Large sweeps and large tables: memory, accuracy, and the cost of checkpoints."""

import contextlib
import io
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import mlr_jax as mlr
from benchmarks import command
from benchmarks.tables import print_table
from mlr_jax.sweep.runner import Sweep

# (seeds, rounds, seeds whose sums are checked)
LARGE = ((100_000, 10_000, 1024), (16, 10_000_000, 16))
TABLE_ROWS = 1_000_000


def memory_and_accuracy() -> None:
    header = ["seeds", "rounds", "seconds", "peak MiB", "seeds checked", "worst relative error"]
    print_table("LinUCB from the command line, with --out", header, (_large_row(*sizes) for sizes in LARGE))


def _large_row(seeds: int, rounds: int, checked: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as out:
        seconds, peak = command.run(
            out, agent="LinUCB()", env="LinearBandit()", seeds=seeds, rounds=rounds, out=out
        )
        (stored,) = mlr.load(out)
    probes = {"term": lambda played: played.metrics["regret"]}
    (again,) = mlr.run(mlr.LinUCB(), mlr.LinearBandit(), rounds, checked, probes=probes, progress=False)
    exact = again.probes["term"].sum(axis=1, dtype=np.float64)
    error = np.max(abs(stored.metrics["regret"][:checked, -1] / exact - 1))
    return [f"{seeds:,}", f"{rounds:,}", f"{seconds:.0f}", f"{peak:.0f}", f"{checked:,}", f"{error:.0e}"]


def overhead(quick: bool) -> None:
    """Checkpoints come ten times as often as by default, so that short runs can alternate."""
    sweeps: list[tuple[mlr.Agent, mlr.Environment, int, int]] = [
        (mlr.LinUCB(), mlr.LinearBandit(), 10_000, 4096),
        (mlr.UCBMLR(), mlr.LinearBandit(dim=64, arms=32), 10_000, 128),
    ]

    def rows() -> Iterator[list[Any]]:
        for sweep in [(mlr.Uniform(), mlr.LinearBandit(), 10, 2)] if quick else sweeps:
            pairs = [
                [_playing_seconds(*sweep, saved) for saved in (False, True)] for _ in range(1 if quick else 5)
            ]
            costs = [saved / plain - 1 for plain, saved in pairs]
            yield [
                *(f"`{mlr.to_expression(part)}`" for part in sweep[:2]),
                f"{statistics.median(plain for plain, _ in pairs):.1f}",
                f"{statistics.median(costs):+.1%} ({min(costs):+.1%} to {max(costs):+.1%})",
            ]

    header = ["agent", "problem", "plain seconds", "median cost (range)"]
    print_table("A live progress bar and a checkpoint every 3 seconds", header, rows())


def _playing_seconds(agent: mlr.Agent, env: mlr.Environment, rounds: int, seeds: int, saved: bool) -> float:
    """The time from the first round to the last, with the pauses for checkpoints."""
    play, seconds = Sweep.play, []

    def timed(*arguments: Any) -> int:
        began, signal = time.perf_counter(), play(*arguments)
        seconds.append(time.perf_counter() - began)
        return signal

    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch.object(Sweep, "play", timed),
        mock.patch.dict(os.environ, FORCE_COLOR="1", TERM="xterm"),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        mlr.run(agent, env, rounds, seeds, out=out if saved else None, checkpoint_seconds=3, progress=saved)
    return seconds[0]


def tables() -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(TABLE_ROWS, 10)).round(5)).add_prefix("x")
    frame = frame.assign(colour=rng.choice(["red", "green", "blue"], TABLE_ROWS), kind=frame.x0 > frame.x1)
    writers: dict[str, Any] = {
        "table.csv": lambda path: frame.to_csv(path, index=False),
        "semicolons.csv.gz": lambda path: frame.to_csv(
            path, sep=";", decimal=",", compression={"method": "gzip", "compresslevel": 1}
        ),
        "table.parquet": frame.to_parquet,
    }

    def row(name: str) -> list[Any]:
        with tempfile.TemporaryDirectory() as scratch:
            path = str(Path(scratch, name))
            writers[name](path)
            began = time.perf_counter()
            mlr.TableBandit(path, "kind")
            seconds = time.perf_counter() - began
            options = {"agent": "LinUCB()", "env": f"TableBandit({path!r}, 'kind')", "rounds": 1000}
            peaks = [command.run(scratch, seeds=seeds, **options)[1] for seeds in (2, 4096)]
        return [f"`{name}`", f"{seconds:.1f}", *(f"{peak:.0f}" for peak in peaks)]

    header = ["file", "seconds to load", "peak MiB with 2 seeds", "with 4,096"]
    print_table(f"A table of {TABLE_ROWS:,} rows and 12 columns", header, map(row, writers))
