"""The `mlr-jax` command in a process of its own."""

import os
import subprocess
import sys
import time
from typing import Any


def start(cache: str | os.PathLike[str], **options: Any) -> subprocess.Popen[bytes]:
    """`mlr-jax run` with these options, and a compilation cache in a scratch folder."""
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return subprocess.Popen(
        [sys.executable, "-m", "mlr_jax", "run", *arguments],
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )


def run(cache: str | os.PathLike[str], **options: Any) -> tuple[float, float]:
    """The command's wall time in seconds, and its peak memory in MiB."""
    began = time.perf_counter()
    with start(cache, **options) as process:
        assert process.stderr
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(errors)
    return time.perf_counter() - began, usage.ru_maxrss / 1024
