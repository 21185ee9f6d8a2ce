"""Benchmark output, as Markdown tables that can be pasted into the docs."""

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Rows are printed as they arrive, since each may take a while."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_machine() -> None:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    print(
        f"{model[1] if model else platform.processor()}; device {jax.devices()[0].device_kind}; "
        f"Python {platform.python_version()}, jax {jax.__version__}, NumPy {np.__version__}"
    )


def plus_minus(mean: Any, half_width: Any) -> str:
    return f"{mean:.1f} ± {half_width:.1f}"
