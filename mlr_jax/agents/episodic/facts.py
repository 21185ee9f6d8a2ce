"""What episodes show besides the transitions: unknown rewards, and which states are terminal."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from mlr_jax.agents.episodic.rewards import RewardTally
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.status import Code, first_fault
from mlr_jax.core.trajectories import Trajectory


class Facts(NamedTuple):
    """`rewards` is None if the spec has them. Continuous states leave all of this as it starts."""

    rewards: RewardTally | None
    terminal: Bool[Array, "states"]  # where an episode has ended early
    passed: Bool[Array, "states"]  # where one has gone on

    @classmethod
    def none(cls, spec: MDPSpec) -> "Facts":
        rewards = RewardTally.empty(spec) if spec.rewards is None and spec.box is None else None
        return cls(rewards, jnp.zeros(spec.states, bool), jnp.zeros(spec.states, bool))

    def after(self, spec: MDPSpec, episode: Trajectory) -> tuple["Facts", Array]:
        """The facts with an episode added, and a status code."""
        if spec.box is not None:
            return self, first_fault()
        left = episode.active[None] & (
            jnp.arange(spec.states, dtype=jnp.int32)[:, None] == episode.states[None]
        )
        terminal, passed = self.terminal | episode.terminal, self.passed | left.any(axis=1)
        code = first_fault(((terminal & passed).any(), Code.INCONSISTENT_ENDING))
        return Facts(self.rewards and self.rewards.add(spec, episode), terminal, passed), code

    def reward_bounds(self, spec: MDPSpec, episode: Array) -> Float[Array, "*horizon actions states"]:
        """The spec's rewards, or else upper bounds on them."""
        return spec.rewards.mT if self.rewards is None else self.rewards.upper_bounds(spec, episode)
