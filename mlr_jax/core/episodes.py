"""An episode is one round: the action is a `Policy`, and the feedback an `Episode`."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from mlr_jax.core.config import as_count
from mlr_jax.core.errors import InputError
from mlr_jax.core.grids import Box, is_inside
from mlr_jax.core.numerics import einsum, is_traced


class Policy(struct.PyTreeNode):
    """A policy, with the values that it was planned with, if any.

    For continuous states the table is over the nodes of `box`, and is interpolated between them.
    """

    table: Float[Array, "horizon states actions"]
    values: Float[Array, "horizon+1 states"] | None = None
    box: Box | None = struct.field(default=None, pytree_node=False)

    def probs(self, stage: Any, state: Any) -> Float[Array, "actions"]:
        """The chance of each action in a state, at a stage counted from 0.

        Outside jit this is a NumPy array, which a simulator's loop reads far faster.
        """
        if jnp.ndim(self.table) != 3:
            raise InputError("this is a stack of policies; index its table, whose last axes are (h, s, a)")
        xp: Any = jnp if is_traced((self.table, stage, state)) else np
        table = xp.asarray(self.table)
        rows = table[_checked_index("stage", stage, len(table), xp)]
        if self.box is None:
            return table[stage, _checked_index("state", state, table.shape[1], xp)]
        position = self.box.position(state, xp)
        if xp is jnp:
            return einsum("...n,na->...a", self.box.grid.shares(position), rows)
        if not is_inside(position).all():
            raise InputError(
                f"the state must be in the box from {self.box.low} to {self.box.high}, got {state}"
            )
        probs = self.box.grid.shares(position, np) @ rows
        return probs / probs.sum(axis=-1, keepdims=True)


def _checked_index(name: str, index: Any, count: int, xp: Any) -> Any:
    if xp is np and (np.asarray(index).dtype.kind not in "iu" or np.any((index < 0) | (index >= count))):
        raise InputError(f"the {name} must be an integer from 0 to {count - 1}, got {index}")
    return index


class Episode(struct.PyTreeNode):
    """A trajectory, padded to the horizon.

    Attributes:
        states: The first state, and the state after each step. Continuous ones have an axis of coordinates.
        actions: The action of each step.
        rewards: The reward of each step.
        active: False for the steps after the episode's end, whose other entries are ignored.
        reward_function: The rewards of all states, or nodes, where they are revealed only at the end.
        truncated: Whether an early end was imposed from outside. If not, the last state is terminal.
    """

    states: Any
    actions: Int[ArrayLike, "horizon"]
    rewards: Float[ArrayLike, "horizon"]
    active: Bool[ArrayLike, "horizon"]
    reward_function: Float[ArrayLike, "*horizon states actions"] | None = None
    truncated: Bool[ArrayLike, ""] = False

    @classmethod
    def from_steps(
        cls,
        states: Any,
        actions: Any,
        rewards: Any,
        horizon: int,
        truncated: bool = False,
        reward_function: Any = None,
    ) -> "Episode":
        """Pad the lists that a simulator's loop has collected. `states` includes the last state."""
        if callable(reward_function):
            raise InputError("reward_function must be a table [states, actions]; in a Box, at its points")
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
            pad(states),
            pad(actions),
            pad(np.asarray(rewards, float)),
            active,
            reward_function,
            bool(truncated),
        )
