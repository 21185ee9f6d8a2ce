"""How environments answer a duel or a slate, and what it costs in regret."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from mlr_jax.core.environment import Metrics
from mlr_jax.core.numerics import as_float
from mlr_jax.kernels.draws import gumbel, uniform
from mlr_jax.kernels.likelihoods import win_probability


def duel_outcome(key: Array, gap: Array, link: str, ties: Any) -> Array:
    """1, 0.5 or 0, with mean link(gap). Ties take equal shares from wins and from losses."""
    chance, draw = win_probability(gap, link), uniform(key, ())
    share = ties * win_probability(-abs(gap), link)
    return (as_float(draw < chance - share) + as_float(draw < chance + share)) / 2


def rank(key: Array, utilities: Float[Array, "slate"], ranked: int) -> Int32[Array, "ranked"]:
    """The first places of a Plackett-Luce order."""
    return jax.lax.top_k(utilities + gumbel(key, utilities.size), ranked)[1]


def regrets(utilities: Float[Array, "arms"], action: Int32[Array, "slate"], repeats: bool = True) -> Metrics:
    shortfalls = utilities.max() - utilities
    average = shortfalls[action].mean()
    if not repeats:
        # Sorting makes the best slate's regret exactly 0.
        average = (jnp.sort(shortfalls[action]) + jax.lax.top_k(-shortfalls, action.size)[0]).mean()
    return {"regret": average, "weak_regret": shortfalls[action].min()}
