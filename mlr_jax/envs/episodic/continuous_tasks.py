"""Three tasks with continuous states."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import part, real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float
from mlr_jax.core.registry import register
from mlr_jax.envs.episodic.adversaries import Adversary, Switching
from mlr_jax.envs.episodic.continuous import ContinuousEnvironment, bump


@register
class ContinuousRiver(ContinuousEnvironment):
    """States in [0, 1], from 0.05, with a small reward at 0 and a large one at 1.

    The actions aim `step` to the left and to the right. The goals are 0.1 b(s) and b(s - 1), where
    b(z) = exp(-z^2 / 0.02).

    Args:
        horizon: Steps in an episode.
        step: How far an action aims.
        spread: The standard deviation of the next state, before it is truncated to [0, 1].
        switch_every: If not 0, the far reward is off for this many episodes, then on for as many, and so on.
        nodes: Quadrature nodes.
        adversary: Another adversary, in place of `switch_every`.
    """

    horizon: int = size(8)
    step: float = real(0.2, at_least=0)
    spread: float = real(0.08, above=0)
    switch_every: int = size(0, at_least=0)
    nodes: Any = size(None, at_least=2)
    adversary: Any = part(Adversary, None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.switch_every and self.adversary is not None:
            raise InputError("ContinuousRiver: give switch_every or an adversary, and not both")

    def opponent(self) -> Adversary:
        return self.adversary or Switching(self.switch_every)

    def first_state(self) -> np.ndarray:
        return np.array([0.05])

    def targets(self, instance: None, state: Array) -> Array:
        return jnp.stack([state - self.step, state + self.step])

    def goals(self, state: Array) -> Array:
        return jnp.stack([0.1 * bump(state), bump(state - 1)])


@register
class Navigation(ContinuousEnvironment):
    """From the middle of a square to one of two opposite corners, along the axes.

    The goals are 0.3 b(s - 0.15) and b(s - 0.85), where b(z) = exp(-|z|^2 / 0.06).

    Args:
        dim: 2 for the square, or 1 or 3. There are 2 x dim actions.
        horizon: Steps in an episode.
        step: How far an action aims.
        spread: The standard deviation of each coordinate of the next state, before it is truncated.
        nodes: Quadrature nodes along each axis.
        adversary: `Switching`, `Drifting`, `Reacting` or your own. With None the rewards are fixed.
    """

    dim: int = size(2, at_most=3)
    horizon: int = size(6)
    step: float = real(0.3, at_least=0)
    spread: float = real(0.12, above=0)
    nodes: Any = size(None, at_least=2)
    adversary: Any = part(Adversary, None)

    def first_state(self) -> np.ndarray:
        return np.full(self.dim, 0.5)

    def targets(self, instance: None, state: Array) -> Array:
        return state[None] + self.step * as_float(np.concatenate([-np.eye(self.dim), np.eye(self.dim)]))

    def goals(self, state: Array) -> Array:
        return jnp.stack([0.3 * bump(state - 0.15, 0.06), bump(state - 0.85, 0.06)])


@register
class ContinuousLock(ContinuousEnvironment):
    """A river in which one action, drawn by each seed, moves on, and every other returns to 0.

    Staying at 0 pays well, so only an agent that seeks what it does not know finds the far end. The goals
    are 0.25 b(s) and b(s - 1), where b(z) = exp(-z^2 / 0.02).

    Args:
        actions: Number of actions.
        horizon: Steps in an episode.
        step: How far the right action aims.
        spread: The standard deviation of the next state, before it is truncated to [0, 1].
        nodes: Quadrature nodes.
        adversary: `Switching`, `Drifting`, `Reacting` or your own. With None the rewards are fixed.
    """

    actions: int = size(3, at_least=2)
    horizon: int = size(8)
    step: float = real(0.25, at_least=0)
    spread: float = real(0.05, above=0)
    nodes: Any = size(None, at_least=2)
    adversary: Any = part(Adversary, None)

    def first_state(self) -> np.ndarray:
        return np.array([0.05])

    def draw(self, key: Array) -> Array:
        return jax.random.randint(key, (), 0, self.actions, jnp.int32)

    def targets(self, instance: Array, state: Array) -> Array:
        return jnp.where(
            jnp.arange(self.actions, dtype=jnp.int32)[:, None] == instance, state[None] + self.step, 0
        )

    def goals(self, state: Array) -> Array:
        return jnp.stack([0.25 * bump(state), bump(state - 1)])
