"""Stateless maths, written for one seed. Research code may call these functions alone."""

from mlr_jax.kernels.adalevel import adalevel
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.kernels.bisection import Fit, Predict, width_by_bisection
from mlr_jax.kernels.lagrangian import largest_rise
from mlr_jax.kernels.least_squares import Bank, add_sample, empty_bank, fit_levels, predict, settle
from mlr_jax.kernels.ntk import draw_sketch, ntk_features, ntk_gram

__all__ = [
    "Bank",
    "Fit",
    "Predict",
    "adalevel",
    "add_sample",
    "draw_sketch",
    "empty_bank",
    "fit_levels",
    "largest_rise",
    "masked_argmax",
    "ntk_features",
    "ntk_gram",
    "predict",
    "settle",
    "width_by_bisection",
]
