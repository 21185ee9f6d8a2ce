"""Weighted OFUL (Zhou, Gu and Szepesvari, 2021), and the weights of WeightedOFUL+ (Zhou and Gu, 2022)."""

import abc
import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.contextual.bounded import BoundedAgent, range_units, unshifted_units
from mlr_jax.agents.contextual.single_regression import OneRegression
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import part, real
from mlr_jax.core.errors import InputError
from mlr_jax.core.model import Model
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Decision, Observation, Sample
from mlr_jax.core.registry import register, register_as
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.models.linear import Linear


class KnownVarianceUCB(OneRegression, BoundedAgent):
    """One regression of rewards rescaled to a range of 1, where a sample's weight is 1 over its noise."""

    model: Model = part(Model, Linear(intercept=False))
    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    units = staticmethod(unshifted_units)
    told_variances = True
    scores_are_bounds = True

    @abc.abstractmethod
    def radius(self, spec: BanditSpec, t: Array) -> Array:
        """beta in round t, counted from 1."""

    @abc.abstractmethod
    def least_noise(self, spec: BanditSpec, width: Array) -> Any:
        """The least standard deviation that a sample of this width is given."""

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        mean, width = self.model.predict(state.learned, observation, state.spec.arms)
        bounds = (mean + self.radius(state.spec, as_float(state.status.updates + 1)) * width)[:, 0]
        action, probs = masked_argmax(key, bounds, observation.available)
        return Decision(action, self.units(state.spec).to_reward(bounds), probs)

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Any, Info, Array]:
        if sample.variance is None:
            raise InputError(
                "WeightedOFUL must be told the true variances, which a table does not know; in your own loop "
                "pass Arms(features, variances=...), or use AdaptiveUCB, which learns them"
            )
        units = self.units(state.spec)
        width = self.model.predict_at(state.learned, sample.point).width
        noise = jnp.maximum(jnp.sqrt(sample.variance) / units.scale, self.least_noise(state.spec, width[0]))
        weight = sample.weight / noise
        fit, _, code = super().learn(key, state, sample.replace(weight=weight), step)
        return fit, {"weight": weight}, code


@register
class WeightedOFUL(KnownVarianceUCB):
    """UCB on a weighted regression that is TOLD THE TRUE VARIANCE of each reward, which no other agent is.

    A sample's weight is 1 / max(sigma, alpha, gamma sqrt(D)), for its standard deviation sigma and its width
    D. Sweeps pass the environment's variances; in your own loop, give them in `Arms` or `Context`.

    Args:
        model: The class of mean rewards.
        bonus: beta, the multiplier of the width.
        ridge: lambda, for rewards rescaled to a range of 1.
        alpha: The least standard deviation that a sample is given.
        gamma: How far a sample's width lowers its weight.
    """

    model: Model = part(Model, Linear())
    bonus: float = real(2.5, at_least=0)
    ridge: float = real(50.0, above=0)
    alpha: float = real(0.002, above=0)
    gamma: float = real(0.03, at_least=0)
    units = staticmethod(range_units)

    @classmethod
    def paper(cls, **arguments: Any) -> "PaperWeightedOFUL":
        """The algorithm with its theorem's constants. See `PaperWeightedOFUL` for the arguments."""
        return PaperWeightedOFUL(**arguments)

    def radius(self, spec: BanditSpec, t: Array) -> Array:
        return as_float(self.bonus)

    def least_noise(self, spec: BanditSpec, width: Array) -> Array:
        return jnp.maximum(self.alpha, self.gamma * jnp.sqrt(width))


@register_as("WeightedOFUL.paper")
class PaperWeightedOFUL(KnownVarianceUCB):
    """Weighted OFUL with the constants of its 2021 theorem. It is TOLD THE TRUE VARIANCE of each reward.

    Args:
        model: The class of mean rewards. The radius takes the spec's dim as its dimension.
        bonus: A multiplier on the radius's statistical terms. The prior's share stays whole.
        ridge: lambda, for rewards over their range and a theta of length at most 1.
        delta: The failure probability.
    """

    delta: float = real(0.05, above=0, below=1)

    def radius(self, spec: BanditSpec, t: Array) -> Array:
        g = math.log(4) + 2 * jnp.log(t) - jnp.log(self.delta)
        statistical = 8 * jnp.sqrt(spec.dim * g * jnp.log1p(t / self.ridge)) + 4 * g * math.sqrt(spec.dim)
        return self.bonus * statistical + jnp.sqrt(self.ridge)

    def least_noise(self, spec: BanditSpec, width: Array) -> float:
        return spec.dim**-0.5
