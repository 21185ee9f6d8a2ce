"""Adversaries. A problem's reward is a sum of goals, and an adversary scales each goal in each episode."""

import abc
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from mlr_jax.core.config import Config, real, size
from mlr_jax.core.numerics import as_float, float_dtype
from mlr_jax.core.registry import register


class Adversary(Config, abc.ABC):
    """A subclass implements `scales`, and the other two methods if it watches the agent."""

    @abc.abstractmethod
    def scales(self, memory: Any, episode: Array, goals: int) -> Float[Array, "goals"]:
        """Each goal's factor, from 0 to 1, in an episode counted from 0."""

    def start(self, goals: int) -> Any:
        """Its memory before the first episode: a pytree of arrays."""
        return None

    def watch(self, memory: Any, scales: Array, gains: Float[Array, "goals"]) -> Any:
        """Its memory after an episode, whose trajectory would have gained this much from each whole goal."""
        return memory


@register
class Switching(Adversary):
    """Turns the last goal off for `every` episodes, then on for as many, and so on. With 0 it stays on."""

    every: int = size(50, at_least=0)

    def scales(self, memory: None, episode: Array, goals: int) -> Array:
        is_on = True if self.every == 0 else (episode // self.every) % 2 == 1
        return jnp.ones(goals, float_dtype()).at[-1].set(as_float(is_on))


@register
class Drifting(Adversary):
    """Fades the goals in and out in turn, along cosines with a `period` in episodes."""

    period: int = size(400, at_least=2)

    def scales(self, memory: None, episode: Array, goals: int) -> Array:
        phases = (
            as_float(episode % self.period) / self.period + jnp.arange(goals, dtype=float_dtype()) / goals
        )
        return (1 + jnp.cos(2 * math.pi * phases)) / 2


class Habits(NamedTuple):
    last: Int32[Array, ""]  # the goal that was paid last
    gains: Float[Array, "goals goals"]  # the usual gain from each goal, after each was paid


@register
class Reacting(Adversary):
    """Pays only the goal that the agent has lately neglected most, in the wake of the goal paid last.

    It sees only past trajectories. It outwits an agent that chases the last reward, or one that stays put.

    Args:
        rate: How far each episode moves its running averages.
    """

    rate: float = real(0.5, above=0, at_most=1)

    def start(self, goals: int) -> Habits:
        return Habits(jnp.int32(0), jnp.zeros((goals, goals), float_dtype()))

    def scales(self, memory: Habits, episode: Array, goals: int) -> Array:
        return jax.nn.one_hot(memory.gains[memory.last].argmin(), goals, dtype=float_dtype())

    def watch(self, memory: Habits, scales: Array, gains: Array) -> Habits:
        averages = memory.gains.at[memory.last].add(self.rate * (gains - memory.gains[memory.last]))
        return Habits(scales.argmax().astype(jnp.int32), averages)
