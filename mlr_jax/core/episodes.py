"""An episode is one round: the action is a `Policy`, and the feedback an `Episode`."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from mlr_jax.core.config import as_count
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import is_traced


class Policy(struct.PyTreeNode):
    """A policy on finitely many states, with the values that it was planned with, if any."""

    table: Float[Array, "horizon states actions"]
    values: Float[Array, "horizon+1 states"] | None = None

    def probs(self, stage: Any, state: Any) -> Float[Array, "actions"]:
        """The chance of each action in a state, at a stage counted from 0.

        Outside jit this is a NumPy array, which a simulator's loop reads far faster.
        """
        if jnp.ndim(self.table) != 3:
            raise InputError("this is a stack of policies; index its table, whose last axes are (h, s, a)")
        if is_traced((self.table, stage, state)):
            return jnp.asarray(self.table)[stage, state]
        table: Any = np.asarray(self.table)
        for name, index, count in zip(("stage", "state"), (stage, state), table.shape, strict=False):
            if np.asarray(index).dtype.kind not in "iu" or np.any((index < 0) | (index >= count)):
                raise InputError(f"the {name} must be an integer from 0 to {count - 1}, got {index}")
        return table[stage, state]


class Episode(struct.PyTreeNode):
    """A trajectory, padded to the horizon.

    Attributes:
        states: The first state, and the state after each step.
        actions: The action of each step.
        rewards: The reward of each step.
        active: False for the steps after the episode's end, whose other entries are ignored.
        reward_function: Given where an episode's rewards are revealed only when it ends.
        truncated: Whether an early end was imposed from outside. If not, the last state is terminal.
    """

    states: Int[ArrayLike, "horizon+1"]
    actions: Int[ArrayLike, "horizon"]
    rewards: Float[ArrayLike, "horizon"]
    active: Bool[ArrayLike, "horizon"]
    reward_function: Float[ArrayLike, "horizon states actions"] | None = None
    truncated: Bool[ArrayLike, ""] = False

    @classmethod
    def from_steps(
        cls, states: Any, actions: Any, rewards: Any, horizon: int, truncated: bool = False
    ) -> "Episode":
        """Pad the lists that a simulator's loop has collected. `states` includes the last state."""
        steps = as_count(len(actions), 1, horizon, "the episode's length")
        if (len(states), len(rewards)) != (steps + 1, steps):
            raise InputError(
                f"{steps} actions need {steps + 1} states and {steps} rewards, "
                f"got {len(states)} and {len(rewards)}"
            )

        def pad(column: Any) -> np.ndarray:
            return np.concatenate(
                [column, np.zeros_like(column, shape=(horizon - steps, *np.shape(column)[1:]))]
            )

        active = np.arange(horizon) < steps
        return cls(
            pad(states), pad(actions), pad(np.asarray(rewards, float)), active, truncated=bool(truncated)
        )
