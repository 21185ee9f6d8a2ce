"""SquareCB, of Foster and Rakhlin (ICML 2020)."""

import abc
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.contextual.bounded import BoundedAgent, range_units
from mlr_jax.agents.contextual.single_regression import OneRegression
from mlr_jax.core.agent import AgentState
from mlr_jax.core.config import part, real
from mlr_jax.core.model import Model
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Decision, Observation
from mlr_jax.core.registry import register, register_as
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels.argmax import draw_arm, inverse_gap_weights
from mlr_jax.models.linear import Linear


class InverseGapWeighting(OneRegression, BoundedAgent):
    model: Model = part(Model, Linear())
    ridge: float = real(0.1, above=0)
    units = staticmethod(range_units)

    @abc.abstractmethod
    def greed(self, spec: BanditSpec, t: Array) -> Array:
        """gamma in round t, counted from 1."""

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        means = jnp.clip(
            self.model.predict(state.learned, observation, state.spec.arms).mean[:, 0], -0.5, 0.5
        )
        gamma = self.greed(state.spec, as_float(state.status.updates + 1))
        probs = inverse_gap_weights(means, gamma, observation.available)
        return Decision(draw_arm(key, probs), self.units(state.spec).to_reward(means), probs)


@register
class SquareCB(InverseGapWeighting):
    """Play each of K arms with chance 1 / (K + gamma_t gap), and the best predicted arm with what is left.

    The gap is in units of the reward range, and gamma_t = `gamma` t^`power`. The scores are the predicted
    means. It uses no widths.

    Args:
        model: The class of mean rewards.
        ridge: The regression's ridge.
        gamma: A larger one explores less.
        power: How fast that grows.
    """

    gamma: float = real(500.0, at_least=0)
    power: float = real(0.5, at_least=0, at_most=2)

    @classmethod
    def paper(cls, **arguments: Any) -> "PaperSquareCB":
        """The algorithm with its theorem's gamma. See `PaperSquareCB` for the arguments."""
        return PaperSquareCB(**arguments)

    def greed(self, spec: BanditSpec, t: Array) -> Array:
        return self.gamma * t**self.power


@register_as("SquareCB.paper")
class PaperSquareCB(InverseGapWeighting):
    """SquareCB with gamma = sqrt(arms rounds / (Reg + log(2 / delta))).

    The regression's regret, Reg, is taken as the model's log covering number.

    Args:
        model: The class of mean rewards.
        ridge: The regression's ridge.
        delta: The failure probability.
    """

    ridge: float = real(1.0, above=0)
    delta: float = real(0.05, above=0, below=1)

    def greed(self, spec: BanditSpec, t: Array) -> Array:
        regret = self.model.complexity(spec).log_cover
        return jnp.sqrt(float(spec.arms * spec.rounds) / (regret + jnp.log(2 / self.delta)))
