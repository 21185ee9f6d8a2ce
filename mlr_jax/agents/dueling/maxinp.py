"""Maximum informative pair (Saha, NeurIPS 2021)."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.dueling.duelist import Duelist
from mlr_jax.core.agent import AgentState
from mlr_jax.core.config import real
from mlr_jax.core.observations import Decision, Observation
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels.argmax import masked_argmax


@register
class MaxInP(Duelist):
    """Among the arms that could beat every other, play the two whose gap is least known.

    An arm's score is its least optimistic lead, (x - x')' theta + bonus |x - x'| in V^-1, over the other
    arms x'. It is a candidate if that is not negative. The fit and V are those of `LinDBUCB`.

    Args:
        bonus: eta. None gives 2 sqrt(dim log(rounds)), the value of a published comparison.
    """

    bonus: float | None = real(2.0, at_least=0, optional=True)

    def multiplier(self, spec: BanditSpec) -> Any:
        return 2 * math.sqrt(spec.dim * math.log(spec.rounds)) if self.bonus is None else self.bonus

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        beliefs, arms = self.beliefs(state, observation), state.spec.arms
        available = (
            jnp.ones(arms, bool) if observation.available is None else jnp.asarray(observation.available)
        )
        widths = jnp.sqrt(jax.vmap(beliefs.variance_against)(jnp.arange(arms, dtype=jnp.int32)))
        leads = beliefs.mean[:, None] - beliefs.mean[None, :] + self.multiplier(state.spec) * widths
        scores = jnp.where(available[None, :], leads, jnp.inf).min(axis=1)
        candidates = available & (scores >= 0)
        pair, _ = masked_argmax(key, widths.ravel(), (candidates[:, None] & candidates[None, :]).ravel())
        return Decision(jnp.where(pair < 0, -1, jnp.stack(jnp.divmod(pair, arms))), scores)
