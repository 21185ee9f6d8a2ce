"""Backward induction, which every episodic agent and environment shares.

Tables here are [actions, states]. With the long axis last, a CPU's vectors are full.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.episodes import Policy
from mlr_jax.core.numerics import float_dtype, fold, weighted_sum
from mlr_jax.kernels.argmax import ties_with

Backup = Callable[[Array, Float[Array, "states"]], Float[Array, "actions states"]]


class Plan(NamedTuple):
    q: Float[Array, "horizon actions states"]
    values: Float[Array, "horizon+1 states"]

    def greedy(self) -> Policy:
        return Policy(share_best(self.q).mT, self.values)


def share_best(q: Float[Array, "horizon actions states"]) -> Array:
    """Chances that are uniform over the best actions. A NaN in Q gives a row that is refused."""
    best = ties_with(fold(jnp.maximum, q, axis=1)[:, None], q).astype(q.dtype)
    return best / fold(jnp.add, best, axis=1)[:, None]


def backward_induction(backup: Backup, horizon: int, states: int) -> Plan:
    """Q_h = backup(h, V_h+1) and V_h = max Q_h, from the last stage to stage 0."""

    def one_stage(next_values: Array, stage: Array) -> tuple[Array, Array]:
        # Without the barrier the backup is computed twice, and in rows that are too short for vectors.
        q = jax.lax.optimization_barrier(backup(stage, next_values).ravel())
        return fold(jnp.maximum, q.reshape(-1, states)), q

    last = jnp.zeros(states, float_dtype())
    _, q = jax.lax.scan(one_stage, last, jnp.arange(horizon, dtype=jnp.int32), reverse=True)
    q = q.reshape(horizon, -1, states)
    return Plan(q, jnp.concatenate([fold(jnp.maximum, q, axis=1), last[None]]))


def at_stage(rewards: Float[Array, "*horizon actions states"], stage: Array) -> Array:
    return rewards if rewards.ndim == 2 else rewards[stage]


class Transitions(NamedTuple):
    """A kernel: probs[k, a, s] is the chance of reaching successors[k, a, s], which by default is k."""

    probs: Float[Array, "successors actions states"]
    successors: Array | None = None

    @classmethod
    def of(cls, probs: Float[Any, "states actions successors"], successors: Any = None) -> "Transitions":
        """From tables in the order that users write them."""
        return cls(
            jnp.asarray(probs, float_dtype()).T,
            None if successors is None else jnp.asarray(successors, jnp.int32).T,
        )

    def expect(self, values: Float[Array, "states"]) -> Float[Array, "actions states"]:
        """[P V](s, a)."""
        if self.successors is None:
            return weighted_sum(values, self.probs)
        return fold(jnp.add, self.probs * values[self.successors])

    def variance(self, values: Float[Array, "states"]) -> Float[Array, "actions states"]:
        """The variance of V at the next state."""
        reached = values[:, None, None] if self.successors is None else values[self.successors]
        return fold(jnp.add, self.probs * (reached - self.expect(values)[None]) ** 2)


def evaluate_policy(
    transitions: Transitions, rewards: Array, policy: Float[Array, "horizon actions states"]
) -> Float[Array, "states"]:
    """The policy's expected sum of rewards from stage 0."""

    def one_stage(later: Array, stage: tuple[Array, Array]) -> tuple[Array, None]:
        number, probs = stage
        return fold(jnp.add, probs * (at_stage(rewards, number) + transitions.expect(later))), None

    stages = jnp.arange(len(policy), dtype=jnp.int32), policy
    return jax.lax.scan(one_stage, jnp.zeros_like(policy[0, 0]), stages, reverse=True)[0]
