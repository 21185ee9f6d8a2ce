"""Choosing a batch of pairs to ask about."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from mlr_jax.core.config import as_count, as_number
from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.kernels.likelihoods import win_probability
from mlr_jax.preferences.learner import Learner
from mlr_jax.preferences.pending import Pending
from mlr_jax.rlhf.inputs import read_groups

MAX_CANDIDATES = 10_000_000


def choose_pairs(
    learner: Learner,
    state: Any,
    pool: np.ndarray,
    count: int,
    groups: Any,
    candidates: Any,
    bonus: float | None,
    best_first: np.ndarray | None,
) -> np.ndarray:
    """See `Rewards.choose_pairs`. With a bonus, `best_first` is the pool's order by reward."""
    if bonus is not None and not 0 <= as_number(bonus) < math.inf:
        raise InputError(f"bonus must be finite and at least 0, got {bonus}")
    if candidates is None:
        codes = np.zeros(len(pool), int) if groups is None else read_groups(groups, len(pool))
        pairs = _within_groups(codes, best_first)
    elif groups is None and bonus is None:
        pairs = _read_candidates(candidates, len(pool))
    else:
        raise InputError("candidates cannot be combined with groups or a bonus")
    if as_count(count, 1, name="count") > len(pairs):
        raise InputError(f"count is {count}, but there are only {len(pairs)} pairs to choose from")
    refuse_above(
        MAX_STATE_BYTES, count * len(pool) * pool.itemsize, "this batch", "choose fewer pairs at once"
    )
    return pairs[np.asarray(_choose(learner, state, pool, pairs.astype(np.int32), bonus, count))]


def _within_groups(groups: np.ndarray, best_first: np.ndarray | None) -> np.ndarray:
    """Each row with every later one of its group, or if they are ranked, only each group's best."""
    order = np.arange(len(groups)) if best_first is None else best_first
    order = order[np.argsort(groups[order], kind="stable")]
    sizes, places = np.bincount(groups), np.arange(len(groups))
    later = np.cumsum(sizes)[groups[order]] - places - 1
    if best_first is not None:
        later[later < sizes[groups[order]] - 1] = 0
    _refuse_many(later.sum())
    first = np.repeat(places, later)
    second = first + 1 + np.arange(later.sum()) - np.repeat(np.cumsum(later) - later, later)
    return order[np.column_stack([first, second])]


def _read_candidates(value: Any, rows: int) -> np.ndarray:
    pairs = np.asarray(value)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise InputError(f"candidates must be whole numbers of shape (n, 2), got {pairs.dtype} {pairs.shape}")
    _refuse_many(len(pairs))
    if ((pairs < 0) | (pairs >= rows)).any() or (pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(f"each candidate must be two different rows of the pool, from 0 to {rows - 1}")
    names = pairs.min(axis=1).astype(np.int64) * rows + pairs.max(axis=1)
    return pairs[np.sort(np.unique(names, return_index=True)[1])]


def _refuse_many(pairs: int) -> None:
    if pairs > MAX_CANDIDATES:
        raise InputError(
            f"there are {pairs:,} pairs to choose from, above the limit of {MAX_CANDIDATES:,}; "
            "pass smaller groups, or fewer candidates"
        )


@partial(jax.jit, static_argnames="count")
def _choose(
    learner: Learner, state: Any, pool: Array, pairs: Int32[Array, "pairs 2"], bonus: Any, count: int
) -> Int32[Array, "count"]:
    beliefs, (firsts, seconds) = learner.believe(state, pool), pairs.T
    means = beliefs.mean[pairs.T]
    chances = win_probability(means[0] - means[1], learner.spec.link)
    slopes = jax.vmap(learner.likelihood.expand, (1, 0))(means, chances).curvature[:, 0]

    def pick(carry: tuple[Array, Array, Pending], slot: Array) -> tuple[Any, Array]:
        variances, taken, pending = carry
        if bonus is None:
            # An answer multiplies the determinant of V by 1 + slope x variance.
            scores = slopes * variances
        else:
            turns = jnp.zeros(len(pool), jnp.int32).at[firsts].add(taken.astype(jnp.int32))[firsts]
            waiting = turns == jnp.where(taken, count, turns).min()
            scores = jnp.where(waiting, means[1] - means[0] + bonus * jnp.sqrt(variances), -jnp.inf)
        at = jnp.where(taken, -jnp.inf, scores).argmax()
        pending = pending.add(slot, beliefs, firsts[at], seconds[at], slopes[at])
        variances -= (pending.rows[slot][firsts] - pending.rows[slot][seconds]) ** 2
        return (jnp.maximum(variances, 0), taken.at[at].set(True), pending), at

    variances = jax.lax.map(lambda pair: beliefs.gap_variance(*pair), (firsts, seconds), batch_size=256)
    start = variances, jnp.zeros(len(pairs), bool), Pending.room_for(count, beliefs)
    return jax.lax.scan(pick, start, jnp.arange(count, dtype=jnp.int32))[1]
