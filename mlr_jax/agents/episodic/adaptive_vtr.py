"""AdaptiveVTR, this project's own rule. docs/adaptive.md has its equations, numbered as in the comments."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.agents.episodic.planning import episode_number
from mlr_jax.agents.episodic.value_targeted import UpperBound, ValueTargeted
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Units
from mlr_jax.core.numerics import fold
from mlr_jax.core.registry import register
from mlr_jax.transitions.choice import model_field
from mlr_jax.transitions.protocol import Steps

_CURVATURE_SCALE = 4.0  # gives the curvature about the range of the function itself
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-4, 0.25  # of a function whose range is 1


@register
class AdaptiveVTR(ValueTargeted):
    """Value-targeted regression that needs no tuning: one regression, weighted by the variance it predicts.

    It regresses the standardised V, and the part of V^2 that V does not explain. It is this project's own,
    and has no theorem.

    Args:
        model: The class of kernels. `Linear()` is the mixture of the spec's features, or else a table.
        radius: The bonus in episode k is `radius` sqrt(log(2 + k)) widths.
        prior: Before that growth, an empty regression has this share of the bonus that covers the class.
        gamma: A sample's variance is taken as the predicted one plus `gamma` times its width.
    """

    model: Any = model_field()
    radius: float = real(0.9, at_least=1e-3)
    prior: float = real(0.35, above=0)
    gamma: float = real(0.8, at_least=0)
    standardise = True

    def start_model(self, key: Array, spec: MDPSpec) -> Any:
        ridge = self.scaled_ridge(spec, (self.radius / self.prior) ** 2)
        return self.kernels(spec).init(key, spec, ridge[None])

    def upper_bound(self, state: AgentState) -> UpperBound:
        predict = self.kernels(state.spec).predictor(state.learned.model, state.spec)
        radius = self.radius * jnp.sqrt(jnp.log(2 + episode_number(state)))

        def bound(stage: Array, function: Array) -> Array:
            mean, width = predict(function)
            return mean[0] + radius * width[0]  # (8)

        return bound

    def regress(self, state: AgentState, steps: Steps, units: Units, step: Array) -> tuple[Any, Info, Array]:
        spec, bank, kernels = state.spec, state.learned.model, self.kernels(state.spec)
        function = steps.functions[:, 0]
        level, slope, curvature = jax.vmap(_split_square)(function)
        steps = steps._replace(functions=jnp.stack([function, _CURVATURE_SCALE * curvature], axis=1))
        first, second = kernels.predict_at(bank, spec, steps).mean[..., 0].T
        square = level + slope * first + second / _CURVATURE_SCALE
        variance = jnp.clip(square - first**2, 0, _MOST_VARIANCE)  # (10)

        def place(widths: Array, variance: Array) -> tuple[Array, Array]:
            return jnp.int32(1), jax.lax.rsqrt(variance + self.gamma * widths[0] + _LEAST_VARIANCE)  # (11)

        bank, placed, code = kernels.learn(bank, spec, steps, place, jnp.stack([variance] * 2, axis=1), step)
        return bank, {"weight": placed.weights[:, 0], "variance": units.scale**2 * variance}, code


def _split_square(function: Float[Array, "states"]) -> tuple[Array, Array, Float[Array, "states"]]:
    """(9): U^2 = level + slope U + curvature, for a U of mean 0.

    Regressing U^2 itself would count a sample twice wherever it resembles U, and leave the widths too narrow.
    """
    squares, cubes = fold(jnp.add, function**2), fold(jnp.add, function**3)
    level, slope = squares / len(function), cubes / jnp.where(squares > 0, squares, 1)
    return level, slope, function**2 - level - slope * function
