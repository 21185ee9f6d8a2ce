"""What the model-based agents share: plan once an episode, act greedily, and learn from the trajectory."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.agents.episodic.facts import Facts
from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.environment import Scene
from mlr_jax.core.errors import InputError
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, choose, epsilon
from mlr_jax.core.observations import Decision
from mlr_jax.core.specs import Spec
from mlr_jax.core.status import Code, earliest
from mlr_jax.core.trajectories import Trajectory
from mlr_jax.kernels.bellman import Backup, Plan, at_stage, backward_induction


class Knowledge(NamedTuple):
    model: Any  # the agent's own statistics of the transitions
    facts: Facts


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

    def validate(self, spec: Spec) -> None:
        super().validate(spec)
        if isinstance(spec, MDPSpec) and spec.box is not None:
            raise InputError(f"{type(self).__name__} needs finitely many states; OPO plays continuous ones")

    def start(self, key: Array, spec: MDPSpec) -> Knowledge:
        return Knowledge(self.start_model(key, spec), Facts.none(spec))

    def decide(self, key: Array, state: AgentState, observation: None) -> Decision:
        plan = self.plan(key, state)
        return Decision(plan.greedy(), plan.q.mT)

    def learn(
        self, key: Array, state: AgentState, sample: Trajectory, step: Array
    ) -> tuple[Knowledge, Info, Array]:
        model, info, fit_code = self.learn_model(key, state, sample, step)
        facts, code = state.learned.facts.after(state.spec, sample)
        code = earliest(code, fit_code)
        kept = (code == Code.OK.value) & ~sample.is_refused
        return choose(kept, Knowledge(model, facts), state.learned), info, code

    def rewards(self, key: Array, state: AgentState) -> Float[Array, "*horizon actions states"]:
        """The rewards to plan with."""
        return state.learned.facts.reward_bounds(state.spec, state.status.updates)

    def solve(self, state: AgentState, rewards: Array, future: Backup, cap: Any = None) -> Plan:
        """Plan with Q_h = r_h + future(h, V_h+1), which is clipped to [0, cap(h)] if there is a cap."""

        def backup(stage: Array, next_values: Array) -> Array:
            q = at_stage(rewards, stage) + future(stage, next_values)
            q = q if cap is None else jnp.clip(q, 0, cap(stage))
            return jnp.where(state.learned.facts.terminal[None], 0, q)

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
