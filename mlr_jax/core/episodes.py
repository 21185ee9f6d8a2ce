"""Episodic problems. An episode is one round: the action is a policy, and the feedback an `Episode`."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int32

from mlr_jax.core.config import real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float, epsilon
from mlr_jax.core.specs import Spec, expect_integers, expect_shape
from mlr_jax.core.status import Code, first_fault


class Policy(struct.PyTreeNode):
    """A policy on finitely many states, with the values that it was planned with, if any."""

    table: Float[Array, "horizon states actions"]
    values: Float[Array, "horizon+1 states"] | None = None

    def probs(self, stage: Any, state: Any) -> Float[Array, "actions"]:
        """The chance of each action in a state, at a stage counted from 0."""
        return self.table[stage, state]


class Episode(struct.PyTreeNode):
    """A trajectory. `active` is False after termination, and the other entries there are ignored.

    `reward_function` is given where an episode's rewards are revealed only when it ends.
    """

    states: Int32[Array, "horizon+1"]
    actions: Int32[Array, "horizon"]
    rewards: Float[Array, "horizon"]
    active: Bool[Array, "horizon"]
    reward_function: Float[Array, "horizon states actions"] | None = None


class MDPSpec(Spec):
    """An episodic problem, whose observation before each episode is None.

    Args:
        states: Number of states.
        actions: Number of actions.
        horizon: Steps in an episode.
        rounds: Number of episodes.
        max_return: A bound on an episode's total reward. Rewards are not negative.
    """

    states: int = size()
    actions: int = size()
    horizon: int = size()
    rounds: int = size(10_000)
    max_return: float = real(1.0, above=0)

    @property
    def kind(self) -> str:
        return "episode"

    def prepare(self, observation: Any) -> None:
        if observation is not None:
            raise InputError(f"an episodic agent's observation is None, got {type(observation).__name__}")

    def screen(self, observation: None, action: Any, feedback: Any) -> tuple[Episode, Array]:
        if not isinstance(feedback, Episode):
            raise InputError(f"an episodic agent's feedback is an Episode, got {type(feedback).__name__}")
        steps = (self.horizon,)
        active = expect_shape("active", feedback.active, steps).astype(bool)
        visited = jnp.append(True, active)
        states = jnp.where(visited, expect_integers("a state", feedback.states, visited.shape), 0)
        actions = jnp.where(active, expect_integers("an action", feedback.actions, steps), 0)
        rewards = jnp.where(active, as_float(expect_shape("rewards", feedback.rewards, steps)), 0)
        most = self.max_return * (1 + self.horizon * epsilon())
        code = first_fault(
            (((actions < 0) | (actions >= self.actions)).any(), Code.INVALID_ACTION),
            (~jnp.isfinite(rewards).all(), Code.NONFINITE_FEEDBACK),
            (((states < 0) | (states >= self.states)).any(), Code.FEEDBACK_OUT_OF_RANGE),
            ((rewards < 0).any() | (rewards.sum() > most), Code.FEEDBACK_OUT_OF_RANGE),
        )
        episode = Episode(states, actions, rewards, active, feedback.reward_function)
        ok = code == Code.OK.value
        return jax.tree.map(lambda part: jnp.where(ok, part, jnp.zeros_like(part)), episode), code
