"""Limits of size, checked from shapes alone before anything is allocated."""

import math
from typing import Any

import jax

from mlr_jax.core.errors import InputError

GIB = 2**30
MAX_STATE_BYTES = 2 * GIB


def count_bytes(tree: Any) -> int:
    """The memory taken by a pytree of arrays, or of their shapes."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def refuse_above(limit: int, needed: int, what: str, remedy: str) -> None:
    if needed > limit:
        raise InputError(
            f"{what} would take {_in_gib(needed)}, above the limit of {_in_gib(limit)}; {remedy}"
        )


def _in_gib(size: int) -> str:
    return f"{size / GIB:,.0f} GiB" if size >= 100 * GIB else f"{size / GIB:.3g} GiB"


def refuse_large_state(owner: str, state: Any) -> None:
    refuse_above(
        MAX_STATE_BYTES, count_bytes(state), f"one seed of {owner}", "use fewer features, arms or levels"
    )


def refuse_past_capacity(owner: str, rounds: int, capacity: int) -> None:
    if rounds > capacity:
        raise InputError(
            f"{owner} keeps its samples and has a capacity of {capacity:,}, but the horizon is "
            f"{rounds:,} rounds; run fewer rounds, or raise its capacity"
        )
