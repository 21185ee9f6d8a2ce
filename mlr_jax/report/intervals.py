"""Means over seeds with 95% intervals."""

import numpy as np


def mean_and_half_width(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean along the first axis, and the half-width of its 95% Student interval.

    Either is NaN where there are too few values to define it.
    """
    from scipy.special import stdtrit

    count = len(values)
    undefined = np.full(values.shape[1:], np.nan)
    mean = values.mean(axis=0, dtype=np.float64) if count > 0 else undefined
    if count < 2:
        return mean, undefined
    return mean, stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1, dtype=np.float64) / np.sqrt(count)
