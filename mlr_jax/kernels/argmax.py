"""How agents turn scores into an action."""

from typing import Any

import chex
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from mlr_jax.kernels.draws import cumulative, pick, random_bits, uniform

# Scores this many roundings apart are tied. Otherwise rounding, which differs between devices and
# batch sizes, would choose among arms that are equal in exact arithmetic.
_TIE_ROUNDINGS = 8


def ties_with(best: Array, scores: Array) -> Array:
    tolerance = _TIE_ROUNDINGS * float(jnp.finfo(scores.dtype).eps)
    return scores >= best * jnp.where(best > 0, 1 - tolerance, 1 + tolerance)


def _leaders(scores: Array, available: Any) -> tuple[Array, Array, Array]:
    """The arms that can be played, their best score, and those that tie with it."""
    playable = ~jnp.isnan(scores) if available is None else ~jnp.isnan(scores) & available
    best = jnp.where(playable, scores, -jnp.inf).max()
    return playable, best, playable & ties_with(best, scores)


def masked_argmax(
    key: Array, scores: Float[Array, "arms"], available: Bool[ArrayLike, "arms"] | None = None
) -> tuple[Int32[Array, ""], Float[Array, "arms"]]:
    """The best available arm, uniform over ties, and each arm's chance of being that arm.

    An arm whose score is NaN is never chosen. If no arm can be, the result is -1.
    """
    chex.assert_rank(scores, 1)
    _, _, tied = _leaders(scores, available)
    priority = jnp.where(tied, random_bits(key, scores.size) | 1, 0)
    action = jnp.where(tied.any(), jnp.argmax(priority).astype(jnp.int32), -1)
    share = tied.astype(scores.dtype)
    return action, share / jnp.maximum(share.sum(), 1)


def inverse_gap_weights(scores: Float[Array, "arms"], gamma: Array, available: Any) -> Float[Array, "arms"]:
    """Chances of 1 / (K + gamma gap) for K available arms. Those that tie for the best share the rest."""
    playable, best, tied = _leaders(scores, available)
    count, leaders = (mask.sum(dtype=scores.dtype) for mask in (playable, tied))
    others = jnp.where(playable & ~tied, 1 / (count + gamma * (best - scores)), 0)
    return jnp.where(tied, (1 - others.sum()) / leaders, others)


def draw_arm(key: Array, probs: Float[Array, "arms"]) -> Int32[Array, ""]:
    """An arm with these chances, or -1 if they are all 0."""
    return jnp.where(probs.sum() > 0, pick(cumulative(probs), uniform(key, ())), -1)


def next_in_slate(
    key: Array, scores: Array, available: Any, shown: Bool[Array, "arms"], repeats: bool
) -> tuple[Int32[Array, ""], Bool[Array, "arms"]]:
    """The best arm that may join those `shown`, and the new `shown`. An arm repeats if no other is left."""
    if not repeats:
        playable = jnp.ones_like(shown) if available is None else available
        available = jnp.where((playable & ~shown).any(), playable & ~shown, playable)
    arm, _ = masked_argmax(key, scores, available)
    return arm, shown | (jnp.arange(scores.size, dtype=jnp.int32) == arm)
