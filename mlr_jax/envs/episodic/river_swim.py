"""RiverSwim, as in "Model-Based Reinforcement Learning with Value-Targeted Regression" (Ayoub et al.)."""

import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import flag, real, size
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.registry import register
from mlr_jax.envs.episodic.base import EpisodicEnvironment, Tables

LEFT, RIGHT = 0, 1


@register
class RiverSwim(EpisodicEnvironment):
    """A chain with a small reward at its near end, and a reward of 1 at the far end, against the current.

    Action 0 moves left for sure. Action 1 moves right, stays or slips back with chances 0.3, 0.6 and 0.1.
    In the first state it moves right with chance 0.7, and in the last it stays with chance 0.9.

    Args:
        states: The chain's length.
        horizon: Steps in an episode. The default is 4 x states.
        left_reward: The reward for action 0 in the first state.
        unit_return: Whether to divide the rewards by the horizon, so that no return is above 1.
    """

    states: int = size(5, at_least=2, at_most=2000)
    horizon: int | None = size(None)
    left_reward: float = real(0.05, at_least=0, at_most=1)
    unit_return: bool = flag(False)

    def spec(self, rounds: int) -> MDPSpec:
        horizon = self.horizon or 4 * self.states
        most = 1 / horizon if self.unit_return else 1.0
        rewards = np.zeros((self.states, 2))
        rewards[0, LEFT], rewards[-1, RIGHT] = self.left_reward, 1
        return MDPSpec(self.states, 2, horizon, rounds, max_reward=most, rewards=most * rewards)

    def draw(self, key: Array, spec: MDPSpec) -> Tables:
        back, stay, forward = (np.eye(self.states, k=step) for step in (-1, 0, 1))
        transitions = np.stack([back, 0.1 * back + 0.6 * stay + 0.3 * forward], axis=1)
        transitions[0, LEFT, 0] = 1
        transitions[0, RIGHT, :2] = 0.3, 0.7
        transitions[-1, RIGHT, -1] = 0.9
        return Tables(transitions, spec.rewards)
