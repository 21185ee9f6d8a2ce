"""Rewards that are revealed after each episode, with regret against the best fixed policy in hindsight."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.environment import Environment, Metrics, Scene
from mlr_jax.core.episodes import Episode, Policy
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, fold, weighted_sum
from mlr_jax.core.specs import expect_shape
from mlr_jax.envs.episodic.adversaries import Adversary
from mlr_jax.kernels.bellman import Transitions, backward_induction, evaluate_policy
from mlr_jax.kernels.summation import RunningSum


class World(NamedTuple):
    """One instance, on the points where values are computed. The spec's states come first among them."""

    transitions: Transitions
    goals: Float[Array, "goals actions points"]
    start: Float[Array, "points"]
    private: Any


class Ledger(NamedTuple):
    world: World
    spec: MDPSpec
    memory: Any  # the adversary's
    offered: RunningSum  # the reward functions so far
    earned: RunningSum  # the values of the policies played


class AdversarialEnvironment(Environment):
    """An episode's reward is the sum of the goals as the adversary scales them, capped at max_reward.

    The metrics are "value", the sum of the played policies' values, and "regret": the value of the best
    policy for the summed rewards, less that.
    """

    @abc.abstractmethod
    def opponent(self) -> Adversary: ...

    @abc.abstractmethod
    def world(self, key: Array, spec: MDPSpec) -> World: ...

    @abc.abstractmethod
    def roll_out(
        self, key: Array, world: World, policy: Policy
    ) -> tuple[Array, Array, Float[Array, "goals horizon"]]:
        """The states, the actions, and each goal's reward at each step."""

    def at_points(self, policy: Policy) -> Float[Array, "horizon actions points"]:
        return policy.table.mT

    def init(self, key: Array, spec: MDPSpec) -> Ledger:
        world = self.world(key, spec)
        sums = (RunningSum(zeros, zeros) for zeros in (jnp.zeros_like(world.goals[0]), as_float(0)))
        return Ledger(world, jax.tree.map(jnp.asarray, spec), self.opponent().start(len(world.goals)), *sums)

    def observe(self, key: Array, state: Ledger, step: Array) -> Scene:
        goals = len(state.world.goals)
        scales = self.opponent().scales(state.memory, step, goals)
        scales = as_float(expect_shape("an adversary's scales", scales, (goals,), "(goals,)"))
        # A scale out of range makes the rewards NaN, which fails the seed.
        return Scene(None, private=jnp.where((scales >= 0) & (scales <= 1), scales, jnp.nan))

    def respond(
        self, key: Array, state: Ledger, scene: Scene, action: Policy
    ) -> tuple[Ledger, Episode, Metrics]:
        world, spec, scales = state.world, state.spec, scene.private
        states, actions, gains = self.roll_out(key, world, action)
        table, rewards = (
            jnp.minimum(weighted_sum(scales, part), spec.max_reward) for part in (world.goals, gains)
        )
        value = (world.start * evaluate_policy(world.transitions, table, self.at_points(action))).sum()
        state = state._replace(
            memory=self.opponent().watch(state.memory, scales, fold(jnp.add, gains, axis=1)),
            offered=state.offered.add(table),
            earned=state.earned.add(value),
        )
        return (
            state,
            Episode(states, actions, rewards, jnp.ones(spec.horizon, bool), table.T[: spec.states]),
            {},
        )

    def totals(self, state: Ledger) -> Metrics:
        world, offered = state.world, state.offered.value
        plan = backward_induction(
            lambda stage, values: offered + world.transitions.expect(values),
            state.spec.horizon,
            len(world.start),
        )
        return {
            "regret": (world.start * plan.values[0]).sum() - state.earned.value,
            "value": state.earned.value,
        }
