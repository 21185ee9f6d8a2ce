"""What the model-based agents share: plan once an episode, act greedily, and learn from the trajectory."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from mlr_jax.agents.episodic.rewards import RewardTally
from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.environment import Scene
from mlr_jax.core.mdp_spec import MDPSpec, Trajectory
from mlr_jax.core.numerics import as_float, choose, epsilon
from mlr_jax.core.observations import Decision
from mlr_jax.core.status import Code, earliest, first_fault
from mlr_jax.kernels.bellman import Backup, Plan, at_stage, backward_induction


class Knowledge(NamedTuple):
    """What an agent has learned.

    Attributes:
        model: Its own statistics of the transitions.
        rewards: None if the spec has them.
        terminal: The states where an episode has ended early.
        passed: The states where one has gone on.
    """

    model: Any
    rewards: RewardTally | None
    terminal: Bool[Array, "states"]
    passed: Bool[Array, "states"]


class PlanningAgent(Agent):
    """A subclass implements `start_model`, `plan` and `learn_model`. Values are in the rewards' own units."""

    accepts: ClassVar[tuple[str, ...]] = ("episode",)

    @abc.abstractmethod
    def start_model(self, key: Array, spec: MDPSpec) -> Any: ...

    @abc.abstractmethod
    def plan(self, key: Array, state: AgentState) -> Plan: ...

    @abc.abstractmethod
    def learn_model(
        self, key: Array, state: AgentState, episode: Trajectory, step: Array
    ) -> tuple[Any, Info, Array]:
        """The new statistics, the info and a status code. They are discarded unless all went well."""

    def start(self, key: Array, spec: MDPSpec) -> Knowledge:
        rewards = RewardTally.empty(spec) if spec.rewards is None else None
        nowhere = jnp.zeros(spec.states, bool)
        return Knowledge(self.start_model(key, spec), rewards, nowhere, nowhere)

    def decide(self, key: Array, state: AgentState, observation: None) -> Decision:
        plan = self.plan(key, state)
        return Decision(plan.greedy(), plan.q.mT)

    def learn(
        self, key: Array, state: AgentState, sample: Trajectory, step: Array
    ) -> tuple[Knowledge, Info, Array]:
        known = state.learned
        model, info, code = self.learn_model(key, state, sample, step)
        left = sample.active[None] & (
            jnp.arange(state.spec.states, dtype=jnp.int32)[:, None] == sample.states[None]
        )
        terminal, passed = known.terminal | sample.terminal, known.passed | left.any(axis=1)
        code = earliest(first_fault(((terminal & passed).any(), Code.INCONSISTENT_ENDING)), code)
        learned = Knowledge(model, known.rewards and known.rewards.add(state.spec, sample), terminal, passed)
        kept = (code == Code.OK.value) & (sample.active[0] | sample.terminal.any())
        return choose(kept, learned, known), info, code

    def rewards(self, key: Array, state: AgentState) -> Float[Array, "*horizon actions states"]:
        """The rewards to plan with."""
        if state.learned.rewards is None:
            return state.spec.rewards.mT
        return state.learned.rewards.upper_bounds(state.spec, state.status.updates)

    def solve(self, state: AgentState, rewards: Array, future: Backup, cap: Any = None) -> Plan:
        """Plan with Q_h = r_h + future(h, V_h+1), which is clipped to [0, cap(h)] if there is a cap."""

        def backup(stage: Array, next_values: Array) -> Array:
            q = at_stage(rewards, stage) + future(stage, next_values)
            q = q if cap is None else jnp.clip(q, 0, cap(stage))
            return jnp.where(state.learned.terminal[None], 0, q)

        return backward_induction(backup, state.spec.horizon, state.spec.states)


class OptimisticAgent(PlanningAgent):
    """An agent whose Q is meant to be an upper bound on the optimal Q."""

    def audit(self, decision: Decision, info: Info, scene: Scene) -> Info:
        if scene.means is None or decision.scores is None:
            return {}
        rounding = 4 * len(scene.means) * epsilon() * scene.means.max()
        return {"q_bound_held": (scene.means - rounding <= decision.scores).all()}


def remaining(spec: MDPSpec, stage: Any) -> Array:
    """The most reward that can be collected from a stage on."""
    return jnp.minimum(spec.return_bound, spec.max_reward * as_float(spec.horizon - stage))


def episode_number(state: AgentState) -> Array:
    """k, counted from 1."""
    return as_float(state.status.updates + 1)
