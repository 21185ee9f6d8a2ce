"""The spec of an episodic problem."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mlr_jax.core.arrays import ROW_SUM_TOLERANCE, array_field, first_entry, require_shape
from mlr_jax.core.config import real, size, static
from mlr_jax.core.errors import InputError
from mlr_jax.core.grids import Box, Grid
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.numerics import as_float, is_traced
from mlr_jax.core.specs import Spec
from mlr_jax.core.trajectories import Trajectory, screen_episode

REWARDS_LAYOUT = "[states, actions] or [horizon, states, actions]"
FEATURES_LAYOUT = "[states, actions, next states, dim]"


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
        return screen_episode(self, action, feedback)
