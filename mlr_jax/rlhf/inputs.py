"""Checks of the arrays that users hand to a reward model."""

from typing import Any

import numpy as np

from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import float_dtype


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            # A pandas column of vectors holds objects.
            return np.asarray(list(value) if getattr(value, "dtype", None) == "O" else value, float_dtype())
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None


def read_embeddings(name: str, value: Any, dim: int | None = None) -> np.ndarray:
    rows = _numbers(name, value)
    if rows.ndim != 2 or rows.size == 0 or rows.shape[1] != (dim or rows.shape[1]):
        raise InputError(f"{name} must have shape (n, {dim or 'dim'}) with n >= 1, got {rows.shape}")
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"row {finite.argmin()} of {name} has a NaN or infinite value")
    return rows


def read_pairs(first: Any, second: Any, dim: int | None = None) -> np.ndarray:
    """Shape [2, n, dim]."""
    names = [list(getattr(side, "columns", ())) for side in (first, second)]
    if names[0] != names[1] and set(names[0]) == set(names[1]):
        raise InputError("first and second have the same columns in different orders; order them alike")
    first, second = read_embeddings("first", first, dim), read_embeddings("second", second, dim)
    if first.shape != second.shape:
        raise InputError(f"first and second must have the same shape, got {first.shape} and {second.shape}")
    return np.stack([first, second])


def read_outcomes(value: Any, count: int) -> np.ndarray:
    outcomes = _numbers("outcomes", value)
    if outcomes.ndim == 0:
        outcomes = np.full(count, outcomes)
    if outcomes.shape != (count,):
        raise InputError(f"outcomes must have shape ({count},), one for each pair, got {outcomes.shape}")
    if not (valid := (outcomes >= 0) & (outcomes <= 1)).all():
        raise InputError(
            f"outcome {valid.argmin()} is {outcomes[valid.argmin()]:g}, outside [0, 1]; "
            "use 1 if the first won, 0 if it lost and 0.5 for a tie"
        )
    return outcomes


def read_groups(value: Any, count: int) -> np.ndarray:
    """Each row's group as a number from 0, in order of first appearance."""
    import pandas as pd  # slow to load

    if np.shape(value) != (count,):
        raise InputError(f"groups must have shape ({count},), one label for each row, got {np.shape(value)}")
    codes, _ = pd.factorize(pd.Series(list(np.asarray(value, object))))
    if (codes < 0).any():
        raise InputError(f"the group of row {codes.argmin()} is missing")
    return codes
