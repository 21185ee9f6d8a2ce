"""SAVE, of Zhao, He, Zhou, Zhang and Gu (COLT 2023)."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.agents.contextual.bounded import BoundedAgent, range_units, unshifted_units
from mlr_jax.agents.layers import Layers, first_wide_layer, layer_scales, theorem_layers
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import part, real, size
from mlr_jax.core.model import Estimate, Model
from mlr_jax.core.numerics import as_float, choose
from mlr_jax.core.observations import Decision, Observation, Sample
from mlr_jax.core.registry import register, register_as
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code
from mlr_jax.kernels.adalevel import level_index
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.models.linear import Linear


@register
class SAVE(BoundedAgent):
    """Elimination through layers of regressions, whose radii follow their own residuals.

    Layer l plays its most uncertain remaining arm if that width is at least 2^-l. Otherwise it drops the arms
    that it can rule out and passes on the rest. The scores are the least of the layers' upper bounds.

    Args:
        model: The class of mean rewards.
        bonus: A multiplier on the radius's statistical terms. The prior's share stays whole.
        ridge: Layer l has ridge 4^-l `ridge`, for rewards rescaled to a range of 1.
        layers: L. None gives the theorem's, 1.5 log2(rounds).
        threshold: A layer trusts its residuals once 2^l is this many times the root of the log term.
        delta: The failure probability.
    """

    model: Model = part(Model, Linear())
    bonus: float = real(3e-5, at_least=0)
    ridge: float = real(0.003, above=0)
    layers: int | None = size(4, at_most=40, optional=True)
    threshold: float = real(0.0, at_least=0)
    delta: float = real(0.05, above=0, below=1)
    units: ClassVar[Any] = staticmethod(range_units)
    scores_are_bounds = True

    @classmethod
    def paper(cls, **arguments: Any) -> "PaperSAVE":
        """The algorithm with its theorem's constants."""
        return PaperSAVE(**arguments)

    def start(self, key: Array, spec: BanditSpec) -> Layers:
        count = self.layers or theorem_layers(spec.rounds)
        ridges = self.ridge * layer_scales(count) ** 2
        return Layers.empty(self.model.init(key, spec, ridges, self.units(spec)), count)

    def radii(self, state: AgentState) -> Float[Array, "layers"]:
        counts, losses = state.learned.tallies
        scales, t = layer_scales(counts.size), as_float(jnp.maximum(state.status.updates, 1))
        g, g_next = (math.log(4 * counts.size) + 2 * jnp.log(n) - jnp.log(self.delta) for n in (t, t + 1))
        variance = jnp.where(1 / scales >= self.threshold * jnp.sqrt(g_next), losses.value, as_float(counts))
        statistical = 16 * jnp.sqrt((8 * variance + 6 * g_next + 16 * scales**2) * g) + 6 * g
        return scales * (jnp.where(counts > 0, self.bonus * statistical, 0) + 2 * jnp.sqrt(self.ridge))

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        mean, width = (
            part.T for part in self.model.predict(state.learned.bank, observation, state.spec.arms)
        )
        scales, radii = layer_scales(len(mean)), self.radii(state)
        bounds = mean + radii[:, None] * width

        def eliminate(active: Array, layer: tuple[Array, Array]) -> tuple[Array, Array]:
            means, slack = layer
            return active & (means >= jnp.where(active, means, -jnp.inf).max() - slack), active

        playable = ~jnp.isnan(bounds[0])
        playable &= True if observation.available is None else observation.available
        _, active = jax.lax.scan(eliminate, playable, (mean, 2 * scales * radii))
        explores = (active & (width >= scales[:, None])).any(axis=1)
        layer = jnp.where(explores.any(), explores.argmax(), len(mean) - 1)
        rule = jnp.where(explores.any(), width[layer], bounds[-1])
        action, probs = masked_argmax(key, rule, active[layer])
        return Decision(action, self.units(state.spec).to_reward(bounds.min(axis=0)), probs)

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Layers, Info, Array]:
        old, target = state.learned, self.units(state.spec).to_target(sample.feedback)
        mean, width = self.model.predict_at(old.bank, sample.point)
        layer, weight = first_wide_layer(width)
        weight *= sample.weight
        bank, code = self.model.update(old.bank, sample.point, target, weight, level_index(layer), step)
        kept = (weight > 0) & (code == Code.OK.value)
        tallies = old.tallies.after(layer, weight, target, Estimate(mean[None], width[None]))
        info = {"level": jnp.where(kept, layer, 0), "weight": jnp.where(kept, weight, 0)}
        return Layers(bank, choose(kept, tallies, old.tallies)), info, code


@register_as("SAVE.paper")
class PaperSAVE(SAVE):
    """SAVE with its theorem's constants, on rewards over their range. See `SAVE`."""

    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    model: Model = part(Model, Linear(intercept=False))
    layers: int | None = size(None, at_most=40)
    threshold: float = real(64.0, at_least=0)
    units = staticmethod(unshifted_units)
