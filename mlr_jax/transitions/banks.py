"""An episode's samples, added to a stack of one-level regressions."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.numerics import as_float
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels import least_squares
from mlr_jax.kernels.least_squares import Bank
from mlr_jax.models.groups import with_head


def add_samples(
    banks: Bank, blocks: Array, inputs: Array, targets: Array, active: Array, clock: Array
) -> tuple[Bank, Array]:
    """The stack with each active sample in its block, and a status code."""

    def add(banks: Bank, sample: Any) -> tuple[Bank, Array]:
        block, x, y, weight = sample
        bank, ok = least_squares.add_sample(
            jax.tree.map(partial(_row, block), banks), x, y, weight, jnp.int32(0)
        )
        return with_head(banks, block, bank), ok

    banks, taken = jax.lax.scan(add, banks, (blocks, inputs, targets, as_float(active)))
    return least_squares.settle(banks, clock, active.any()), first_fault((~taken.all(), Code.FIT_FAILED))


def _row(block: Array, stacked: Array) -> Array:
    """A flat row is gathered as one copy, and a matrix entry by entry."""
    row = stacked.reshape(len(stacked), -1).at[block].get(mode="clip")
    return jax.lax.optimization_barrier(row).reshape(stacked.shape[1:])
