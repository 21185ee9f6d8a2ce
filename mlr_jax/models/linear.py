"""Linear and quadratic function classes."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mlr_jax.core.config import flag, real, size
from mlr_jax.core.model import Complexity, Estimate, Model
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels import least_squares
from mlr_jax.kernels.least_squares import Bank

# Up to this horizon plain float32 keeps widths within 1%, even if every round plays the same arm.
_UNCOMPENSATED_ROUNDS = 20_000


@register
class Linear(Model):
    """f(x) = theta . phi(x), fitted by weighted ridge regression towards zero.

    The width is sqrt(phi' V^-1 phi), where V = ridge I + sum(w^2 phi phi').

    Args:
        intercept: Whether phi includes a constant 1. Agents that centre their rewards need it,
            unless the features already hold a constant.
        rescale: Whether to divide x by the spec's `feature_norm`.
        degree: 1 for phi(x) = x, or 2 for all products of pairs of those features.
        per_arm: Whether each arm has its own theta. With `Context` observations it always has.
        norm: A bound on the length of theta. Only a theorem's constants use it.
    """

    intercept: bool = flag(True)
    rescale: bool = flag(True)
    degree: int = size(1, at_most=2)
    per_arm: bool = flag(False)
    norm: float = real(1.0, above=0, leaf=False)

    def features(self, x: Float[Array, "*points dim"]) -> Float[Array, "*points features"]:
        """phi(x), before rescaling."""
        if self.intercept:
            x = jnp.concatenate([x, jnp.ones_like(x, shape=(*x.shape[:-1], 1))], axis=-1)
        if self.degree == 1:
            return x
        rows, columns = np.triu_indices(x.shape[-1])
        # Off-diagonal products stand for two terms, so that the length of phi is the squared length of x.
        multiplicity = as_float(np.where(rows == columns, 1, math.sqrt(2)))
        return x[..., rows] * x[..., columns] * jnp.broadcast_to(multiplicity, (*x.shape[:-1], rows.size))

    def count_features(self, dim: int) -> int:
        return math.comb(dim + self.intercept + self.degree - 1, self.degree)

    def init(self, key: Array, spec: BanditSpec, ridge: Float[Array, "levels"]) -> Bank:
        # Dividing the features is the same as scaling the prior, which costs nothing in later rounds.
        ones = jnp.ones(spec.dim, ridge.dtype)
        units = self.features(spec.feature_norm * ones) / self.features(ones) if self.rescale else None
        compensated = ridge.dtype == jnp.float32 and spec.rounds > _UNCOMPENSATED_ROUNDS
        bank = least_squares.empty_bank(self.count_features(spec.dim), ridge, units, compensated)
        if self._banks(spec) == 1:
            return bank
        return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (spec.arms, *leaf.shape)), bank)

    def predict(self, state: Bank, observation: Observation, arms: int) -> Estimate:
        features = self._features_by_arm(observation, arms)
        if _is_shared(state):
            return least_squares.predict(state, features)
        return jax.vmap(least_squares.predict)(state, features)

    def predict_at(self, state: Bank, point: Point) -> Estimate:
        return least_squares.predict(_bank_of(state, point.arm), self.features(point.x))

    def update(
        self, state: Bank, point: Point, target: Array, weight: Array, level: Array, step: Array
    ) -> tuple[Bank, Array]:
        bank, ok = least_squares.add_sample(
            _bank_of(state, point.arm), self.features(point.x), target, weight, level
        )
        if not _is_shared(state):
            bank = jax.tree.map(lambda stack, new: stack.at[point.arm].set(new, mode="clip"), state, bank)
        return bank, first_fault((~ok, Code.FIT_FAILED))

    def perturb(self, key: Array, state: Bank, observation: Observation, arms: int) -> Estimate:
        """One draw of theta from N(theta_hat, V^-1) serves all the arms that share it."""
        features = self._features_by_arm(observation, arms)
        noise = as_float(jax.random.normal(key, state.theta.shape, jnp.float32))
        if _is_shared(state):
            product, deviation = "kp,lp->kl", least_squares.deviation(state, noise)
        else:
            product, deviation = "kp,klp->kl", jax.vmap(least_squares.deviation)(state, noise)
        return Estimate(einsum(product, features, state.theta), einsum(product, features, deviation))

    def complexity(self, spec: BanditSpec) -> Complexity:
        # Both have the order p log(B T) for p parameters, given inputs of length at most 1.
        longest_features = math.sqrt(1 + self.intercept) ** self.degree
        parameters = self._banks(spec) * self.count_features(spec.dim)
        order = parameters * math.log1p(2 * self.norm * longest_features * spec.rounds)
        return Complexity(eluder=order, log_cover=order, ridge_per_lambda=1 / (2 * self.norm) ** 2)

    def _banks(self, spec: BanditSpec) -> int:
        return spec.arms if self.per_arm or spec.context else 1

    def _features_by_arm(self, observation: Observation, arms: int) -> Array:
        features = self.features(jnp.asarray(observation.features))
        return jnp.broadcast_to(features, (arms, features.shape[-1]))


def _is_shared(state: Bank) -> bool:
    return state.theta.ndim == 2


def _bank_of(state: Bank, arm: Array) -> Bank:
    return state if _is_shared(state) else jax.tree.map(lambda stack: stack.at[arm].get(mode="clip"), state)
