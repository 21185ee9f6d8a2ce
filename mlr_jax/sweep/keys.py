"""Key streams. A key depends on (root seed, seed id, stream, round) and on nothing else."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.kernels.draws import THREEFRY, fold_in

MAX_SEED = 2**32 - 1


class RoundKeys(NamedTuple):
    """One round's keys: two for the environment and two for the agent."""

    observe: Array
    respond: Array
    select: Array
    update: Array


_ROUND_STREAMS = len(RoundKeys._fields)


def seed_streams(root_seed: Array, seed_id: Array) -> Array:
    """A seed's streams: one for each field of RoundKeys, then the instance's and the agent's start."""
    root = jax.random.key(root_seed, impl=THREEFRY)
    streams = jnp.arange(_ROUND_STREAMS + 2, dtype=jnp.uint32)
    return jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(root, seed_id), streams)


def start_keys(streams: Array) -> tuple[Array, Array]:
    """The keys for the environment's `init` and the agent's."""
    return streams[_ROUND_STREAMS], streams[_ROUND_STREAMS + 1]


def round_keys(streams: Array, step: Array) -> RoundKeys:
    return RoundKeys(*jax.vmap(fold_in, (0, None))(streams[:_ROUND_STREAMS], step))
