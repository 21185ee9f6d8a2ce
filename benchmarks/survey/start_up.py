"""The waits before any work: imports, help, and each default agent's first compilation."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks import command
from benchmarks.survey import pairs

COMMANDS = {
    "`import jax, flax.linen`": ["-c", "import jax, flax.linen"],
    "`import mlr_jax`, with all its names loaded": ["-c", "from mlr_jax import *"],
    "`mlr-jax --help`": ["-m", "mlr_jax", "--help"],
}
_DEFAULT_PROBLEMS = {
    "reward": "LinearBandit()",
    "duel": "DuelingBandit()",
    "binary": "BinaryBandit()",
    "episode": "RiverSwim()",
    "continuous": "ContinuousRiver()",
}


def seconds_of(arguments: list[str]) -> float:
    """With bytecode cached, as it is after an install. The first run writes it."""
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}

        def once() -> float:
            began = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)
            return time.perf_counter() - began

        return statistics.median([once() for _ in range(8)][1:])


def compilations(match: str, deadline: float) -> Iterator[tuple[str, float]]:
    """The `compile_seconds` of a command with the default seeds, with all the cores and an empty cache."""
    for task in pairs.tasks():
        if (
            (task["model"], task["size"]) == ("", "small")
            and match in task["agent"]
            and time.time() < deadline
        ):
            with tempfile.TemporaryDirectory() as cache:
                (row,) = command.rows(
                    cache, agent=task["agent"], env=_DEFAULT_PROBLEMS[task["kind"]], rounds=pairs.ROUNDS
                )
            yield task["agent"], row["compile_seconds"]
