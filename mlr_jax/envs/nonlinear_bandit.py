"""Bandits whose mean is not linear in the features."""

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.config import choice, size
from mlr_jax.core.numerics import dot_rows
from mlr_jax.core.registry import register
from mlr_jax.envs.synthetic import SyntheticBandit
from mlr_jax.kernels.draws import unit_vectors


@register
class NonlinearBandit(SyntheticBandit):
    """Unit features u, with mean 1/4 + (u . theta)^2 / 2 or 1/2 + cos(3 u . theta) / 4.

    Each seed draws its own unit vector theta.

    Args:
        reward: "square" or "cosine".
        dim: Length of a feature vector. The other arguments are those of `LinearBandit`.
    """

    dim: int = size(5)
    reward: str = choice("square", "cosine")

    def directions(self, key: Array, count: int) -> Array:
        return unit_vectors(key, count, self.dim)

    def features(self, directions: Array) -> Array:
        return directions

    def alignment(self, features: Array, direction: Array) -> Array:
        return dot_rows(features, direction)

    def mean(self, alignment: Array) -> Array:
        return 0.25 + 0.5 * alignment**2 if self.reward == "square" else 0.5 + 0.25 * jnp.cos(3 * alignment)
