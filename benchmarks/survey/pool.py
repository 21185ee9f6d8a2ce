"""Running the survey's tasks, each in a fresh process on a core of its own (Linux only)."""

import contextlib
import importlib
import json
import os
import queue
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from filelock import FileLock

from benchmarks.timing import available_cores

Row = dict[str, Any]
_SCRATCH = "SURVEY_SCRATCH"


def run_tasks(function: str, tasks: Sequence[Row], scratch: str, deadline: float) -> Iterator[Row]:
    """Each task with what `function(**task)` returns, or with why it is "missing". The deadline is a time."""
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in available_cores():
        free.put(core)
    # A forced BLAS kernel would handicap NumPy.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}

    def run(task: Row) -> Row:
        if time.time() > deadline:
            return task | {"missing": "out of time"}
        core = free.get()
        command = ["taskset", "-c", str(core), sys.executable, "-m", __name__, function, json.dumps(task)]
        try:
            finished = subprocess.run(
                command,
                env=environment | {_SCRATCH: scratch},
                capture_output=True,
                text=True,
                timeout=deadline - time.time(),
            )
        except subprocess.TimeoutExpired:
            return task | {"missing": "out of time"}
        finally:
            free.put(core)
        if finished.returncode:
            return task | {"missing": "failed: " + "".join(finished.stderr.strip().splitlines()[-1:])}
        return task | json.loads(finished.stdout.splitlines()[-1])

    with ThreadPoolExecutor(free.qsize()) as pool:
        yield from pool.map(run, tasks)


def scratch_folder() -> str:
    return os.environ[_SCRATCH]


def device_to_itself() -> Any:
    """Tasks compile side by side, but take turns to be timed on a GPU."""
    if jax.default_backend() == "cpu":
        return contextlib.nullcontext()
    return FileLock(os.path.join(scratch_folder(), "device.lock"))


if __name__ == "__main__":
    module, name = sys.argv[1].split(".")
    print(
        json.dumps(
            getattr(importlib.import_module(f"benchmarks.survey.{module}"), name)(**json.loads(sys.argv[2]))
        )
    )
