"""Online weighted ridge regression in square-root form, for a bank of levels.

A level holds theta = V^-1 sum(w^2 y x) and a factor S with S S' = V^-1, where
V = ridge I + sum(w^2 x x'). Updating S costs the same as updating V^-1 by Sherman-Morrison, but
needs only half the digits, so float32 is enough.
"""

import chex
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from mlr_jax.core.model import Estimate
from mlr_jax.core.numerics import einsum, epsilon


class Bank(struct.PyTreeNode):
    """Independent regressions on the same features. Leading axes, if any, index further banks."""

    # The level is the middle axis so that all levels' widths come from one matrix product.
    factor: Float[Array, "*banks features levels features"]
    theta: Float[Array, "*banks features levels"]


def empty_bank(
    features: int, ridge: Float[Array, "levels"], units: Float[Array, "features"] | None = None
) -> Bank:
    """A bank with no data, and one level for each ridge. With `units`, it regresses on x / units."""
    chex.assert_rank(ridge, 1)
    prior = jnp.eye(features, dtype=ridge.dtype) if units is None else jnp.diag(1 / units)
    factor = prior[:, None, :] / jnp.sqrt(ridge)[None, :, None]
    return Bank(factor, jnp.zeros((features, ridge.size), ridge.dtype))


def predict(bank: Bank, x: Float[Array, "*points features"]) -> Estimate:
    """Each level's x' theta and sqrt(x' V^-1 x)."""
    chex.assert_rank(bank.factor, 3)
    whitened = einsum("...p,plq->...lq", x, bank.factor)
    width = jnp.sqrt(einsum("...q,...q->...", whitened, whitened))
    return Estimate(einsum("...p,pl->...l", x, bank.theta), width)


def add_sample(
    bank: Bank, x: Float[Array, "features"], y: Array, weight: Array, level: Array, which: Array | None = None
) -> tuple[Bank, Bool[Array, ""]]:
    """Add weight^2 (x' theta - y)^2 to one level's loss, in O(features^2).

    `level` counts from 0, and `which` picks one of stacked banks. Also returns whether the step was
    taken: it is refused if rounding would leave no digit of the new width along x.
    """
    chex.assert_rank([x, y, weight], [1, 0, 0])
    # A constant index lets the compiler drop the gather and the scatter.
    level_index = 0 if bank.theta.shape[-1] == 1 else level
    index = (slice(None), level_index) if which is None else (which, slice(None), level_index)
    factor, theta = bank.factor.at[index].get(mode="clip"), bank.theta.at[index].get(mode="clip")

    whitened = weight * einsum("p,pq->q", x, factor)
    innovation_variance = 1 + einsum("q,q->", whitened, whitened)
    residual = weight * (y - einsum("p,p->", x, theta))
    ok = (innovation_variance < epsilon() ** -2) & jnp.isfinite(residual)
    whitened, residual = jnp.where(ok, whitened, 0), jnp.where(ok, residual, 0)
    innovation_variance = jnp.where(ok, innovation_variance, 1)

    gain = einsum("pq,q->p", factor, whitened)
    shrink = gain / (innovation_variance + jnp.sqrt(innovation_variance))
    factor = factor - shrink[:, None] * whitened[None, :]
    theta = theta + gain * (residual / innovation_variance)
    return Bank(
        bank.factor.at[index].set(factor, mode="clip"), bank.theta.at[index].set(theta, mode="clip")
    ), ok
