"""Values in units of their own range, which is how the practical episodic agents regress them."""

import jax.numpy as jnp
from jax.lax import optimization_barrier
from jaxtyping import Array, Float

from mlr_jax.core.model import Units
from mlr_jax.core.numerics import fold


def extremes(values: Float[Array, "states"]) -> tuple[Array, Array]:
    return optimization_barrier((fold(jnp.minimum, values), fold(jnp.maximum, values)))


def standardised(values: Float[Array, "states"]) -> tuple[Array, Units]:
    """The values less their mean, over their range. Rows of P sum to 1, so P of this gives P V."""
    low, high = extremes(values)
    # The barriers keep these from being recomputed for every entry of a table.
    mean = optimization_barrier(fold(jnp.add, values - low) / len(values))
    function = (values - low - mean) / jnp.where(high > low, high - low, 1)
    return optimization_barrier(function), Units(low + mean, high - low)
