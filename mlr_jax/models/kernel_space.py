"""Classes that are defined by a kernel, and have both a fixed-size form and an exact one."""

import abc
import math
from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int32

from mlr_jax.core.config import flag, size
from mlr_jax.core.model import Complexity, Estimate, Model, Units
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels import kernel_ridge
from mlr_jax.kernels.samples import Samples
from mlr_jax.models.features import FeatureModel
from mlr_jax.models.groups import head_of, number_groups, over_arms


class ExactState(struct.PyTreeNode):
    basis: Any
    bank: kernel_ridge.DualBank
    groups: Int32[Array, "heads levels"]
    ridge: Float[Array, "levels"]


class KernelSpace(FeatureModel):
    """The kernel is `gram` + 1, where the 1 is an intercept. `approximate` gives features for `gram`."""

    features: int = size(64, at_least=2)
    exact: bool = flag(False)
    capacity: int = size(4096)

    @abc.abstractmethod
    def gram(self, basis: Any, first: Float[Array, "m dim"], second: Float[Array, "n dim"]) -> Array:
        """The kernel between two sets of points. It is near 1 between a typical point and itself."""

    @abc.abstractmethod
    def approximate(self, basis: Any, x: Float[Array, "dim"]) -> Float[Array, "features"]:
        """Random features whose inner products are `gram` on average."""

    def embed(self, basis: Any, x: Array) -> Array:
        return jnp.append(self.approximate(basis, x), jnp.ones(1, x.dtype))

    def init(self, key: Array, spec: BanditSpec, ridge: Array, units: Units = Units()) -> Any:
        if not self.exact:
            return super().init(key, spec, ridge, units)
        samples = Samples.empty(
            f"an exact {type(self).__name__}", spec.rounds, self.capacity, spec.dim, ridge.dtype
        )
        groups = number_groups(self.heads(spec), ridge.size)
        return ExactState(self.draw_basis(key, spec), kernel_ridge.DualBank.over(samples), groups, ridge)

    def predict(self, state: Any, observation: Observation, arms: int) -> Estimate:
        if not self.exact:
            return super().predict(state, observation, arms)
        return over_arms(partial(self._estimate, state), state.groups, observation)

    def predict_at(self, state: Any, point: Point) -> Estimate:
        if not self.exact:
            return super().predict_at(state, point)
        return self._estimate(state, head_of(state.groups, point.arm), point.x)

    def update(
        self, state: Any, point: Point, target: Array, weight: Array, level: Array, step: Array
    ) -> tuple[Any, Array]:
        if not self.exact:
            return super().update(state, point, target, weight, level, step)
        group, ridge = head_of(state.groups, point.arm)[level], state.ridge[level]
        bank, code = kernel_ridge.add_sample(
            state.bank, self._kernel(state), point.x, target, weight, group, ridge
        )
        return state.replace(bank=bank), code

    def perturb(self, key: Array, state: Any, observation: Observation, arms: int) -> Estimate:
        return (Model if self.exact else FeatureModel).perturb(self, key, state, observation, arms)

    def complexity(self, spec: BanditSpec) -> Complexity:
        if self.exact:
            return super().complexity(spec)
        return Complexity.of_ball(self.heads(spec) * (self.features + 1), 1.0, math.sqrt(2), spec.rounds)

    def _kernel(self, state: ExactState) -> kernel_ridge.Gram:
        return lambda first, second: self.gram(state.basis, first, second) + 1

    def _estimate(self, state: ExactState, groups: Array, x: Array) -> Estimate:
        return kernel_ridge.predict(state.bank, self._kernel(state), x, groups, state.ridge)
