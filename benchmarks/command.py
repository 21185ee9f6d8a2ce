"""The `mlr-jax` command in a process of its own."""

import json
import os
import subprocess
import sys
import time
from typing import Any

from benchmarks.timing import peak_mib


def start(cache: str | os.PathLike[str], **options: Any) -> subprocess.Popen[bytes]:
    """`mlr-jax run` with these options, and a compilation cache in a scratch folder."""
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return subprocess.Popen(
        [sys.executable, "-m", "mlr_jax", "run", "--json", *arguments],
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def run(cache: str | os.PathLike[str], **options: Any) -> tuple[float, float]:
    """The command's wall time in seconds, and its peak memory in MiB."""
    began, peak = time.perf_counter(), 0.0
    with start(cache, **options) as process:
        while process.poll() is None:
            peak = max(peak, peak_mib(process.pid))
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(process.communicate()[1].decode())
    return time.perf_counter() - began, peak


def rows(cache: str | os.PathLike[str], **options: Any) -> list[dict[str, Any]]:
    process = start(cache, **options)
    printed, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(errors.decode())
    return json.loads(printed)
