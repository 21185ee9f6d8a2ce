"""Imitation of a linear stochastic transitivity model (Bengs, Saha and Hullermeier, ICML 2022)."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.dueling.duelist import Duelist
from mlr_jax.core.agent import AgentState
from mlr_jax.core.config import flag, real, size
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Decision, Observation
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.kernels.draws import gumbel, standard_normal, uniform


@register
class CoLSTIM(Duelist):
    """Duel the largest x' theta + e |x| in V^-1, where e is clipped noise, with its toughest rival.

    The rival has the largest (x - x_1)' theta + bonus |x - x_1| in V^-1, and those are the scores. The noise
    is the link's own: Gumbel or Gaussian. The fit and V are those of `LinDBUCB`.

    Args:
        bonus: Both c_1 and the noise's clip. None gives the paper's sqrt(dim log(rounds)).
        warm_up: Rounds of random duels at the start. None gives the paper's dim x arms.
        shared_first: In round t, with chance min(1, dim log(dim rounds) / sqrt(t - warm_up)), each arm has
            its own noise, and otherwise all share one draw. True swaps the two cases.
    """

    bonus: float | None = real(2.0, at_least=0, optional=True)
    warm_up: int | None = size(0, at_least=0, optional=True)
    shared_first: bool = flag(False)

    def multiplier(self, spec: BanditSpec) -> Any:
        return math.sqrt(spec.dim * math.log(spec.rounds)) if self.bonus is None else self.bonus

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        spec, beliefs = state.spec, self.beliefs(state, observation)
        noise_key, coin_key, first_key, second_key = jax.random.split(key, 4)
        t = state.status.updates + 1 - (spec.dim * spec.arms if self.warm_up is None else self.warm_up)
        bonus = self.multiplier(spec)

        if spec.link == "logistic":
            noise = gumbel(noise_key, spec.arms)
        else:
            noise = standard_normal(noise_key, spec.arms) / math.sqrt(2)
        heads = uniform(coin_key, ()) * jnp.sqrt(as_float(t)) < spec.dim * math.log(spec.dim * spec.rounds)
        noise = jnp.clip(jnp.where(heads != self.shared_first, noise, noise[0]), -bonus, bonus)

        perturbed = beliefs.mean + noise * jnp.sqrt(beliefs.variance)
        first, _ = masked_argmax(first_key, jnp.where(t > 0, perturbed, 0), observation.available)
        scores = beliefs.mean - beliefs.mean[first] + bonus * jnp.sqrt(beliefs.variance_against(first))
        scores = jnp.where(t > 0, scores, 0)
        second, _ = masked_argmax(second_key, scores, observation.available)
        return Decision(jnp.stack([first, second]), scores)
