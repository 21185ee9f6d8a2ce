"""The spec of an episodic problem, and the checks that its episodes must pass."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from mlr_jax.core.arrays import ROW_SUM_TOLERANCE, array_field, first_entry, require_shape
from mlr_jax.core.config import real, size, static
from mlr_jax.core.episodes import Episode, Policy
from mlr_jax.core.errors import InputError
from mlr_jax.core.grids import Box, Grid, is_inside
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.numerics import as_float, epsilon, fold, is_traced
from mlr_jax.core.specs import Spec, expect_integers, expect_shape
from mlr_jax.core.status import Code, first_fault

REWARDS_LAYOUT = "[states, actions] or [horizon, states, actions]"
FEATURES_LAYOUT = "[states, actions, next states, dim]"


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


def require_states(successors: np.ndarray, states: int) -> None:
    unknown = (successors < 0) | (successors >= states)
    if unknown.any():
        raise InputError(f"successors must be from 0 to {states - 1}, but {first_entry(successors, unknown)}")


def _are_kernels(features: np.ndarray) -> bool:
    """Whether every feature, at every state and action, is a distribution over the next states or is 0."""
    sums = features.sum(axis=2)
    return bool(features.min() >= 0 and (np.minimum(sums, abs(sums - 1)) <= ROW_SUM_TOLERANCE).all())


def usual_weight_norm(features: Any) -> Any:
    """1 for features that are kernels to be averaged, and sqrt(states x actions) for one-hot ones."""
    return math.sqrt(features.shape[-1]) / (features.sum(axis=2) ** 2).sum(axis=-1).min() ** 0.5


class MDPSpec(Spec):
    """An episodic problem. The observation before an episode is None.

    Args:
        states: Number of states, or a `Box` of continuous ones. That becomes `box`, and this its node count.
        actions: Number of actions.
        horizon: The most steps in an episode.
        rounds: Number of episodes.
        max_return: A bound on an episode's total reward. By default it is horizon x max_reward.
        max_reward: A bound on one step's reward. No reward is negative.
        rewards: The mean rewards, of shape [states, actions] or [horizon, states, actions]. If they are not
            given, agents learn a mean for each state and action.
        features: phi[s, a, s'] of a linear mixture, where P(s' | s, a) = phi[s, a, s'] . theta.
        successors: For sparse features, the state that each phi[s, a, k] leads to. A state may repeat.
        weight_norm: B, a bound on the length of theta. It is needed unless the features are one-hot, or
            are kernels to be averaged.
    """

    states: Any = size()
    actions: int = size()
    horizon: int = size()
    rounds: int = size(10_000)
    max_return: Any = real(None, above=0)
    max_reward: float = real(1.0, above=0)
    rewards: Any = array_field(None, REWARDS_LAYOUT, 2, 3)
    features: Any = array_field(None, FEATURES_LAYOUT, 4)
    successors: Any = array_field(None, "[states, actions, successors]", 3, whole=True)
    weight_norm: Any = real(None, above=0)
    box: Box | None = static(None)

    def __post_init__(self) -> None:
        if isinstance(self.states, Box):
            object.__setattr__(self, "box", self.states)
        if self.box is not None:
            object.__setattr__(self, "states", self.box.grid.size)
            if self.features is not None:
                raise InputError("features describe finitely many states, and not a Box")
        super().__post_init__()
        # Several tables of this size are alive at once.
        needed = 8 * 4 * self.horizon * self.pairs
        refuse_above(MAX_STATE_BYTES, needed, "one seed's plan", "use fewer states, actions or stages")
        if not is_traced(self):
            self._check_rewards()
            self._check_features()

    def _check_rewards(self) -> None:
        if self.rewards is None:
            return
        pairs = self.states, self.actions
        require_shape("rewards", self.rewards, REWARDS_LAYOUT, pairs, (self.horizon, *pairs))
        name, most = min(
            ("max_reward", self.max_reward), ("max_return", self.return_bound), key=lambda b: b[1]
        )
        outside = (self.rewards < 0) | (self.rewards > most * (1 + 1e-6))
        if outside.any():
            raise InputError(
                f"rewards must lie between 0 and {name}={most:g}, but {first_entry(self.rewards, outside)}; "
                "raise the bound, or shift them all, those of terminal states too"
            )

    def _check_features(self) -> None:
        if self.features is None:
            if self.successors is not None or self.weight_norm is not None:
                raise InputError("successors and weight_norm describe features, but none are given")
            return
        targets = self.states if self.successors is None else self.successors.shape[-1]
        shape = self.states, self.actions, targets
        require_shape("features", self.features, FEATURES_LAYOUT, (*shape, self.features.shape[-1]))
        if self.successors is not None:
            require_shape("successors", self.successors, "[states, actions, successors]", shape)
            require_states(self.successors, self.states)
        empty = ~self.features.sum(axis=2).any(axis=-1)
        if empty.any():
            state, action = np.argwhere(empty)[0]
            raise InputError(
                f"the features of state {state} and action {action} sum to 0 over the next states, so no "
                "theta makes that row sum to 1; let a terminal state lead to itself"
            )
        if self.weight_norm is None and not _are_kernels(self.features):
            raise InputError(
                "these features are neither kernels nor one-hot, so give weight_norm, a bound on the "
                "length of theta"
            )

    @property
    def kind(self) -> str:
        return "episode"

    @property
    def pairs(self) -> int:
        return self.states * self.actions

    @property
    def return_bound(self) -> Any:
        return self.horizon * self.max_reward if self.max_return is None else self.max_return

    @property
    def weight_bound(self) -> Any:
        return usual_weight_norm(self.features) if self.weight_norm is None else self.weight_norm

    @property
    def grid(self) -> Grid:
        """The nodes. Finitely many states lie along a line, in their order."""
        return Grid(self.states, 1) if self.box is None else self.box.grid

    def position(self, states: Array) -> Float[Array, "steps dim"]:
        """Where a `Trajectory`'s states lie on that grid."""
        return states if self.box is not None else as_float(states)[:, None] / max(1, self.states - 1)

    def features_at(self, states: Array, actions: Array) -> tuple[Array, Array]:
        """phi[s, a] for each given pair, and the states that its rows lead to."""
        every_state = jnp.broadcast_to(jnp.arange(self.states, dtype=jnp.int32), (len(states), self.states))
        reached = every_state if self.successors is None else self.successors[states, actions]
        return self.features[states, actions], reached

    def prepare(self, observation: Any) -> None:
        if observation is not None:
            raise InputError("an episodic agent takes no observation; its policy serves every state")

    def screen(self, observation: None, action: Any, feedback: Any) -> tuple[Trajectory, Array]:
        if not isinstance(feedback, Episode):
            raise InputError("an episodic agent's feedback is an Episode; see Episode.from_steps")
        values, is_policy = self._read_policy(action)
        steps = (self.horizon,)
        active = expect_shape("the episode's mask of steps", feedback.active, steps, "(horizon,)").astype(
            bool
        )
        visited = jnp.append(True, active)
        states, are_states = self._read_states(feedback.states, visited)
        table, is_table = self._read_reward_function(feedback.reward_function)
        ended = ~active[-1] & ~expect_shape("truncated", feedback.truncated, ()).astype(bool)
        actions = jnp.where(active, expect_integers("an action", feedback.actions, steps), 0)
        rewards = jnp.where(active, as_float(expect_shape("rewards", feedback.rewards, steps)), 0)
        slack = 1 + (4 + self.horizon) * epsilon()
        code = first_fault(
            (~is_policy, Code.INVALID_POLICY),
            (((actions < 0) | (actions >= self.actions)).any(), Code.INVALID_EPISODE),
            (~are_states, Code.INVALID_EPISODE),
            ((active & ~visited[:-1]).any(), Code.INVALID_EPISODE),
            (~jnp.isfinite(rewards).all(), Code.NONFINITE_FEEDBACK),
            (
                ((rewards < 0) | (rewards > self.max_reward * slack)).any() | ~is_table,
                Code.REWARD_OUT_OF_RANGE,
            ),
            (rewards.sum() > self.return_bound * slack, Code.RETURN_OUT_OF_RANGE),
            ((active & ~self._is_possible(states, actions)).any(), Code.IMPOSSIBLE_TRANSITION),
            (ended & (self.box is not None), Code.INCONSISTENT_ENDING),
        )
        last = states[active.sum()] if self.box is None else -1
        terminal = ended & (jnp.arange(self.states, dtype=jnp.int32) == last)
        parts = states[:-1], actions, states[1:], rewards, active, terminal, table, values
        ok = code == Code.OK.value
        return Trajectory(*jax.tree.map(lambda part: jnp.where(ok, part, jnp.zeros_like(part)), parts)), code

    def _read_states(self, states: Any, visited: Array) -> tuple[Array, Array]:
        """The visited states, with zeros after them, and whether all are states of the problem."""
        if self.box is None:
            states = jnp.where(visited, expect_integers("a state", states, visited.shape), 0)
            return states, ((states >= 0) & (states < self.states)).all()
        shape = len(visited), self.grid.dim
        positions = expect_shape("the states", self.box.position(states), shape, "(horizon + 1, dim)")
        positions = jnp.where(visited[:, None], positions, 0)
        return positions, is_inside(positions).all()

    def _read_reward_function(self, table: Any) -> tuple[Array | None, Array]:
        if table is None:
            return None, jnp.bool_(True)
        shape = (self.horizon,) * (np.shape(table)[1:] == (self.states, self.actions)) + (
            self.states,
            self.actions,
        )
        table = as_float(expect_shape("the reward function", table, shape, REWARDS_LAYOUT))
        return table, ((table >= 0) & (table <= self.max_reward * (1 + 4 * epsilon()))).all()

    def _read_policy(self, policy: Any) -> tuple[Array | None, Array]:
        """The policy's values, and whether its rows are distributions. A logged episode needs no policy."""
        if policy is None:
            return None, jnp.bool_(True)
        if not isinstance(policy, Policy):
            raise InputError("an episodic agent's action is the whole Policy that select gave, or None")
        shape = self.horizon, self.states, self.actions
        table = as_float(
            expect_shape("the policy's table", policy.table, shape, "(horizon, states, actions)")
        )
        sums = fold(jnp.add, jnp.where(table < 0, jnp.nan, table), axis=2)
        valid = (abs(sums.ravel() - 1) <= ROW_SUM_TOLERANCE).all()
        if policy.values is None:
            return None, valid
        shape_of_values = self.horizon + 1, self.states
        values = expect_shape("the policy's values", policy.values, shape_of_values, "(horizon + 1, states)")
        return as_float(values), valid & jnp.isfinite(values).all()

    def _is_possible(self, states: Array, actions: Array) -> Array:
        if self.features is None:
            return jnp.bool_(True)
        features, reached = self.features_at(states[:-1], actions)
        return ((reached == states[1:, None]) & (features != 0).any(axis=-1)).any(axis=-1)
