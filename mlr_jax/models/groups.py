"""How a model lays out its regressions: one for each level, and for each arm if arms do not share."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int32

from mlr_jax.core.model import Estimate
from mlr_jax.core.observations import Observation
from mlr_jax.core.specs import BanditSpec


def count_heads(spec: BanditSpec, per_arm: bool = False) -> int:
    return spec.arms if per_arm or spec.context else 1


def stack(tree: Any, count: int) -> Any:
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *jnp.shape(leaf))), tree)


def _is_shared(heads: Any) -> bool:
    return len(jax.tree.leaves(heads)[0]) == 1


def head_of(heads: Any, arm: Array) -> Any:
    """An arm's entry in a stack of heads. A stack of one serves every arm."""
    if _is_shared(heads):
        return jax.tree.map(lambda leaf: leaf[0], heads)
    return jax.tree.map(lambda leaf: leaf.at[arm].get(mode="clip"), heads)


def with_head(heads: Any, arm: Array, head: Any) -> Any:
    if _is_shared(heads):
        return stack(head, 1)
    return jax.tree.map(lambda leaf, new: leaf.at[arm].set(new, mode="clip"), heads, head)


def over_arms(estimate: Callable[[Any, Array], Estimate], heads: Any, observation: Observation) -> Estimate:
    """`estimate(head, x)` for every arm, without copying what the arms share.

    A NaN at one available arm spoils them all. The round is then flagged, and the arm not quietly skipped.
    """
    features = jnp.asarray(observation.features)
    if _is_shared(heads):
        mean, width = jax.vmap(estimate, (None, 0))(head_of(heads, jnp.int32(0)), features)
    elif len(features) == 1:
        mean, width = jax.vmap(estimate, (0, None))(heads, features[0])
    else:
        mean, width = jax.vmap(estimate)(heads, features)
    broken = jnp.isnan(mean + width).any(axis=-1).any(where=observation.available)
    return Estimate(jnp.where(broken, jnp.nan, mean), width)


def number_groups(heads: int, levels: int) -> Int32[Array, "heads levels"]:
    return jnp.arange(heads * levels, dtype=jnp.int32).reshape(heads, levels)
