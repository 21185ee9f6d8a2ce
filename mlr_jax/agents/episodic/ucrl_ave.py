"""UCRL-AVE, of Zhao, He, Zhou, Zhang and Gu (COLT 2023)."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from mlr_jax.agents.episodic.planning import episode_number
from mlr_jax.agents.episodic.value_targeted import UpperBound, ValueTargeted
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import real, size
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Units
from mlr_jax.core.numerics import as_float, fold
from mlr_jax.core.registry import register, register_as
from mlr_jax.kernels.summation import RunningSum
from mlr_jax.transitions.choice import model_field
from mlr_jax.transitions.protocol import Steps


class Layers(NamedTuple):
    bank: Any
    counts: Int32[Array, "layers"]
    losses: RunningSum  # each layer's least penalised loss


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
        count = self.layers or max(1, math.ceil(1.5 * math.log2(spec.rounds * spec.horizon)))
        return as_float(0.5 ** np.arange(1, count + 1))

    def start_model(self, key: Array, spec: MDPSpec) -> Layers:
        kernels, scales = self.kernels(spec), self.scales(spec)
        bank = kernels.init(key, spec, scales**2 * self.scaled_ridge(spec, self.ridge) / kernels.blocks(spec))
        zeros = jnp.zeros_like(scales)
        return Layers(bank, zeros.astype(jnp.int32), RunningSum(zeros, zeros))

    def upper_bound(self, state: AgentState) -> UpperBound:
        spec, scales, (bank, counts, losses) = state.spec, self.scales(state.spec), state.learned.model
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
        spec, scales, (bank, counts, losses) = state.spec, self.scales(state.spec), state.learned.model
        numbers = jnp.arange(1, scales.size + 1, dtype=jnp.int32)

        def place(widths: Array, hint: None) -> tuple[Array, Array]:
            layer = jnp.where(widths >= scales, numbers, scales.size + 1).min()
            return layer % (scales.size + 1), jnp.where(numbers == layer, scales / widths, 0).sum()

        bank, placed, code = self.kernels(spec).learn(bank, spec, steps, place, None, step)
        joined, (mean, width) = placed.levels == numbers[None], placed.before
        # A sample raises the least loss by its squared innovation, over that innovation's variance.
        rises = (placed.weights * (steps.targets - mean[:, 0])) ** 2 / (
            1 + (placed.weights * width[:, 0]) ** 2
        )
        layers = Layers(
            bank, counts + joined.sum(0, jnp.int32), losses.add(jnp.where(joined, rises, 0).sum(0))
        )
        return layers, {"level": placed.levels[:, 0], "weight": placed.weights[:, 0]}, code


@register_as("UCRLAVE.paper")
class PaperUCRLAVE(UCRLAVE):
    """UCRL-AVE with its theorem's constants. See `UCRLAVE`."""

    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    layers: int | None = size(None, at_most=40)
    threshold: float = real(64.0, at_least=0)
