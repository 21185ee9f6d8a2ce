"""Classes that are linear in fixed features."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.model import Estimate, Model, Units
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels import least_squares
from mlr_jax.models.groups import count_heads, head_of, stack, with_head


class FeatureState(NamedTuple):
    """`bank` has a leading axis if each arm has its own. A shared one has none, which XLA runs faster."""

    basis: Any
    bank: least_squares.Bank


class FeatureModel(Model):
    """f(x) = theta . phi(x), fitted by weighted ridge regression towards zero.

    The width is sqrt(phi' V^-1 phi), where V = ridge I + sum(w^2 phi phi'). A subclass implements `embed`.
    """

    @abc.abstractmethod
    def embed(self, basis: Any, x: Float[Array, "dim"]) -> Float[Array, "features"]:
        """phi(x). The default agents expect a length near 1, and a constant within its span."""

    def draw_basis(self, key: Array, spec: BanditSpec) -> Any:
        """Arrays that `embed` needs, drawn once for each seed."""
        return None

    def heads(self, spec: BanditSpec) -> int:
        return count_heads(spec)

    def feature_units(self, spec: BanditSpec) -> Array | None:
        """Divisors of the features. They are folded into the prior, and so cost nothing in later rounds."""
        return None

    def init(
        self, key: Array, spec: BanditSpec, ridge: Float[Array, "levels"], units: Units = Units()
    ) -> Any:
        basis = self.draw_basis(key, spec)
        features = jax.eval_shape(self.embed, basis, jnp.zeros(spec.dim, ridge.dtype)).size
        bank = least_squares.empty_bank(features, ridge, self.feature_units(spec), spec.rounds)
        return FeatureState(basis, bank if self.heads(spec) == 1 else stack(bank, spec.arms))

    def predict(self, state: Any, observation: Observation, arms: int) -> Estimate:
        features = self._embed_arms(state, observation, arms)
        if _is_shared(state):
            return least_squares.predict(state.bank, features)
        return jax.vmap(least_squares.predict)(state.bank, features)

    def predict_at(self, state: Any, point: Point) -> Estimate:
        return least_squares.predict(_bank_of(state, point.arm), self.embed(state.basis, point.x))

    def update(
        self, state: Any, point: Point, target: Array, weight: Array, level: Array, step: Array
    ) -> tuple[Any, Array]:
        features = self.embed(state.basis, point.x)
        bank, ok = least_squares.add_sample(_bank_of(state, point.arm), features, target, weight, level)
        if not _is_shared(state):
            bank = with_head(state.bank, point.arm, bank)
        bank = least_squares.settle(bank, step, ok & (weight > 0))
        return FeatureState(state.basis, bank), first_fault((~ok, Code.FIT_FAILED))

    def perturb(self, key: Array, state: Any, observation: Observation, arms: int) -> Estimate:
        """One draw of theta from N(theta_hat, V^-1) serves all the arms that share it."""
        features, bank = self._embed_arms(state, observation, arms), state.bank
        noise = as_float(jax.random.normal(key, bank.theta.shape, jnp.float32))
        if _is_shared(state):
            product, deviation = "kp,lp->kl", least_squares.deviation(bank, noise)
        else:
            product, deviation = "kp,klp->kl", jax.vmap(least_squares.deviation)(bank, noise)
        return Estimate(einsum(product, features, bank.theta), einsum(product, features, deviation))

    def _embed_arms(self, state: FeatureState, observation: Observation, arms: int) -> Array:
        features = jax.vmap(self.embed, (None, 0))(state.basis, jnp.asarray(observation.features))
        return jnp.broadcast_to(features, (arms, features.shape[-1]))


def _is_shared(state: FeatureState) -> bool:
    return state.bank.theta.ndim == 2


def _bank_of(state: FeatureState, arm: Array) -> least_squares.Bank:
    return state.bank if _is_shared(state) else head_of(state.bank, arm)
