"""AdaptiveUCB, this project's own rule. docs/adaptive.md has its equations, numbered as in the comments."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.agents.contextual.bounded import BoundedAgent, range_units
from mlr_jax.agents.contextual.residuals import Residuals
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import flag, part, real
from mlr_jax.core.model import Model
from mlr_jax.core.numerics import as_float, choose, float_dtype
from mlr_jax.core.observations import Decision, Observation, Sample
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code
from mlr_jax.kernels import noise_shape
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.models.groups import count_heads, head_of, stack, with_head
from mlr_jax.models.linear import Linear

# Standard deviations are in units of the reward range.
_RIDGE_BIAS, _SHOCK_SHARE = 0.125, 0.75
_FIRST_SPREAD, _NEGLIGIBLE_GAP = 0.014, 1.5
_LEAST_SHAPE = 0.03


class Pooled(NamedTuple):
    fit: Any
    shape: Float[Array, "heads dim+1 dim+1"] | None
    tallies: Float[Array, "7"]  # `Residuals` as one array, because each leaf adds to the cost of a call


@register
class AdaptiveUCB(BoundedAgent):
    """A UCB rule that needs no tuning: one regression, weighted by a learned variance, with a bonus to match.

    It learns the noise's level, and how the noise depends on the features, from its own residuals. It is
    this project's own, and has no theorem.

    Args:
        model: The class of mean rewards.
        radius: The bonus is at most `radius` sqrt(log(rounds)) standard errors.
        ridge: The regression's ridge, against samples whose weight starts near 1.
        caution: The share of the range by which a seldom played arm is always feared to vary. Raise it to 1
            if the best arm may be far noisier than the rest.
        heteroscedastic: Whether to learn how the noise depends on the features. That costs dim^2 a round.
    """

    model: Model = part(Model, Linear())
    radius: float = real(1.32, at_least=0)
    ridge: float = real(0.03, above=0)
    caution: float = real(0.0, at_least=0)
    heteroscedastic: bool = flag(True)
    scores_are_bounds = True

    def start(self, key: Array, spec: BanditSpec) -> Pooled:
        fit = self.model.init(key, spec, as_float(self.ridge)[None], range_units(spec))
        shape = None
        if self.heteroscedastic and spec.kind != "binary":
            shape = stack(jnp.eye(spec.dim + 1, dtype=float_dtype()), count_heads(spec))
        return Pooled(fit, shape, jnp.zeros(len(Residuals._fields), float_dtype()))

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        spec, tallies = state.spec, Residuals(*state.learned.tallies)
        t = tallies.samples + 1
        mean, width = (part[:, 0] for part in self.model.predict(state.learned.fit, observation, spec.arms))
        shock = jnp.maximum(self.caution, tallies.interior * tallies.shock)
        reach = _RIDGE_BIAS * self.ridge + _SHOCK_SHARE * shock
        squared_error = tallies.noise * width**2 + (reach * width**2) ** 2  # (5)
        trust = 1 / (1 + squared_error / (_FIRST_SPREAD**2 * t))  # (6)
        error, horizon = jnp.sqrt(trust * squared_error), jnp.maximum(t, spec.rounds)
        margin = jnp.maximum(error / 2, error - _NEGLIGIBLE_GAP * jnp.sqrt(tallies.noise / horizon))
        bonus = self.radius * jnp.sqrt(jnp.log1p(horizon)) * margin
        bounds = tallies.centre + trust * (mean - tallies.centre) + bonus  # (7)
        action, probs = masked_argmax(key, bounds, observation.available)
        return Decision(action, range_units(spec).to_reward(bounds), probs)

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Pooled, Info, Array]:
        spec, (fit, shapes, tallies), point = state.spec, state.learned, sample.point
        old, units, (low, high) = Residuals(*tallies), range_units(spec), spec.reward_range
        reward = units.to_target(sample.feedback)
        mean, width = (part[0] for part in self.model.predict_at(fit, point))
        # A mean beyond the range stands for the range's end, so a reward there does not contradict it.
        top, bottom = sample.feedback >= high, sample.feedback <= low
        target = jnp.where((top & (mean > reward)) | (bottom & (mean < reward)), mean, reward)

        relative = as_float(1)
        if shapes is not None:
            shape = head_of(shapes, point.arm)
            projection, form = noise_shape.project(shape, noise_shape.direction(point.x / spec.feature_norm))
            relative = form + _LEAST_SHAPE  # (1)
        weight = sample.weight / jnp.sqrt(relative)
        fit, code = self.model.update(fit, point, target, weight, jnp.int32(0), step)
        kept = (sample.weight > 0) & (code == Code.OK.value)

        share = relative / (relative + width**2)
        surprise = (target - mean) ** 2 / (relative + width**2)
        # Such a reward may be a lottery's, however well it was predicted.
        extreme = top | bottom | (sample.feedback == 0)
        shock = jnp.where(
            extreme, 1, 2 * share**2 * width / jnp.sqrt(relative + width**2) * abs(target - mean)
        )
        new = old.after(reward, surprise, share, shock / jnp.maximum(relative, 1), ~(top | bottom))
        if shapes is not None:
            # Two-valued rewards vary most at the hard cases, which a rough model must not weight down.
            adapts = kept & ~extreme & (new.variance > 0)
            rate = share * new.shape_rate() * (surprise / new.variance - 1) / relative  # (3)
            shape = noise_shape.stretch(shape, *choose(adapts, (projection, form, rate), (0, 0, 0)))
            shapes = with_head(shapes, point.arm, shape)
        info = {"weight": jnp.where(kept, weight, 0), "variance": units.scale**2 * old.variance * relative}
        return Pooled(fit, shapes, jnp.where(kept, jnp.stack(new), tallies)), info, code
