"""UCRL-AVE, of Zhao, He, Zhou, Zhang and Gu (COLT 2023)."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.episodic.planning import episode_number
from mlr_jax.agents.episodic.value_targeted import UpperBound, ValueTargeted
from mlr_jax.agents.layers import Layers, first_wide_layer, layer_scales, theorem_layers
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import real, size
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Estimate, Units
from mlr_jax.core.numerics import as_float, fold
from mlr_jax.core.registry import register, register_as
from mlr_jax.transitions.choice import model_field
from mlr_jax.transitions.protocol import Steps


@register
class UCRLAVE(ValueTargeted):
    """Layers of value-targeted regressions, sorted by uncertainty, whose radii follow their own residuals.

    A sample joins the first layer l where its width is at least 2^-l, with the weight that makes it 2^-l.
    Returns are rescaled to [0, 1].

    Args:
        bonus: A multiplier on the radius's statistical terms. The prior's share stays whole.
        ridge: lambda B^2. Layer l has ridge 4^-l lambda.
        model: The class of kernels. `Linear()` is the mixture of the spec's features, or else a table.
        layers: L. None gives the theorem's, 1.5 log2(episodes x horizon).
        threshold: A layer trusts its residuals once 2^l is this many times the root of the log term.
        delta: The failure probability.
    """

    bonus: float = real(3e-5, at_least=0)
    ridge: float = real(0.1, above=0)
    model: Any = model_field()
    layers: int | None = size(8, at_most=40, optional=True)
    threshold: float = real(0.0, at_least=0)
    delta: float = real(0.05, above=0, below=1)

    @classmethod
    def paper(cls, **arguments: Any) -> "PaperUCRLAVE":
        """The algorithm with its theorem's constants."""
        return PaperUCRLAVE(**arguments)

    def scales(self, spec: MDPSpec) -> Array:
        return layer_scales(self.layers or theorem_layers(spec.rounds * spec.horizon))

    def start_model(self, key: Array, spec: MDPSpec) -> Layers:
        kernels, scales = self.kernels(spec), self.scales(spec)
        bank = kernels.init(key, spec, scales**2 * self.scaled_ridge(spec, self.ridge) / kernels.blocks(spec))
        return Layers.empty(bank, scales.size)

    def upper_bound(self, state: AgentState) -> UpperBound:
        spec, scales, (bank, (counts, losses)) = state.spec, self.scales(state.spec), state.learned.model
        g = (
            math.log(4 * scales.size)
            + 2 * jnp.log(episode_number(state) * spec.horizon)
            - jnp.log(self.delta)
        )
        variance = jnp.where(1 / scales >= self.threshold * jnp.sqrt(g), 8 * losses.value, as_float(counts))
        statistical = 16 * jnp.sqrt((8 * variance + 8 * g + 32 * scales**2 * self.ridge) * g) + 6 * g
        radii = scales * (self.bonus * statistical + jnp.sqrt(self.ridge))
        predict = self.kernels(spec).predictor(bank, spec)

        def bound(stage: Array, function: Array) -> Array:
            mean, width = predict(function)
            return fold(jnp.minimum, mean + radii[:, None, None] * width)

        return bound

    def regress(self, state: AgentState, steps: Steps, units: Units, step: Array) -> tuple[Any, Info, Array]:
        layers = state.learned.model
        bank, placed, code = self.kernels(state.spec).learn(
            layers.bank, state.spec, steps, lambda widths, hint: first_wide_layer(widths), None, step
        )
        before = Estimate(*(part[:, 0] for part in placed.before))
        layers = Layers(bank, layers.tallies.after(placed.levels, placed.weights, steps.targets, before))
        return layers, {"level": placed.levels[:, 0], "weight": placed.weights[:, 0]}, code


@register_as("UCRLAVE.paper")
class PaperUCRLAVE(UCRLAVE):
    """UCRL-AVE with its theorem's constants. See `UCRLAVE`."""

    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    layers: int | None = size(None, at_most=40)
    threshold: float = real(64.0, at_least=0)
