"""Uniformly random play."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.episodes import Policy
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import float_dtype
from mlr_jax.core.observations import Decision
from mlr_jax.core.rankings import RankingSpec
from mlr_jax.core.registry import register
from mlr_jax.core.status import first_fault
from mlr_jax.kernels.argmax import masked_argmax, next_in_slate


@register
class Uniform(Agent):
    """Plays at random, in every kind of problem. In a duel it draws the two arms independently."""

    accepts: ClassVar[tuple[str, ...]] = ("reward", "binary", "duel", "ranking", "episode")

    def start(self, key: Array, spec: Any) -> None:
        return None

    def decide(self, key: Array, state: AgentState, observation: Any) -> Decision:
        spec = state.spec
        if isinstance(spec, MDPSpec):
            shape = (spec.horizon, spec.states, spec.actions)
            return Decision(Policy(jnp.full(shape, 1 / spec.actions, float_dtype()), box=spec.box))
        scores = jnp.zeros(spec.arms, float_dtype())
        action, probs = masked_argmax(key, scores, observation.available)
        if spec.kind == "duel":
            rival, _ = masked_argmax(jax.random.fold_in(key, 1), scores, observation.available)
            action = jnp.stack([action, rival])
        if spec.kind == "ranking":
            action = _draw_slate(key, spec, observation.available)
        return Decision(action, scores, probs)

    def learn(self, key: Array, state: AgentState, sample: Any, step: Array) -> tuple[None, Info, Array]:
        return None, {}, first_fault()


def _draw_slate(key: Array, spec: RankingSpec, available: Any) -> Array:
    def draw(shown: Array, key: Array) -> tuple[Array, Array]:
        arm, shown = next_in_slate(key, jnp.zeros(spec.arms, float_dtype()), available, shown, spec.repeats)
        return shown, arm

    return jax.lax.scan(draw, jnp.zeros(spec.arms, bool), jax.random.split(key, spec.slate))[1]
