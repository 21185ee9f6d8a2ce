"""How the noise's variance depends on x: a quadratic form |L' z|^2, learned one residual at a time.

It is the variance of a model whose coefficients are drawn anew in each round, and its update is a step of
online EM. L stays a factor, so the form is never negative, and a step costs dim^2.
"""

import jax.numpy as jnp
from jax.lax import optimization_barrier
from jaxtyping import Array, Float

from mlr_jax.core.numerics import fold, weighted_sum

_CONSTANT = 0.2


def direction(x: Float[Array, "dim"]) -> Float[Array, "dim+1"]:
    """z: x and a constant, at length 1, so that an identity L gives every x the same variance."""
    z = jnp.append(x, jnp.full(1, _CONSTANT, x.dtype))
    return optimization_barrier(z / jnp.sqrt(fold(jnp.add, z**2)))


def project(factor: Float[Array, "n n"], z: Float[Array, "n"]) -> tuple[Array, Array]:
    """L' z, and the form's value."""
    projection = optimization_barrier(weighted_sum(z, factor))
    return projection, fold(jnp.add, projection**2)


def stretch(factor: Float[Array, "n n"], projection: Float[Array, "n"], value: Array, rate: Array) -> Array:
    """The factor whose form is L L' + rate (L p)(L p)'. Its value at z grows by the factor 1 + rate value."""
    gain = optimization_barrier(weighted_sum(projection, factor.T) * rate / (1 + jnp.sqrt(1 + rate * value)))
    return factor + gain[:, None] * projection[None, :]
