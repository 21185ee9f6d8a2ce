"""WideTree, from "Model-Based Reinforcement Learning with Value-Targeted Regression" (Ayoub et al.)."""

import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import size
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.registry import register
from mlr_jax.envs.episodic.base import EpisodicEnvironment, Tables


@register
class WideTree(EpisodicEnvironment):
    """Two steps, where only the first action matters, and the chances of the many leaves do not.

    From the root, action 0 leads to state 1 and action 1 to state 2, where every action pays 1. Each action
    of those two states leads to a group of absorbing leaves of its own.

    Args:
        leaves: Leaves in each of the four groups. There are 3 + 4 x leaves states.
    """

    leaves: int = size(2, at_most=500)

    def spec(self, rounds: int) -> MDPSpec:
        rewards = np.zeros((3 + 4 * self.leaves, 2))
        rewards[2] = 1
        return MDPSpec(len(rewards), 2, 2, rounds, max_return=1.0, rewards=rewards)

    def draw(self, key: Array, spec: MDPSpec) -> Tables:
        transitions = np.stack([np.eye(spec.states)] * 2, axis=1)
        transitions[:3] = 0
        transitions[0, [0, 1], [1, 2]] = 1
        transitions[1:3, :, 3:] = np.repeat(np.eye(4), self.leaves, axis=1).reshape(2, 2, -1) / self.leaves
        return Tables(transitions, spec.rewards)
