"""Online weighted ridge regression in square-root form, for a bank of levels.

A level holds theta = V^-1 sum(w^2 y x) and a factor S with S S' = V^-1, where
V = ridge I + sum(w^2 x x'). Updating S costs the same as updating V^-1 by Sherman-Morrison, but
needs only half the digits, so float32 is enough.
"""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier, scan
from jaxtyping import Array, Bool, Float

from mlr_jax.core.model import Estimate
from mlr_jax.core.numerics import (
    SHORT_AXIS,
    choose,
    columns_of,
    einsum,
    epsilon,
    fold,
    is_narrow,
    weighted_sum,
)
from mlr_jax.kernels.branches import when

# Plain float32 loses updates when one x repeats for much longer than this; see docs/step-functions.md.
_UNCOMPENSATED_ROUNDS = 10_000
_SETTLE_EVERY = 128


class Bank(NamedTuple):
    """Independent regressions on the same features.

    Attributes:
        factor: The levels' factors side by side, so that one product gives all their widths and one
            rank-one step updates any of them. XLA runs this flat shape far faster than a stack.
        theta: The levels' estimates.
        settled: In a compensated bank, its values when `settle` last ran.
        owed: The sum of the steps that `settled` does not hold yet. It is small, so it loses none of them.
    """

    factor: Float[Array, "features levels*features"]
    theta: Float[Array, "levels features"]
    settled: "Bank | None" = None
    owed: "Bank | None" = None


def empty_bank(
    features: int,
    ridge: Float[Array, "levels"],
    units: Float[Array, "features"] | None = None,
    rounds: int = 0,
) -> Bank:
    """A bank with no data.

    Args:
        features: The length of x.
        ridge: One ridge for each level.
        units: If given, the regression is on x / units.
        rounds: The samples to expect. For many, a float32 bank is compensated, at three times the
            memory, and its user must call `settle`.
    """
    chex.assert_rank(ridge, 1)
    compensated = ridge.dtype == jnp.float32 and rounds > _UNCOMPENSATED_ROUNDS
    prior = jnp.eye(features, dtype=ridge.dtype) if units is None else jnp.diag(1 / units)
    factor = (prior[:, None, :] / jnp.sqrt(ridge)[None, :, None]).reshape(features, -1)
    theta = jnp.zeros((ridge.size, features), ridge.dtype)
    bank = Bank(factor, theta)
    return Bank(factor, theta, bank, jax.tree.map(jnp.zeros_like, bank)) if compensated else bank


def fit_levels(
    bank: Bank, inputs: Float[Array, "n features"], targets: Array, weights: Array, levels: Array
) -> Bank:
    """Add many samples, each to its own level (counted from 0). A refused one makes the result NaN."""

    def add(bank: Bank, row: tuple[Array, ...]) -> tuple[Bank, Array]:
        return add_sample(settle(bank, row[0]), *row[1:])

    bank, taken = scan(add, bank, (jnp.arange(len(inputs)), inputs, targets, weights, levels))
    return jax.tree.map(lambda leaf: jnp.where(taken.all(), leaf, jnp.nan), bank)


def predict(bank: Bank, x: Float[Array, "*points features"]) -> Estimate:
    """Each level's x' theta and sqrt(x' V^-1 x)."""
    if is_narrow(x):
        columns = columns_of(x)
        whitened = weighted_sum(bank.factor.reshape(-1, *bank.theta.shape), columns)
        estimate = weighted_sum(bank.theta.T, columns), jnp.sqrt(fold(jnp.add, whitened**2, axis=1))
        return Estimate(*(part.T for part in optimization_barrier(estimate)))
    return Estimate(_means(bank, x), jnp.sqrt(_squared_widths(_whiten(bank, x), x)))


def deviation(bank: Bank, noise: Float[Array, "levels features"]) -> Float[Array, "levels features"]:
    """S noise for each level: a draw from N(0, V^-1) if the noise is standard normal."""
    return einsum("plq,lq->lp", bank.factor.reshape(-1, *noise.shape), noise)


