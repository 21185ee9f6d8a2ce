"""Checks of the arrays that users put in specs, models and environments. They run on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlr_jax.core.config import checked
from mlr_jax.core.errors import InputError

# Rows computed in float32 pass, and rows typed to a few decimals do not.
ROW_SUM_TOLERANCE = 1e-5


def array_field(default: Any, layout: str, *ranks: int, whole: bool = False) -> Any:
    """A field that holds finite numbers, with one of these numbers of axes."""
    return checked(default, _array_check(layout, ranks, whole), leaf=True, array=True)


def _array_check(layout: str, ranks: tuple[int, ...], whole: bool) -> Callable[[Any], Any]:
    def accept(value: Any) -> Any:
        try:
            array = np.array(value)  # a copy, so that the user's later changes do not get past the checks
        except ValueError:
            raise InputError(f"must be an array of shape {layout}, but its rows differ in length") from None
        if array.dtype.kind not in ("iu" if whole else "biuf"):
            raise InputError(
                f"must be a dense array of {'whole' if whole else 'real'} numbers with shape {layout}, "
                f"got {type(value).__name__} of {array.dtype}"
            )
        if array.ndim not in ranks or array.size == 0:
            raise InputError(f"must have shape {layout}, got {array.shape}")
        if not np.isfinite(array).all():
            raise InputError(f"must be finite, but {first_entry(array, ~np.isfinite(array))}")
        if array.ndim == 0:
            return array.item()
        return array if whole or array.dtype.kind == "f" else array.astype(float)

    return accept


def first_entry(array: np.ndarray, wrong: np.ndarray) -> str:
    index = _first_index(wrong)
    return f"entry {list(index)} is {array[index]:g}"


def require_shape(name: str, array: np.ndarray, layout: str, *shapes: tuple[int, ...]) -> None:
    if array.shape not in shapes:
        raise InputError(
            f"{name} must have shape {layout} = {' or '.join(map(str, shapes))}, got {array.shape}"
        )


def require_distributions(name: str, probs: np.ndarray) -> None:
    """Raise unless the last axis holds probabilities."""
    if (probs < 0).any():
        raise InputError(f"{name} must hold no negative probability, but {first_entry(probs, probs < 0)}")
    sums = probs.sum(axis=-1, dtype=float)
    wrong = abs(sums - 1) > ROW_SUM_TOLERANCE
    if wrong.any():
        index = _first_index(wrong)
        which = f"row {list(index)}" if index else "it"
        raise InputError(f"{name} must sum to 1 along the last axis, but {which} sums to {sums[index]:.7g}")


def _first_index(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
