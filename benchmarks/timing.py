"""Timing a contender in a fresh process that is pinned to given cores (Linux only)."""

import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Timing(NamedTuple):
    microseconds: float  # for each seed and round if there are any; the median over repeats
    warm_up_seconds: float  # how much longer the first call took, which is the compilation
    peak_mib: float
    regret: float
    regret_ci95: float


def available_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def peak_mib(process_id: int) -> float:
    """The most memory that a process has held. `getrusage` would count its parent's too."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process_id}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def measure(contender: str, repeats: int, core_sets: list[list[int]], **arguments: Any) -> list[Timing]:
    """Time a function such as "contenders.sweep" in one process for each set of cores, all at once."""
    # A forced BLAS kernel would handicap NumPy.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    command = [sys.executable, "-m", "benchmarks.timing", contender, str(repeats), json.dumps(arguments)]
    everything, processes = available_cores(), []
    for cores in core_sets:
        os.sched_setaffinity(0, cores)  # inherited by the child
        processes.append(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        )
    os.sched_setaffinity(0, everything)

    pipes = [(process.stdin, process.stdout) for process in processes if process.stdin and process.stdout]
    for _, output in pipes:
        output.readline()  # warmed up
    for signal, _ in pipes:
        signal.close()
    reports = [output.read() for _, output in pipes]
    if any([process.wait() for process in processes]):  # noqa: C419 (wait for them all)
        raise RuntimeError(f"the contender {contender} failed")
    return [Timing(*json.loads(report)) for report in reports]


def _child(contender: str, repeats: int, arguments: dict[str, Any]) -> None:
    from mlr_jax.report.intervals import mean_and_half_width

    module, name = contender.split(".")
    work = getattr(importlib.import_module(f"benchmarks.{module}"), name)(**arguments)

    def timed() -> tuple[float, Any]:
        began = time.perf_counter()
        regrets = work()
        return time.perf_counter() - began, regrets

    first, regrets = timed()
    print("ready", flush=True)
    sys.stdin.read()
    seconds = statistics.median(timed()[0] for _ in range(repeats))
    microseconds = 1e6 * seconds / (arguments.get("rounds", 1) * arguments.get("seeds", 1))
    print(
        json.dumps(
            [
                microseconds,
                max(0, first - seconds),
                peak_mib(os.getpid()),
                *map(float, mean_and_half_width(regrets)),
            ]
        )
    )


if __name__ == "__main__":
    _child(sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3]))