def add_sample(
    bank: Bank, x: Float[Array, "features"], y: Array, weight: Array, level: Array
) -> tuple[Bank, Bool[Array, ""]]:
    """Add weight^2 (x' theta - y)^2 to the loss of one level, counted from 0.

    Also returns whether the step was taken. It is refused if rounding would leave no digit of the new
    width along x.
    """
    chex.assert_rank([x, y, weight], [1, 0, 0])
    # All levels are projected because a caller that has just predicted at x then pays nothing more.
    whitened = _whiten(bank, x)
    chosen = jnp.arange(len(bank.theta), dtype=jnp.int32) == level
    squared_width = fold(jnp.add, jnp.where(chosen, _squared_widths(whitened, x), 0))
    innovation_variance = 1 + weight**2 * squared_width
    residual = y - fold(jnp.add, jnp.where(chosen, _means(bank, x), 0))
    ok = (innovation_variance < epsilon() ** -2) & jnp.isfinite(residual)
    changed = (chosen & ok)[:, None]

    # The barriers keep these vectors from being recomputed for every entry of the factor.
    direction = optimization_barrier(jnp.where(changed, weight * whitened, 0).ravel())
    if _is_tiny(direction):
        gain = optimization_barrier(weighted_sum(direction, bank.factor.T))
    else:
        gain = einsum("pn,n->p", bank.factor, direction)
    shrink = jnp.where(ok, -1 / (innovation_variance + jnp.sqrt(innovation_variance)), 0)
    factor_step = optimization_barrier(shrink * gain)[:, None] * direction[None, :]
    theta_step = jnp.where(changed, weight * residual / innovation_variance, 0) * gain[None, :]
    owed = bank.owed and Bank(bank.owed.factor + factor_step, bank.owed.theta + theta_step)
    return Bank(bank.factor + factor_step, bank.theta + theta_step, bank.settled, owed), ok


def settle(bank: Bank, step: Array, wanted: Any = True) -> Bank:
    """Restore what rounding has cost a compensated bank, or a stack of them. Call it in every round.

    It acts only at intervals of the clock `step`, because a pass over two matrices is slow on a CPU.
    """
    if bank.owed is None:
        return bank

    def restore(bank: Bank) -> Bank:
        settled, owed = pay(bank.settled, bank.owed)
        return choose(wanted, Bank(settled.factor, settled.theta, settled, owed), bank)

    return when(step % _SETTLE_EVERY == 0, restore, bank)


def pay(settled: Any, owed: Any) -> tuple[Bank, Bank]:
    """The sum of the two, and what its rounding leaves owed."""
    total = jax.tree.map(jnp.add, settled, owed)
    return total, jax.tree.map(lambda owed, new, old: owed - (new - old), owed, total, settled)


def forget_estimates(bank: Bank, wanted: Array) -> Bank:
    """Set theta to 0 and keep V."""
    settled, owed = (part and forget_estimates(part, wanted) for part in (bank.settled, bank.owed))
    return Bank(bank.factor, jnp.where(wanted, 0, bank.theta), settled, owed)


def _whiten(bank: Bank, x: Array) -> Float[Array, "*points levels features"]:
    chex.assert_rank(bank.factor, 2)
    if _is_tiny(x):
        return optimization_barrier(weighted_sum(x, bank.factor)).reshape(bank.theta.shape)
    return einsum("...p,pn->...n", x, bank.factor).reshape(*x.shape[:-1], *bank.theta.shape)


def _means(bank: Bank, x: Array) -> Float[Array, "*points levels"]:
    if _is_tiny(x):
        return weighted_sum(x, bank.theta.T)
    return einsum("...p,lp->...l", x, bank.theta)


def _squared_widths(whitened: Array, x: Array) -> Float[Array, "*points levels"]:
    if _is_tiny(x):
        return fold(jnp.add, whitened**2, axis=1)
    return einsum("...q,...q->...", whitened, whitened)


def _is_tiny(x: Array) -> bool:
    """Whether products with x are better spelled out."""
    return x.ndim == 1 and len(x) <= SHORT_AXIS
