"""A finite MDP whose rewards an adversary changes."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.arrays import array_field, first_entry, require_shape
from mlr_jax.core.config import part
from mlr_jax.core.episodes import Policy
from mlr_jax.core.errors import InputError
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float
from mlr_jax.core.registry import register
from mlr_jax.envs.episodic.adversaries import Adversary, Switching
from mlr_jax.envs.episodic.base import EpisodicEnvironment, roll_out
from mlr_jax.envs.episodic.hindsight import AdversarialEnvironment, World
from mlr_jax.envs.episodic.river_swim import RiverSwim

_LAYOUT = "[goals, states, actions]"


@register
class AdversarialMDP(AdversarialEnvironment):
    """A finite MDP's transitions, with rewards that an adversary scales and reveals after each episode.

    Args:
        mdp: The finite MDP.
        adversary: `Switching`, `Drifting`, `Reacting` or your own.
        goals: Tables r[s, a] that the adversary scales. By default there are two: the MDP's rewards that
            are at most half its largest, and the others.
    """

    mdp: EpisodicEnvironment = part(EpisodicEnvironment, RiverSwim())
    adversary: Adversary = part(Adversary, Switching())
    goals: Any = array_field(None, _LAYOUT, 3)
    # The MDP's own spec cannot be built under jit, so it travels as a field.
    inner: Any = dataclasses.field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "inner", self.mdp.spec(1))
        self.spec(1)

    def opponent(self) -> Adversary:
        return self.adversary

    def spec(self, rounds: int) -> MDPSpec:
        spec = self.inner.replace(rounds=rounds)
        if self.goals is None:
            if np.ndim(spec.rewards) != 2:
                raise InputError("AdversarialMDP needs goals, or an MDP with known rewards r[s, a]")
            return spec.replace(rewards=None)
        require_shape("goals", self.goals, _LAYOUT, (len(self.goals), spec.states, spec.actions))
        if (self.goals < 0).any():
            raise InputError(f"goals must not be negative, but {first_entry(self.goals, self.goals < 0)}")
        return spec.replace(
            rewards=None, max_return=None, max_reward=float(self.goals.sum(axis=0).max()) or 1
        )

    def world(self, key: Array, spec: MDPSpec) -> World:
        solved = self.mdp.init(key, self.inner)
        if self.goals is None:
            is_large = solved.rewards > solved.rewards.max() / 2
            goals = jnp.stack(
                [jnp.where(is_large, 0, solved.rewards), jnp.where(is_large, solved.rewards, 0)]
            )
        else:
            goals = as_float(self.goals).mT
        return World(solved.transitions, goals, jnp.diff(solved.start, prepend=0), solved)

    def roll_out(self, key: Array, world: World, policy: Policy) -> tuple[Array, Array, Array]:
        states, pairs = roll_out(key, world.private, policy)
        return states, pairs // len(world.start), world.goals.reshape(len(world.goals), -1)[:, pairs]
