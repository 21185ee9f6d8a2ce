"""What a bandit agent sees and returns in one round."""

from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int32


class Point(struct.PyTreeNode):
    """One arm as a model sees it. In a duel or a slate both fields have a leading axis of its arms."""

    x: Float[Array, "dim"]
    arm: Int32[Array, ""]


class Arms(struct.PyTreeNode):
    """A feature vector for each arm, and optionally a mask with True where an arm may be played.

    `variances` holds the rewards' true variances. Only `WeightedOFUL` reads it, at the played arm.
    """

    features: Float[ArrayLike, "arms dim"]
    available: Bool[ArrayLike, "arms"] | None = None
    variances: Float[ArrayLike, "arms"] | None = None

    def point(self, arm: Array) -> Point:
        return Point(jnp.asarray(self.features).at[arm].get(mode="clip"), arm)


class Context(struct.PyTreeNode):
    """One vector for all arms, which each have their own parameters. The rest is as in `Arms`."""

    x: Float[ArrayLike, "dim"]
    available: Bool[ArrayLike, "arms"] | None = None
    variances: Float[ArrayLike, "arms"] | None = None

    @property
    def features(self) -> Array:
        """The shared vector as a single row, which broadcasts against the arms."""
        return jnp.asarray(self.x)[None]

    def point(self, arm: Array) -> Point:
        return Point(jnp.broadcast_to(self.x, arm.shape + jnp.shape(self.x)), arm)


Observation = Arms | Context


class Sample(struct.PyTreeNode):
    """A round's data after screening. A refused round is all zeros, with weight 0 in place of 1."""

    point: Point
    feedback: Float[Array, ""]
    weight: Float[Array, ""]
    variance: Float[Array, ""] | None = None


class Decision(struct.PyTreeNode):
    """The result of `select`.

    Attributes:
        action: An arm (-1 if none can be played), the arms of a duel or slate, or a policy in an MDP.
        scores: What the rule maximised, for each arm. For a UCB rule, the upper bounds.
        probs: The chance of each arm being played, or None where it has no closed form.
    """

    action: Any
    scores: Float[Array, "arms"] | None = None
    probs: Float[Array, "arms"] | None = None
