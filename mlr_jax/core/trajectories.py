"""The checks that an episode must pass, and the form in which agents then see it."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from mlr_jax.core.arrays import ROW_SUM_TOLERANCE
from mlr_jax.core.episodes import Episode, Policy
from mlr_jax.core.errors import InputError
from mlr_jax.core.grids import is_inside
from mlr_jax.core.numerics import as_float, epsilon, fold
from mlr_jax.core.specs import expect_integers, expect_shape
from mlr_jax.core.status import Code, first_fault

if TYPE_CHECKING:
    from mlr_jax.core.mdp_spec import MDPSpec


class Trajectory(NamedTuple):
    """An episode after screening. A refused one is all zeros, with no active step.

    Attributes:
        terminal: True at the state where the episode ended early, if it did.
        values: Those of the policy, if it has any.
    """

    states: Array  # integers, or [horizon, dim] positions in the unit cube
    actions: Int32[Array, "horizon"]
    next_states: Array
    rewards: Float[Array, "horizon"]
    active: Bool[Array, "horizon"]
    terminal: Bool[Array, "states"]
    reward_function: Float[Array, "*horizon states actions"] | None
    values: Float[Array, "horizon+1 states"] | None

    @property
    def is_refused(self) -> Array:
        return ~(self.active[0] | self.terminal.any())


def screen_episode(spec: "MDPSpec", action: Any, feedback: Any) -> tuple[Trajectory, Array]:
    if not isinstance(feedback, Episode):
        raise InputError("an episodic agent's feedback is an Episode; see Episode.from_steps")
    values, is_policy = _read_policy(spec, action)
    steps = (spec.horizon,)
    active = expect_shape("the episode's mask of steps", feedback.active, steps, "(horizon,)").astype(bool)
    visited = jnp.append(True, active)
    states, are_states = _read_states(spec, feedback.states, visited)
    table, is_table = _read_reward_function(spec, feedback.reward_function)
    ended = ~active[-1] & ~expect_shape("truncated", feedback.truncated, ()).astype(bool)
    actions = jnp.where(active, expect_integers("an action", feedback.actions, steps), 0)
    rewards = jnp.where(active, as_float(expect_shape("rewards", feedback.rewards, steps)), 0)
    slack = 1 + (4 + spec.horizon) * epsilon()
    code = first_fault(
        (~is_policy, Code.INVALID_POLICY),
        (((actions < 0) | (actions >= spec.actions)).any(), Code.INVALID_EPISODE),
        (~are_states, Code.INVALID_EPISODE),
        ((active & ~visited[:-1]).any(), Code.INVALID_EPISODE),
        (~jnp.isfinite(rewards).all(), Code.NONFINITE_FEEDBACK),
        (
            ((rewards < 0) | (rewards > spec.max_reward * slack)).any() | ~is_table,
            Code.REWARD_OUT_OF_RANGE,
        ),
        (rewards.sum() > spec.return_bound * slack, Code.RETURN_OUT_OF_RANGE),
        ((active & ~_is_possible(spec, states, actions)).any(), Code.IMPOSSIBLE_TRANSITION),
        (ended & (spec.box is not None), Code.INCONSISTENT_ENDING),
    )
    last = states[active.sum()] if spec.box is None else -1
    terminal = ended & (jnp.arange(spec.states, dtype=jnp.int32) == last)
    parts = states[:-1], actions, states[1:], rewards, active, terminal, table, values
    ok = code == Code.OK.value
    return Trajectory(*jax.tree.map(lambda part: jnp.where(ok, part, jnp.zeros_like(part)), parts)), code


def _read_states(spec: "MDPSpec", states: Any, visited: Array) -> tuple[Array, Array]:
    """The visited states, with zeros after them, and whether all are states of the problem."""
    if spec.box is None:
        states = jnp.where(visited, expect_integers("a state", states, visited.shape), 0)
        return states, ((states >= 0) & (states < spec.states)).all()
    shape = len(visited), spec.grid.dim
    positions = expect_shape("the states", spec.box.position(states), shape, "(horizon + 1, dim)")
    positions = jnp.where(visited[:, None], positions, 0)
    return positions, is_inside(positions).all()


def _read_reward_function(spec: "MDPSpec", table: Any) -> tuple[Array | None, Array]:
    if table is None:
        return None, jnp.bool_(True)
    pairs = spec.states, spec.actions
    shape = (spec.horizon, *pairs) if np.shape(table)[1:] == pairs else pairs
    table = as_float(expect_shape("the reward function", table, shape, "(states, actions)"))
    return table, ((table >= 0) & (table <= spec.max_reward * (1 + 4 * epsilon()))).all()


def _read_policy(spec: "MDPSpec", policy: Any) -> tuple[Array | None, Array]:
    """The policy's values, and whether its rows are distributions. A logged episode needs no policy."""
    if policy is None:
        return None, jnp.bool_(True)
    if not isinstance(policy, Policy):
        raise InputError("an episodic agent's action is the whole Policy that select gave, or None")
    shape = spec.horizon, spec.states, spec.actions
    table = as_float(expect_shape("the policy's table", policy.table, shape, "(horizon, states, actions)"))
    sums = fold(jnp.add, jnp.where(table < 0, jnp.nan, table), axis=2)
    valid = (abs(sums.ravel() - 1) <= ROW_SUM_TOLERANCE).all()
    if policy.values is None:
        return None, valid
    shape_of_values = spec.horizon + 1, spec.states
    values = expect_shape("the policy's values", policy.values, shape_of_values, "(horizon + 1, states)")
    return as_float(values), valid & jnp.isfinite(values).all()


def _is_possible(spec: "MDPSpec", states: Array, actions: Array) -> Array:
    if spec.features is None:
        return jnp.bool_(True)
    features, reached = spec.features_at(states[:-1], actions)
    return ((reached == states[1:, None]) & (features != 0).any(axis=-1)).any(axis=-1)
