"""An explicit, finite set of functions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from mlr_jax.core.config import MISSING, checked, function
from mlr_jax.core.errors import InputError
from mlr_jax.core.model import Complexity, Estimate, Model, Units
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec, expect_shape
from mlr_jax.core.status import Code, first_fault
from mlr_jax.models.groups import count_heads, head_of, over_arms, stack, with_head


def inner_product(parameters: Array, x: Array) -> Array:
    return einsum("d,d->", expect_shape("a row of Finite's parameters", parameters, x.shape, "(dim,)"), x)


def _accept_rows(value: Any) -> Array:
    try:
        rows = as_float(value)
    except (TypeError, ValueError):
        raise InputError("must be an array of numbers, with a row for each function") from None
    if rows.ndim == 0 or len(rows) == 0 or not jnp.isfinite(rows).all():
        raise InputError("must be finite, with a row for each function")
    return rows


class Tallies(struct.PyTreeNode):
    """Weighted sums over each level's samples."""

    losses: Float[Array, "levels functions"]
    distances: Float[Array, "levels functions functions"]  # squared, and starting from the ridge

    def estimate(self, values: Float[Array, "functions"]) -> Estimate:
        """For one level: the middle of the best functions' values, and the width D."""
        best = jnp.where(self.losses == 0, values, jnp.nan)
        gaps = (values[:, None] - values[None, :]) ** 2
        return Estimate((jnp.nanmin(best) + jnp.nanmax(best)) / 2, jnp.sqrt((gaps / self.distances).max()))


class FiniteState(struct.PyTreeNode):
    heads: Tallies
    units: Units


@register
class Finite(Model):
    """A finite set of functions, with exact fits and the exact width D of (3.1).

    The functions are in the rewards' own units. Where several fit equally well, the prediction is the
    middle of theirs. A round costs functions^2 for each arm and level, whatever the horizon.

    Args:
        parameters: A row for each function.
        function: `function(row, x)` gives one number. The default is their inner product, so with
            one-hot arms each row is simply a table of means.
    """

    parameters: Any = checked(MISSING, _accept_rows, leaf=True, array=True)
    function: Callable[[Array, Array], Array] = function(inner_product)

    def init(self, key: Array, spec: BanditSpec, ridge: Array, units: Units = Units()) -> FiniteState:
        shape = (ridge.size, len(self.parameters), len(self.parameters))
        tallies = Tallies(jnp.zeros(shape[:2], ridge.dtype), jnp.broadcast_to(ridge[:, None, None], shape))
        return FiniteState(stack(tallies, count_heads(spec)), jax.tree.map(as_float, units))

    def predict(self, state: FiniteState, observation: Observation, arms: int) -> Estimate:
        return over_arms(partial(self._estimate, state), state.heads, observation)

    def predict_at(self, state: FiniteState, point: Point) -> Estimate:
        return self._estimate(state, head_of(state.heads, point.arm), point.x)

    def update(
        self, state: FiniteState, point: Point, target: Array, weight: Array, level: Array, step: Array
    ) -> tuple[FiniteState, Array]:
        values, tallies = self._values(state, point.x), head_of(state.heads, point.arm)
        finite = jnp.isfinite(values).all()
        values = jnp.where(finite, values, 0)
        losses = tallies.losses[level] + (weight * (values - target)) ** 2
        distances = (weight * (values[:, None] - values[None, :])) ** 2
        # Only differences of losses matter, and small numbers keep more of their digits.
        losses = jnp.where(finite, losses - losses.min(), tallies.losses[level])
        tallies = Tallies(tallies.losses.at[level].set(losses), tallies.distances.at[level].add(distances))
        code = first_fault(((weight > 0) & ~finite, Code.FIT_FAILED))
        return state.replace(heads=with_head(state.heads, point.arm, tallies)), code

    def complexity(self, spec: BanditSpec) -> Complexity:
        functions, heads = max(2, len(self.parameters)), count_heads(spec)
        # An eluder sequence tells a new pair of functions apart at every step.
        return Complexity(heads * math.comb(functions, 2), heads * math.log(functions))

    def evaluate(self, x: Float[Array, "dim"]) -> Float[Array, "functions"]:
        def value(row: Array) -> Array:
            return as_float(expect_shape("the value of Finite's function", self.function(row, x), ()))

        return jax.vmap(value)(as_float(self.parameters))

    def _values(self, state: FiniteState, x: Array) -> Array:
        return state.units.to_target(self.evaluate(x))

    def _estimate(self, state: FiniteState, tallies: Tallies, x: Array) -> Estimate:
        values = self._values(state, x)
        return jax.vmap(Tallies.estimate, (0, None))(tallies, values)
