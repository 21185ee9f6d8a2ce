"""Control flow that stays cheap under `vmap`, where `lax.cond` would run both branches."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap, sequential_vmap
from jaxtyping import Array

_REFITS_PER_DOUBLING = 16


def when(condition: Any, function: Callable[[Any], Any], state: Any) -> Any:
    """`function(state)` if the condition holds. It works in place, and runs only if some seed needs it."""
    return jax.lax.fori_loop(0, jnp.where(condition, 1, 0), lambda _, state: function(state), state)


@custom_vmap
def batch_max(count: Array) -> Array:
    """The count itself, or under `vmap` the largest, so that a loop up to it has one unbatched index."""
    return count


@batch_max.def_vmap
def _max_over_batch(size: int, batched: list[bool], count: Array) -> tuple[Array, bool]:
    return batch_max(count.max(axis=0) if batched[0] else count), False


def over_blocks(count: Array, size: int, body: Callable[[Array, Any], Any], state: Any) -> Any:
    """Apply `body(block, state)` for each block of `size` rows that holds any of the first `count`.

    Under `vmap` some seeds get blocks past their count, and those must change nothing.
    """
    return jax.lax.fori_loop(jnp.int32(0), batch_max((count + size - 1) // size), body, state)


def seed_by_seed(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `vmap` a loop on a CPU, where each seed then does only its own work, within the cache.

    The function must not close over traced values.
    """

    @functools.wraps(function)
    def mapped(*arguments: Any) -> Any:
        return (sequential_vmap(function) if jax.default_backend() == "cpu" else function)(*arguments)

    return mapped


def refit_is_due(rounds: Array, every: int | None) -> Array:
    """With `every=None` the gaps grow with the rounds, so that all the refits together take linear time."""
    if every is not None:
        return rounds % every == 0
    doublings = 31 - jax.lax.clz(jnp.maximum(rounds // _REFITS_PER_DOUBLING, 1))
    return rounds % (1 << doublings) == 0
