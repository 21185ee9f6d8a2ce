"""An MDP from a user's own arrays."""

import functools
from typing import Any

import numpy as np
from jaxtyping import Array

from mlr_jax.core.arrays import ROW_SUM_TOLERANCE, array_field, require_distributions, require_shape
from mlr_jax.core.config import MISSING, as_count, flag, real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.mdp_spec import FEATURES_LAYOUT, REWARDS_LAYOUT, MDPSpec, require_states, usual_weight_norm
from mlr_jax.core.numerics import is_traced
from mlr_jax.core.registry import register
from mlr_jax.envs.episodic.base import EpisodicEnvironment, Tables

_LAYOUT = "[states, actions, next states]"


@register
class FiniteMDP(EpisodicEnvironment):
    """An MDP given by its tables, the same for every seed. A terminal state leads to itself and pays 0.

    Args:
        transitions: P[s, a, s'], for all stages.
        rewards: r[s, a] or r[h, s, a]. None may be negative.
        horizon: Steps in an episode.
        start: The first state, or each state's chance of being it.
        features: phi[s, a, s'], if the agent is to know that P = phi . theta for some theta.
        successors: For a sparse MDP, the state that each P[s, a, k] and phi[s, a, k] leads to.
        max_reward: The bound on a reward that the agent is told. The default is the largest.
        max_return: The bound on a return that the agent is told. The default is horizon x max_reward.
        known_rewards: Whether the agent is told the rewards.
    """

    transitions: Any = array_field(MISSING, _LAYOUT, 3)
    rewards: Any = array_field(MISSING, REWARDS_LAYOUT, 2, 3)
    horizon: int = size()
    start: Any = array_field(0, "[] or [states]", 0, 1)
    features: Any = array_field(None, FEATURES_LAYOUT, 4)
    successors: Any = array_field(None, "[states, actions, successors]", 3, whole=True)
    max_reward: float | None = real(None, above=0)
    max_return: float | None = real(None, above=0)
    known_rewards: bool = flag(True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_traced(self):
            return
        states, actions, _ = self.transitions.shape
        shape = (states, actions, states) if self.successors is None else self.successors.shape
        if self.successors is None and actions == self.transitions.shape[2] != states:
            raise InputError(
                f"transitions must be {_LAYOUT}; for [actions, states, states], use swapaxes(0, 1)"
            )
        require_shape("transitions", self.transitions, _LAYOUT, shape)
        require_distributions("transitions", self.transitions)
        if self.successors is not None:
            require_states(self.successors, states)
        if np.ndim(self.start) == 0:
            as_count(self.start, 0, states - 1, "start")
        else:
            require_shape("start", self.start, "[states]", (states,))
            require_distributions("start", self.start)
        self.spec(1)
        if self.rewards.ndim == 3 and not self.known_rewards:
            raise InputError("agents learn one reward for all stages, so known_rewards=False needs r[s, a]")
        if self.max_return is not None and (most := self._largest_return()) > self.max_return * (1 + 1e-7):
            raise InputError(f"max_return is {self.max_return:g}, but an episode can collect {most:g}")

    def spec(self, rounds: int) -> MDPSpec:
        told = self._told(rounds)
        if self.features is not None:
            told = told.replace(weight_norm=self._weight_norm)
        return told if self.known_rewards else told.replace(rewards=None)

    def draw(self, key: Array, spec: MDPSpec) -> Tables:
        return Tables(self.transitions, self.rewards, self.start, self.successors)

    def _told(self, rounds: int) -> MDPSpec:
        return MDPSpec(
            self.transitions.shape[0],
            self.transitions.shape[1],
            self.horizon,
            rounds,
            max_return=self.max_return,
            max_reward=self.max_reward or (float(self.rewards.max()) if self.rewards.max() > 0 else 1.0),
            rewards=self.rewards,
            features=self.features,
            successors=None if self.features is None else self.successors,
            weight_norm=None if self.features is None else 1.0,  # until the shapes are checked
        )

    @functools.cached_property
    def _weight_norm(self) -> float:
        """The usual bound, or the length of the shortest theta that gives the transitions if that is more."""
        rows = self.features.reshape(-1, self.features.shape[-1])
        used = rows.any(axis=1)
        theta = np.linalg.lstsq(rows[used].astype(float), self.transitions.ravel()[used])[0]
        error = abs(rows @ theta - self.transitions.ravel()).max()
        if error > ROW_SUM_TOLERANCE:
            raise InputError(f"no theta gives transitions = features . theta; the best is off by {error:.2g}")
        return max(float(usual_weight_norm(self.features)), float(np.linalg.norm(theta)))

    def _largest_return(self) -> float:
        best = np.zeros(len(self.transitions))
        for rewards in np.broadcast_to(self.rewards, (self.horizon, *self.rewards.shape[-2:]))[::-1]:
            later = best if self.successors is None else best[self.successors]
            best = (rewards + np.where(self.transitions > 0, later, 0).max(axis=2)).max(axis=1)
        return float(best[self.start > 0].max() if np.ndim(self.start) else best[self.start])
