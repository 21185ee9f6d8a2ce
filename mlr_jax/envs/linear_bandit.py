"""The linear bandit."""

import math

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.config import size
from mlr_jax.core.numerics import dot_rows
from mlr_jax.core.registry import register
from mlr_jax.envs.synthetic import SyntheticBandit
from mlr_jax.kernels.draws import unit_vectors


@register
class LinearBandit(SyntheticBandit):
    """Features (1, u) / sqrt(2) and mean 1/2 + u . theta / 4, for unit vectors u and theta.

    Each seed draws its own theta.

    Args:
        dim: Length of a feature vector; u has one coordinate fewer.
        arms: Arms in each round.
        noise: The noise's standard deviation.
        heteroscedastic: Whether to multiply the noise by |u . v|, for a unit vector v of the seed's.
        fixed_arms: Whether the same arms return in every round.
        noise_kind: "two-point" (plus or minus), "gaussian" (cut at 3 sigma) or "spikes" (1 round in 100).
        noise_jump: A factor on the noise from the middle of the run.
        scale: A factor on the rewards and their range.
        shift: Added to the rewards and their range, after `scale`.
    """

    dim: int = size(8, at_least=2)

    def directions(self, key: Array, count: int) -> Array:
        return unit_vectors(key, count, self.dim, zeros=1)

    def features(self, directions: Array) -> Array:
        return (directions + jnp.eye(1, self.dim, dtype=directions.dtype)) * math.sqrt(0.5)

    def alignment(self, features: Array, direction: Array) -> Array:
        return math.sqrt(2) * dot_rows(features, direction)

    def mean(self, alignment: Array) -> Array:
        return 0.5 + 0.25 * alignment
