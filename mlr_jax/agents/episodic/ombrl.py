"""O-MBRL, of Wang, Zhou, Lui and Sun (ICLR 2025)."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32

from mlr_jax.agents.episodic.planning import Knowledge, PlanningAgent
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import part, real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, einsum, float_dtype
from mlr_jax.core.registry import register, register_as
from mlr_jax.core.specs import Spec
from mlr_jax.core.status import Code, Status, first_fault
from mlr_jax.core.trajectories import Trajectory
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.kernels.bellman import Plan, Transitions
from mlr_jax.kernels.branches import when
from mlr_jax.models.finite import Finite
from mlr_jax.transitions.general import require_kernels


class Evidence(NamedTuple):
    log_likelihoods: Float[Array, "kernels"]  # less the largest
    starts: Int32[Array, "states"]  # how often each state was the first
    values: Float[Array, "kernels states"]  # each kernel's V* at stage 0


@register
class OMBRL(PlanningAgent):
    """Follows the optimal policy of the most promising kernel among those that are likely enough.

    A kernel is kept while its log-likelihood is within `bonus` x 4 log(episodes x kernels / delta) of the
    best. Its promise is its optimal value, averaged over the first states seen so far.

    Args:
        model: `Finite(kernels)`, of shape [kernels, states, actions, states]. One must be the true one.
        bonus: A multiplier on the threshold.
        delta: The failure probability.
    """

    model: Finite = part(Finite)
    bonus: float = real(0.125, at_least=0)
    delta: float = real(0.05, above=0, below=1)

    @classmethod
    def paper(cls, model: Finite, **arguments: Any) -> "PaperOMBRL":
        """The algorithm with its theorem's threshold."""
        return PaperOMBRL(model, **arguments)

    def validate(self, spec: Spec) -> None:
        super().validate(spec)
        assert isinstance(spec, MDPSpec)
        require_kernels(self.model, spec)

    def start_model(self, key: Array, spec: MDPSpec) -> Evidence:
        zeros = jnp.zeros((len(self.model.parameters), spec.states), float_dtype())
        return Evidence(zeros[:, 0], zeros[0].astype(jnp.int32), zeros)

    def start(self, key: Array, spec: MDPSpec) -> Knowledge:
        return self._solve_all(key, AgentState(spec, super().start(key, spec), Status.fresh()))

    def plan(self, key: Array, state: AgentState) -> Plan:
        log_likelihoods, starts, values = state.learned.model
        threshold = self.bonus * 4 * (math.log(state.spec.rounds * len(values)) - jnp.log(self.delta))
        promise = einsum("ns,s->n", values, as_float(jnp.where(starts.any(), starts, 1)))
        best, _ = masked_argmax(key, promise, log_likelihoods >= -threshold)
        return self._solve_one(key, state, self.model.parameters[best])

    def learn_model(
        self, key: Array, state: AgentState, episode: Trajectory, step: Array
    ) -> tuple[Evidence, Info, Array]:
        log_likelihoods, starts, values = state.learned.model
        chances = as_float(self.model.parameters[:, episode.states, episode.actions, episode.next_states])
        log_likelihoods += jnp.where(episode.active[None], jnp.log(chances), 0).sum(axis=1)
        best = log_likelihoods.max()
        evidence = Evidence(log_likelihoods - best, starts.at[episode.states[0]].add(1), values)
        return evidence, {}, first_fault((best == -jnp.inf, Code.IMPOSSIBLE_TRANSITION))

    def learn(
        self, key: Array, state: AgentState, sample: Trajectory, step: Array
    ) -> tuple[Knowledge, Info, Array]:
        known, info, code = super().learn(key, state, sample, step)
        # The kernels' values change only with the terminal states, and with rewards that are being learned.
        stale = (known.facts.terminal != state.learned.facts.terminal).any()
        if known.facts.rewards is not None:
            stale |= sample.active[0] & (code == Code.OK.value)
        return (
            when(stale, lambda known: self._solve_all(key, state.replace(learned=known)), known),
            info,
            code,
        )

    def _solve_one(self, key: Array, state: AgentState, probs: Array) -> Plan:
        kernel = Transitions.of(probs)
        return self.solve(state, self.rewards(key, state), lambda stage, values: kernel.expect(values))

    def _solve_all(self, key: Array, state: AgentState) -> Knowledge:
        values = jax.vmap(lambda probs: self._solve_one(key, state, probs).values[0])(self.model.parameters)
        return state.learned._replace(model=state.learned.model._replace(values=values))


@register_as("OMBRL.paper")
class PaperOMBRL(OMBRL):
    """O-MBRL with its theorem's threshold. See `OMBRL`."""

    bonus: float = real(1.0, at_least=0)
