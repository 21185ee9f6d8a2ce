"""UCBVI: "Minimax Regret Bounds for Reinforcement Learning" (Azar, Osband and Munos, 2017)."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from mlr_jax.agents.episodic.counts import Counts, count, no_counts
from mlr_jax.agents.episodic.planning import OptimisticAgent, remaining
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import choice, real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, float_dtype, fold
from mlr_jax.core.registry import register, register_as
from mlr_jax.core.status import first_fault
from mlr_jax.core.trajectories import Trajectory
from mlr_jax.kernels.bellman import Plan, Transitions


@register
class UCBVI(OptimisticAgent):
    """Value iteration on the empirical kernel, with a bonus that falls with each pair's count N.

    The bonus is `bonus` (max_reward / sqrt(N) + R_h / N), where R_h is the most reward that remains. This is
    the simplified Bernstein bonus of the rlberry library. `UCBVI.paper()` has the theorems' bonuses.

    Args:
        bonus: A multiplier on the bonus.
    """

    bonus: float = real(1.0, at_least=0)

    @classmethod
    def paper(cls, **arguments: Any) -> "PaperUCBVI":
        """The algorithm as its theorems state it. See `PaperUCBVI` for the arguments."""
        return PaperUCBVI(**arguments)

    def start_model(self, key: Array, spec: MDPSpec) -> Counts:
        return no_counts(spec)

    def plan(self, key: Array, state: AgentState) -> Plan:
        spec, (kernel, share, unseen) = state.spec, _empirical(state.learned.model)
        noise = jnp.where(unseen, jnp.inf, self.bonus * spec.max_reward * jnp.sqrt(share))

        def future(stage: Array, values: Array) -> Array:
            return kernel.expect(values) + noise + self.bonus * remaining(spec, stage) * share

        return self.solve(state, self.rewards(key, state), future, lambda stage: remaining(spec, stage))

    def learn_model(
        self, key: Array, state: AgentState, episode: Trajectory, step: Array
    ) -> tuple[Counts, Info, Array]:
        return count(state.learned.model, episode), {}, first_fault()


class History(NamedTuple):
    counts: Counts
    arrivals: Int32[Array, "horizon states"]  # visits to each state at stage h + 1
    q: Float[Array, "horizon actions states"]  # of the last plan


@register_as("UCBVI.paper")
class PaperUCBVI(OptimisticAgent):
    """UCBVI as its theorems state it, where no Q rises from one episode to the next.

    Args:
        bonus: A multiplier on the bonus.
        kind: "bernstein" or "hoeffding".
        delta: The failure probability.
    """

    bonus: float = real(1.0, at_least=0)
    kind: str = choice("bernstein", "hoeffding")
    delta: float = real(0.05, above=0, below=1)

    def start_model(self, key: Array, spec: MDPSpec) -> History:
        q = jnp.full((spec.horizon, spec.actions, spec.states), spec.return_bound, float_dtype())
        return History(no_counts(spec), jnp.zeros((spec.horizon, spec.states), jnp.int32), q)

    def plan(self, key: Array, state: AgentState) -> Plan:
        spec, (counts, arrivals, last_q) = state.spec, state.learned.model
        kernel, share, unseen = _empirical(counts)
        g = math.log(5 * spec.pairs * spec.rounds * spec.horizon) - jnp.log(self.delta)
        most = spec.return_bound  # the paper's H

        def future(stage: Array, values: Array) -> Array:
            if self.kind == "hoeffding":
                bonus = 7 * most * g * jnp.sqrt(share)
            else:
                error = 1e4 * spec.horizon * spec.states * spec.pairs * g**2 / as_float(arrivals[stage])
                correction = most**2 * kernel.expect(jnp.minimum(error, 1))
                spread = jnp.sqrt(g * kernel.variance(values)) + jnp.sqrt(correction)
                bonus = jnp.sqrt(8 * share) * spread + 14 * most * g * share / 3
            return jnp.where(unseen, jnp.inf, kernel.expect(values) + self.bonus * bonus)

        return self.solve(state, self.rewards(key, state), future, lambda stage: last_q[stage])

    def learn_model(
        self, key: Array, state: AgentState, episode: Trajectory, step: Array
    ) -> tuple[History, Info, Array]:
        counts, arrivals, _ = state.learned.model
        stages = jnp.arange(state.spec.horizon, dtype=jnp.int32)
        arrivals = arrivals.at[stages, episode.next_states].add(episode.active.astype(jnp.int32))
        return History(count(counts, episode), arrivals, self.plan(key, state).q), {}, first_fault()


def _empirical(counts: Counts) -> tuple[Transitions, Array, Array]:
    """The empirical kernel, 1 / N, and where N is 0."""
    totals = fold(jnp.add, counts)
    share = 1 / as_float(jnp.maximum(totals, 1))
    return Transitions(as_float(counts) * share[None]), share, totals == 0
