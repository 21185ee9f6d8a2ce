"""Algorithm 1 of "Optimistic Policy Optimization with General Function Approximations", less its constants.

`opo` supplies practical constants and `opo_paper` the theorem's.
"""

import abc
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.agents.episodic.facts import Facts
from mlr_jax.agents.episodic.planning import episode_number, remaining
from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.episodes import Policy
from mlr_jax.core.errors import InputError
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Units
from mlr_jax.core.numerics import choose, float_dtype, fold
from mlr_jax.core.observations import Decision
from mlr_jax.core.specs import Spec
from mlr_jax.core.status import Code, earliest
from mlr_jax.core.trajectories import Trajectory
from mlr_jax.kernels.bellman import at_stage
from mlr_jax.kernels.standardise import extremes, standardised
from mlr_jax.transitions.choice import stages_of
from mlr_jax.transitions.stages import Confidence, Samples, StageModel


class Learned(NamedTuple):
    """Functions of the state are tables over the states, or over the quadrature nodes."""

    model: Any
    facts: Facts
    total: Float[Array, "horizon actions states"]  # the sum of every Q so far, less each state's largest
    q: Float[Array, "horizon actions states"]  # the last


class PolicyOptimisation(Agent):
    accepts: ClassVar[tuple[str, ...]] = ("episode",)
    standardise = True
    if TYPE_CHECKING:
        model, share_stages = None, False  # fields of each subclass

    @abc.abstractmethod
    def confidence(self, spec: MDPSpec, k: ArrayLike) -> Confidence:
        """The confidence set's size in episode k, counted from 1."""

    @abc.abstractmethod
    def policy(self, state: AgentState) -> Float[Array, "horizon actions states"]:
        """Line 6."""

    def state_values(self, q: Float[Array, "actions states"], probs: Array) -> Float[Array, "states"]:
        return fold(jnp.add, probs * q)  # line 14

    def stages(self, spec: MDPSpec) -> StageModel:
        # The last stage needs no kernel, because the value after it is 0.
        return stages_of(self.model, spec, 1 if self.share_stages else max(1, spec.horizon - 1))

    def validate(self, spec: Spec) -> None:
        super().validate(spec)
        assert isinstance(spec, MDPSpec)
        self.stages(spec).validate()

    def start(self, key: Array, spec: MDPSpec) -> Learned:
        zeros = jnp.zeros((spec.horizon, spec.actions, spec.states), float_dtype())
        return Learned(self.stages(spec).init(key, self.confidence(spec, 1)), Facts.none(spec), zeros, zeros)

    def decide(self, key: Array, state: AgentState, observation: None) -> Decision:
        return Decision(Policy(self.policy(state).mT, box=state.spec.box), state.learned.q.mT)

    def learn(
        self, key: Array, state: AgentState, sample: Trajectory, step: Array
    ) -> tuple[Learned, Info, Array]:
        spec, old = state.spec, state.learned
        facts, code = old.facts.after(spec, sample)
        kept = (code == Code.OK.value) & ~sample.is_refused
        confidence = self.confidence(spec, episode_number(state))
        q, functions = self._evaluate(state, self._rewards(state, facts, sample), facts, confidence)

        model = old.model
        if spec.horizon > 1:
            kernels = jnp.arange(spec.horizon - 1, dtype=jnp.int32) * int(not self.share_stages)
            steps = sample.states, sample.actions, sample.next_states, sample.active & kept
            samples = Samples(kernels, *(part[:-1] for part in steps), functions)  # type: ignore[call-arg]
            model, fit_code = self.stages(spec).learn(model, samples, confidence, step)  # the next line 11
            code = earliest(code, fit_code)
        total = old.total + q  # (3.2)
        total -= fold(jnp.maximum, total, axis=1)[:, None]
        return Learned(model, *choose(kept, (facts, total, q), old[1:])), {}, code

    def _rewards(self, state: AgentState, facts: Facts, sample: Trajectory) -> Array:
        if sample.reward_function is not None:
            return sample.reward_function.mT
        if state.spec.rewards is None and facts.rewards is None:
            raise InputError(
                "with continuous states, give the rewards at the box's points: as the spec's rewards, or as "
                "each episode's reward_function"
            )
        return facts.reward_bounds(state.spec, state.status.updates)

    def _evaluate(
        self, state: AgentState, rewards: Array, facts: Facts, confidence: Confidence
    ) -> tuple[Array, Array]:
        """Lines 12 to 14: every Q_h, and every V_h+1 but the last as it is regressed."""
        spec, policy = state.spec, self.policy(state)
        optimist = self.stages(spec).optimist(state.learned.model, confidence)

        def with_rewards(stage: Any, future: Any) -> tuple[Array, Array]:
            q = jnp.where(facts.terminal[None], 0, at_stage(rewards, stage) + future)
            q = jax.lax.optimization_barrier(q)
            return self.state_values(q, policy[stage]), q

        def one_stage(values: Array, stage: Array) -> tuple[Array, Any]:
            function, units = values / spec.max_reward, Units(0, spec.max_reward)
            limits: Any = 0, None
            if self.standardise:
                (function, units), limits = standardised(values), extremes(values)
            bound = units.to_reward(optimist(stage * int(not self.share_stages), function))
            values, q = with_rewards(stage, jnp.minimum(jnp.clip(bound, *limits), remaining(spec, stage + 1)))
            return values, (q, function)

        values, last = with_rewards(spec.horizon - 1, 0)
        stages = jnp.arange(spec.horizon - 1, dtype=jnp.int32)
        _, (q, functions) = jax.lax.scan(one_stage, values, stages, reverse=True)
        return jnp.concatenate([q, last[None]]), functions


def exponential_weights(state: AgentState, step_size: ArrayLike) -> Float[Array, "horizon actions states"]:
    """(3.1), for Q in units of the largest reward."""
    weights = jnp.exp(step_size / state.spec.max_reward * state.learned.total)
    return weights / fold(jnp.add, weights, axis=1)[:, None]
