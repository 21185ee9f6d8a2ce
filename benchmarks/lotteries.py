"""Sure arms beside gambles, where a rule that trusts a small observed variance holds the wrong arm."""

from typing import Any

import jax.numpy as jnp
from jax import Array

import mlr_jax as mlr
from mlr_jax.core.numerics import as_float
from mlr_jax.kernels.draws import uniform


class Lotteries(mlr.Environment):
    """One-hot arms, each of which pays its prize with its chance, and otherwise `loss`."""

    prizes: tuple[float, ...]
    chances: tuple[float, ...]
    reward_range: tuple[float, float] = (0.0, 1.0)
    loss: float = 0.0

    def spec(self, rounds: int) -> mlr.BanditSpec:
        return mlr.BanditSpec(len(self.prizes), len(self.prizes), rounds, self.reward_range)

    def init(self, key: Array, spec: mlr.BanditSpec) -> None:
        return None

    def observe(self, key: Array, state: None, step: Array) -> mlr.Scene:
        means = self.loss + (as_float(self.prizes) - self.loss) * as_float(self.chances)
        return mlr.Scene(mlr.Arms(jnp.eye(len(means), dtype=means.dtype)), means)

    def respond(
        self, key: Array, state: None, scene: Any, action: Array
    ) -> tuple[None, Array, dict[str, Array]]:
        won = uniform(key, ()) < as_float(self.chances)[action]
        reward = jnp.where(won, as_float(self.prizes)[action], self.loss)
        return state, reward, {"regret": scene.means.max() - scene.means[action]}
