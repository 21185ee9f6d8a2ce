"""PSRL: "(More) Efficient Reinforcement Learning via Posterior Sampling" (Osband et al., 2013)."""

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.episodic.counts import Counts, count, no_counts
from mlr_jax.agents.episodic.planning import PlanningAgent
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, fold
from mlr_jax.core.registry import register
from mlr_jax.core.status import first_fault
from mlr_jax.core.trajectories import Trajectory
from mlr_jax.kernels.bellman import Plan, Transitions
from mlr_jax.kernels.draws import fold_in, log_gamma, standard_normal


@register
class PSRL(PlanningAgent):
    """Posterior sampling: each episode follows the optimal policy of one MDP drawn from the posterior.

    Each row of the kernel has a Dirichlet prior. Rewards that the spec lacks have a standard normal prior and
    noise, in units of max_reward.

    Args:
        prior: The prior's count for each next state. None stands for 1 / states.
    """

    prior: float | None = real(None, at_least=1e-6)

    def start_model(self, key: Array, spec: MDPSpec) -> Counts:
        return no_counts(spec)

    def rewards(self, key: Array, state: AgentState) -> Array:
        if state.learned.facts.rewards is None:
            return super().rewards(key, state)
        mean, spread = state.learned.facts.rewards.posterior(state.spec)
        return mean + spread * standard_normal(key, mean.size).reshape(mean.shape)

    def plan(self, key: Array, state: AgentState) -> Plan:
        kernel_key, reward_key = (fold_in(key, jnp.uint32(at)) for at in range(2))
        prior = 1 / state.spec.states if self.prior is None else self.prior
        logits = log_gamma(kernel_key, as_float(state.learned.model) + prior)
        weights = jnp.exp(logits - fold(jnp.maximum, logits)[None])
        kernel = Transitions(weights / fold(jnp.add, weights)[None])
        return self.solve(state, self.rewards(reward_key, state), lambda stage, values: kernel.expect(values))

    def learn_model(
        self, key: Array, state: AgentState, episode: Trajectory, step: Array
    ) -> tuple[Counts, Info, Array]:
        return count(state.learned.model, episode), {}, first_fault()
