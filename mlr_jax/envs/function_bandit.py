"""A bandit made from the user's own reward function."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.config import checked, choice, function, real, size
from mlr_jax.core.environment import Environment, Metrics, Scene
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Arms
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec, accept_range, expect_shape
from mlr_jax.envs.noise import NOISE_BOUNDS, unit_noise
from mlr_jax.kernels.draws import unit_vectors


@register
class FunctionBandit(Environment):
    """Fresh unit vectors as arms, with the mean reward that your function gives.

    Args:
        mean: `mean(x, theta)` gives one number, where theta is a unit vector that each seed draws.
        dim: Length of x and theta.
        arms: Arms in each round.
        mean_range: Bounds on the mean. The reward range adds the noise's, and a reward beyond it is flagged.
        noise: The noise's standard deviation.
        noise_kind: "two-point", "gaussian" or "spikes", as in `LinearBandit`.
    """

    mean: Callable[[Array, Array], Array] = function()
    dim: int = size(5)
    arms: int = size(16)
    mean_range: tuple[float, float] = checked((0.0, 1.0), accept_range, leaf=True)
    noise: float = real(0.1, at_least=0)
    noise_kind: str = choice(*NOISE_BOUNDS)

    def spec(self, rounds: int) -> BanditSpec:
        (low, high), margin = self.mean_range, self.noise * NOISE_BOUNDS[self.noise_kind]
        return BanditSpec(
            arms=self.arms, dim=self.dim, rounds=rounds, reward_range=(low - margin, high + margin)
        )

    def init(self, key: Array, spec: BanditSpec) -> Array:
        return unit_vectors(key, 1, self.dim)[0]

    def observe(self, key: Array, state: Array, step: Array) -> Scene:
        features = unit_vectors(key, self.arms, self.dim)
        means = as_float(jax.vmap(lambda x: expect_shape("the mean", self.mean(x, state), ()))(features))
        return Scene(Arms(features), means, jnp.full_like(means, self.noise**2))

    def respond(self, key: Array, state: Array, scene: Scene, action: Array) -> tuple[Array, Array, Metrics]:
        assert scene.means is not None
        regret = scene.means.max() - scene.means[action]
        reward = scene.means[action] + self.noise * unit_noise(key, self.noise_kind)
        return state, reward, {"regret": regret}
