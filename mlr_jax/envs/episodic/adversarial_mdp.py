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
        goals: Tables r[s, a] that the adversary scales. By default they are the MDP's rewards that are at
            most half its largest, if it has any, and the others.
    """

    mdp: EpisodicEnvironment = part(EpisodicEnvironment, RiverSwim())
    adversary: Adversary = part(Adversary, Switching())
    goals: Any = array_field(None, _LAYOUT, 3)
    # These cannot be worked out under jit, so they travel as fields.
    inner: Any = dataclasses.field(default=None, init=False, repr=False, compare=False)
    tables: Any = dataclasses.field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        inner = self.mdp.spec(1)
        goals = _split(inner.rewards) if self.goals is None else self.goals
        require_shape("goals", goals, _LAYOUT, (len(goals), inner.states, inner.actions))
        if (goals < 0).any():
            raise InputError(f"goals must not be negative, but {first_entry(goals, goals < 0)}")
        if not goals.any(axis=(1, 2)).all():
            raise InputError("every goal must pay somewhere, but one is all 0")
        object.__setattr__(self, "inner", inner)
        object.__setattr__(self, "tables", goals)

    def opponent(self) -> Adversary:
        return self.adversary

    def spec(self, rounds: int) -> MDPSpec:
        spec = self.inner.replace(rounds=rounds, rewards=None)
        if self.goals is None:
            return spec
        return spec.replace(max_return=None, max_reward=float(self.goals.sum(axis=0).max()))

    def world(self, key: Array, spec: MDPSpec) -> World:
        solved = self.mdp.init(key, self.inner)
        return World(solved.transitions, as_float(self.tables).mT, jnp.diff(solved.start, prepend=0), solved)

    def roll_out(self, key: Array, world: World, policy: Policy) -> tuple[Array, Array, Array]:
        states, pairs = roll_out(key, world.private, policy)
        return states, pairs // len(world.start), world.goals.reshape(len(world.goals), -1)[:, pairs]


def _split(rewards: Any) -> np.ndarray:
    if np.ndim(rewards) != 2:
        raise InputError("AdversarialMDP needs goals, or an MDP with known rewards r[s, a]")
    small = np.where(rewards > rewards.max() / 2, 0, rewards)
    return np.stack([small, rewards - small] if small.any() else [rewards])
