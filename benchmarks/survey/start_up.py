"""The waits before any work: imports, help, and each default agent's first compilation."""

import os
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


def command_seconds() -> dict[str, float]:
    """Each command's least time, as they take turns. The first turn caches bytecode, as an install does."""
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}

        def once(arguments: list[str]) -> float:
            began = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)
            return time.perf_counter() - began

        turns = [[once(arguments) for arguments in COMMANDS.values()] for _ in range(8)]
        return dict(zip(COMMANDS, map(min, *turns), strict=True))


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
