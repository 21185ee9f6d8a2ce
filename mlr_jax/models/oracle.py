"""A class that is known only through a weighted least-squares oracle."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int32

from mlr_jax.core.config import function, real, size
from mlr_jax.core.model import Estimate, Model, Units
from mlr_jax.core.numerics import as_float, choose
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec, expect_shape
from mlr_jax.core.status import Code, earliest, first_fault
from mlr_jax.kernels.bisection import Fit, Predict, width_by_bisection
from mlr_jax.kernels.samples import Samples
from mlr_jax.models.groups import count_heads, head_of, number_groups, over_arms, stack, with_head


class OracleState(struct.PyTreeNode):
    fits: Any  # the oracle's parameters, for each head and level
    groups: Int32[Array, "heads levels"]
    samples: Samples
    ridge: Float[Array, "levels"]
    units: Units
    span: Float[Array, ""]


@register
class Oracle(Model):
    """Any class with a regression oracle. The width D of (3.1) is the upper end of a bisection's bracket.

    The functions are in the rewards' own units. Memory grows as rounds x dim, and each arm and level
    costs about 7 calls of the oracle a round (14 without `centre`), on all the rounds' rows.

    Args:
        fit: `fit(inputs, targets, weights)` gives the parameters that minimise sum(weights (f - targets)^2).
            It is traced by JAX, and must stay finite when some or all weights are 0.
        evaluate: `evaluate(parameters, inputs)` gives that function's value at each input.
        centre: The constant about which the class is convex and symmetric, which guarantees the
            bracket. With None, differences are measured from the current fit, as a heuristic.
        span: A bound on the difference between two functions of the class. By default it is the width of the
            reward range, which is right if the functions stay within that range.
        factor: The ratio of the bracket's ends, for D^2.
        capacity: The longest horizon that it accepts.
    """

    fit: Fit = function()
    evaluate: Predict = function()
    centre: float | None = real(None)
    span: float | None = real(None, above=0)
    factor: float = real(2.0, above=1)
    capacity: int = size(4096)

    def init(self, key: Array, spec: BanditSpec, ridge: Array, units: Units = Units()) -> OracleState:
        samples = Samples.empty("Oracle", spec.rounds, self.capacity, spec.dim, ridge.dtype)
        unfitted = self.fit(samples.inputs, samples.targets, samples.weights)
        expect_shape("the result of evaluate", self.evaluate(unfitted, samples.inputs), (spec.rounds,))
        heads = count_heads(spec)
        fits, groups = stack(stack(unfitted, ridge.size), heads), number_groups(heads, ridge.size)
        low, high = spec.reward_range
        # A second-moment class spans the range squared, which is the scale of its units.
        span = jnp.maximum(high - low, units.scale) if self.span is None else self.span
        return OracleState(fits, groups, samples, ridge, jax.tree.map(as_float, units), as_float(span))

    def predict(self, state: OracleState, observation: Observation, arms: int) -> Estimate:
        return over_arms(partial(self._estimate, state), (state.fits, state.groups), observation)

    def predict_at(self, state: OracleState, point: Point) -> Estimate:
        return self._estimate(state, head_of((state.fits, state.groups), point.arm), point.x)

    def update(
        self, state: OracleState, point: Point, target: Array, weight: Array, level: Array, step: Array
    ) -> tuple[OracleState, Array]:
        weight, code = state.samples.admit(weight)
        fits, groups = head_of((state.fits, state.groups), point.arm)
        samples = state.samples.append(point.x, state.units.to_reward(target), weight, groups[level])
        fit = self.fit(samples.inputs, samples.targets, samples.weights_of(groups[level]) ** 2)
        failed = (weight > 0) & ~jnp.isfinite(self.evaluate(fit, point.x[None])[0])
        fits = jax.tree.map(lambda levels, new: levels.at[level].set(new), fits, fit)
        updated = state.replace(fits=with_head(state.fits, point.arm, fits), samples=samples)
        state = choose((weight > 0) & ~failed, updated, state)
        return state, earliest(code, first_fault((failed, Code.FIT_FAILED)))

    def _estimate(self, state: OracleState, head: Any, x: Array) -> Estimate:
        def one_level(fit: Any, group: Array, ridge: Array) -> Estimate:
            data = state.samples.inputs, state.samples.weights_of(group)
            centre = partial(self.evaluate, fit) if self.centre is None else self.centre
            # D is unchanged if the functions and the root of the ridge are rescaled together.
            ridge *= state.units.scale**2
            squared = width_by_bisection(
                self.fit, self.evaluate, *data, x, ridge, state.span, centre, self.factor
            )
            return Estimate(state.units.to_target(self.evaluate(fit, x[None])[0]), jnp.sqrt(squared.upper))

        return jax.vmap(one_level)(head[0], head[1], state.ridge)
