"""Counts of transitions, pooled over the stages."""

import jax.numpy as jnp
from jaxtyping import Array, Int32

from mlr_jax.core.config import INT32_MAX
from mlr_jax.core.errors import InputError
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.trajectories import Trajectory

Counts = Int32[Array, "next_states actions states"]


def no_counts(spec: MDPSpec) -> Counts:
    if spec.rounds * spec.horizon > INT32_MAX:
        raise InputError(
            f"episodes x horizon must be at most {INT32_MAX:,}, which is as far as the counts go"
        )
    return jnp.zeros((spec.states, spec.actions, spec.states), jnp.int32)


def count(counts: Counts, episode: Trajectory) -> Counts:
    return counts.at[episode.next_states, episode.actions, episode.states].add(
        episode.active.astype(jnp.int32)
    )
