"""Large sweeps and large tables: memory, accuracy, and the cost of checkpoints."""

import contextlib
import io
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from rich.progress import Progress

import mlr_jax as mlr
from benchmarks import command
from benchmarks.tables import print_table
from mlr_jax.sweep.crew import Crew
from mlr_jax.sweep.devices import default_workers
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
    """Both costs are timed inside one run, because two runs differ by more than they do."""
    sweeps: list[tuple[mlr.Agent, mlr.Environment, int, int]] = [
        (mlr.LinUCB(), mlr.LinearBandit(), 10_000, 20_000),
        (mlr.UCBMLR(), mlr.LinearBandit(dim=64, arms=32), 20_000, 256),
    ]
    header = ["agent", "problem", "seconds", "checkpoints", "threads idle", "progress bar"]
    rows = (
        _overhead_row(*sweep) for sweep in ([(mlr.Uniform(), mlr.LinearBandit(), 10, 2)] if quick else sweeps)
    )
    print_table(
        "The shares of a sweep's time that go on checkpoints and on a live progress bar", header, rows
    )


def _overhead_row(agent: mlr.Agent, env: mlr.Environment, rounds: int, seeds: int) -> list[Any]:
    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch.dict(os.environ, FORCE_COLOR="1", TERM="xterm"),
        contextlib.redirect_stderr(io.StringIO()),
        _timing(Sweep, "play") as whole,
        _timing(Sweep, "_save") as saves,
        _timing(Crew, "_play") as work,
        _timing(Progress, "refresh") as drawing,
        _timing(Progress, "update") as counting,
    ):
        mlr.run(agent, env, rounds, seeds, out=out)
    idle, bar = 1 - sum(work) / (default_workers() * whole[0]), sum(drawing + counting) / whole[0]
    names = (f"`{mlr.to_expression(part)}`" for part in (agent, env))
    return [*names, f"{whole[0]:.0f}", len(saves), f"{idle:.1%}", f"{bar:.1%}"]


@contextlib.contextmanager
def _timing(owner: type, name: str) -> Iterator[list[float]]:
    """Gives a list of the seconds that each call of a method takes."""
    method, seconds = getattr(owner, name), []

    def timed(*arguments: Any, **options: Any) -> Any:
        began, result = time.perf_counter(), method(*arguments, **options)
        seconds.append(time.perf_counter() - began)
        return result

    with mock.patch.object(owner, name, timed):
        yield seconds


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
