"""Stateless maths, written for one seed. Research code may call these functions alone."""

from mlr_jax.kernels.adalevel import adalevel
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.kernels.least_squares import Bank, add_sample, empty_bank, predict

__all__ = ["Bank", "adalevel", "add_sample", "empty_bank", "masked_argmax", "predict"]
