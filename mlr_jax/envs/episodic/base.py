"""Playing a policy in a finite MDP, with its exact regret."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mlr_jax.core.arrays import ROW_SUM_TOLERANCE, require_distributions
from mlr_jax.core.environment import Environment, Metrics, Scene
from mlr_jax.core.episodes import Episode, Policy
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float
from mlr_jax.core.specs import expect_shape
from mlr_jax.kernels.bellman import Transitions, at_stage, backward_induction, evaluate_policy
from mlr_jax.kernels.draws import cumulative, pick, uniform


class Tables(NamedTuple):
    """One instance of a problem.

    Attributes:
        transitions: The chance of each next state, or of each entry of `successors` if they are given.
        rewards: They may also have a leading axis of stages.
        start: The first state, or each state's chance of being it.
    """

    transitions: Float[Any, "states actions successors"]
    rewards: Float[Any, "*horizon states actions"]
    start: Any = 0
    successors: Any = None


class Solved(NamedTuple):
    """An instance with its solution, in the planner's order of axes."""

    transitions: Transitions
    sums: Float[Array, "pairs successors"]  # cumulative chances
    start: Float[Array, "states"]  # the same
    rewards: Float[Array, "*horizon actions states"]
    q: Float[Array, "horizon actions states"]
    gaps: Float[Array, "horizon actions states"]
    variances: Float[Array, "horizon actions states"]


class EpisodicEnvironment(Environment):
    """A finite MDP. A subclass implements `spec` and `draw`.

    The metrics are "regret", from exact policy evaluation at the episode's first state, and
    "total_variance", the Var* of (5.3) along the trajectory.
    """

    @abc.abstractmethod
    def spec(self, rounds: int) -> MDPSpec: ...

    @abc.abstractmethod
    def draw(self, key: Array, spec: MDPSpec) -> Tables:
        """One seed's instance. It runs under jit."""

    def tables(self, key: Array | None = None) -> Tables:
        """An instance as dense float64 NumPy arrays. The key matters only where seeds draw their own."""
        spec = self.spec(1)
        with jax.enable_x64(True):
            drawn = jax.device_get(self._draw_checked(jax.random.key(0) if key is None else key, spec))
        transitions = np.asarray(drawn.transitions, float)
        if drawn.successors is not None:
            transitions = np.zeros((spec.states, spec.actions, spec.states))
            states, actions, _ = np.indices(drawn.successors.shape, sparse=True)
            np.add.at(transitions, (states, actions, drawn.successors), drawn.transitions)
        require_distributions("transitions", transitions)
        return Tables(transitions, np.asarray(drawn.rewards, float), np.asarray(drawn.start, float))

    def optimal_value(self, key: Array | None = None) -> float:
        """V* of that instance at the start, computed in float64."""
        tables = self.tables(key)
        with jax.enable_x64(True):
            return float(np.asarray(_solve(tables, self.spec(1).horizon).q)[0].max(axis=0) @ tables.start)

    def init(self, key: Array, spec: MDPSpec) -> Solved:
        solved = _solve(self._draw_checked(key, spec), spec.horizon)
        # Q* can pass the bound on the return only where no episode goes, and agents need not bound it there.
        return solved._replace(q=jnp.minimum(solved.q, spec.return_bound))

    def _draw_checked(self, key: Array, spec: MDPSpec) -> Tables:
        """The instance, with a distribution as its start."""
        transitions, rewards, start, successors = self.draw(key, spec)
        pairs = spec.states, spec.actions
        targets = spec.states if successors is None else jnp.shape(successors)[-1]
        transitions = expect_shape(
            "transitions", transitions, (*pairs, targets), "(states, actions, next states)"
        )
        rewards = expect_shape(
            "rewards", rewards, (spec.horizon, *pairs) if jnp.ndim(rewards) == 3 else pairs
        )
        if jnp.ndim(start) == 0:
            start = jnp.arange(spec.states, dtype=jnp.int32) == jnp.asarray(start, jnp.int32)
        return Tables(transitions, rewards, expect_shape("start", start, (spec.states,)), successors)

    def observe(self, key: Array, state: Solved, step: Array) -> Scene:
        return Scene(None, means=state.q.mT)

    def respond(self, key: Array, state: Solved, scene: Scene, action: Policy) -> tuple[Solved, Any, Metrics]:
        states, pairs = roll_out(key, state, action)

        def along_episode(table: Array) -> Array:
            rows = table.reshape(*table.shape[:-2], -1)
            return jax.vmap(_entry, (0 if table.ndim == 3 else None, 0))(rows, pairs)

        # As the expected sum of the gaps, the regret of an optimal policy is exactly 0.
        regrets = evaluate_policy(state.transitions, state.gaps, action.table.mT)
        metrics = {"regret": regrets[states[0]], "total_variance": along_episode(state.variances).sum()}
        episode = Episode(
            states, pairs // len(regrets), along_episode(state.rewards), jnp.ones(len(pairs), bool)
        )
        return state, episode, metrics


def _solve(tables: Tables, horizon: int) -> Solved:
    transitions, rewards = Transitions.of(tables.transitions, tables.successors), as_float(tables.rewards).mT
    q, values = backward_induction(
        lambda stage, values: at_stage(rewards, stage) + transitions.expect(values),
        horizon,
        rewards.shape[-1],
    )
    sums = cumulative(transitions.probs).reshape(len(transitions.probs), -1).T
    start = cumulative(as_float(tables.start))
    # Traced tables cannot raise, so a bad one gives a regret of NaN, which fails its seed.
    errors = abs(jnp.append(sums[:, -1], start[-1]) - 1)
    valid = (errors <= 2 * ROW_SUM_TOLERANCE).all() & (transitions.probs >= 0).all()
    variances = jax.lax.map(transitions.variance, values[1:])
    return Solved(
        transitions, sums, start, rewards, q, jnp.where(valid, values[:-1, None] - q, jnp.nan), variances
    )


def roll_out(key: Array, mdp: Solved, policy: Policy) -> tuple[Array, Array]:
    """The states visited, and each step's pair as action x states + state."""
    horizon, count, _ = policy.table.shape
    action_draws, state_draws = uniform(key, (2, horizon + 1))
    first = pick(mdp.start, state_draws[-1])
    # One draw settles a stage's action in every state, which leaves little for the loop.
    actions = pick(cumulative(policy.table.transpose(2, 0, 1)), action_draws[:-1, None])
    pairs = actions * count + jnp.arange(count, dtype=jnp.int32)[None]

    def one_step(state: Array, stage: tuple[Array, Array]) -> tuple[Array, Array]:
        pair = _entry(stage[0], state)
        reached = pick(_entry(mdp.sums, pair), stage[1])
        if mdp.transitions.successors is not None:
            reached = _entry(mdp.transitions.successors.ravel(), reached * len(mdp.sums) + pair)
        return reached, pair

    last, taken = jax.lax.scan(one_step, first, (pairs, state_draws[:-1]))
    return jnp.append(taken % count, last), taken


def _entry(table: Array, index: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(table, index, keepdims=False, allow_negative_indices=False)
