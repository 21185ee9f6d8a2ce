"""What duels that are chosen but not yet answered will do to the variances of other duels."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.numerics import einsum
from mlr_jax.preferences.learner import Beliefs


class Pending(NamedTuple):
    """A row for each such duel. It takes (row[i] - row[j])^2 from the variance of the gap of i and j."""

    rows: Float[Array, "duels points"]

    @classmethod
    def room_for(cls, duels: int, beliefs: Beliefs) -> "Pending":
        return cls(jnp.zeros((duels, beliefs.mean.size), beliefs.mean.dtype))

    def add(self, slot: Array, beliefs: Beliefs, first: Array, second: Array, weight: Array) -> "Pending":
        """The effect of V += weight z z', where z is the difference of the two points' features."""
        # Each point's covariance with z, up to a constant that cancels in every gap.
        covariance = (beliefs.variance_against(second) - beliefs.variance_against(first)) / 2
        covariance -= einsum("d,dk->k", self.rows[:, first] - self.rows[:, second], self.rows)
        variance = jnp.maximum(covariance[first] - covariance[second], 0)
        return Pending(self.rows.at[slot].set(covariance * jnp.sqrt(weight / (1 + weight * variance))))
