"""One seed's start and one round of its play. Sweeps and replays both use these."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.environment import Environment, Metrics, Scene
from mlr_jax.core.observations import Decision
from mlr_jax.sweep.keys import RoundKeys, round_keys, start_keys
from mlr_jax.sweep.problem import Log, Problem, Schedule


class Round(struct.PyTreeNode):
    """Everything about one round of one seed. Users' metrics and probes are functions of this.

    Attributes:
        step: The round, counted from 0.
        keys: The keys that the round used, such as `keys.select` and `keys.update`.
        scene: The observation, with the true means and variances where they are known.
        decision: What `select` returned.
        feedback: The reward, the duel's outcome or the episode.
        metrics: The round's share of the environment's metrics, such as "regret".
        diagnostics: The info from `update`, and whether the agent's bounds held. It is empty if
            feedback is delayed or batched.
        state: The agent's state after the round.
    """

    step: Array
    keys: RoundKeys
    scene: Scene
    decision: Decision
    feedback: Any
    metrics: Metrics
    diagnostics: Info
    state: AgentState


class Position(struct.PyTreeNode):
    """One seed between rounds. `waiting` is a ring of the latest rounds, if feedback is not prompt."""

    agent: AgentState
    env: Any
    waiting: Log | None = None


def start(agent: Agent, problem: Problem, streams: Array) -> Position:
    env_key, agent_key = start_keys(streams)
    position = Position(
        agent.init(agent_key, problem.agent_spec), problem.env.init(env_key, problem.env_spec)
    )
    schedule = problem.schedule
    if schedule.is_prompt:
        return position
    entry = jax.eval_shape(lambda: _entry(_act(agent, problem, streams, position, jnp.int32(0))[0]))
    slots = min(schedule.batch + schedule.delay, position.agent.spec.rounds)
    return position.replace(
        waiting=jax.tree.map(lambda leaf: jnp.zeros((slots, *leaf.shape), leaf.dtype), entry)
    )


def warm_up(agent: Agent, problem: Problem, streams: Array, position: Position, step: Array) -> Position:
    """Learn a logged round. These have the steps before 0, so the later rounds keep their draws."""
    schedule = problem.schedule
    if schedule.logger is None:
        entry = _row(schedule.log, step + schedule.logged)
    else:
        logging = position.replace(agent=schedule.logger.init(start_keys(streams)[1], problem.agent_spec))
        played, env_state = _act(schedule.logger, problem, streams, logging, step)
        entry, position = (
            _entry(played.replace(scene=_as_told(agent, played.scene))),
            position.replace(env=env_state),
        )
    return position.replace(
        agent=_learn(agent, schedule, _keys(streams, step), position.agent, entry, step)[0]
    )


def play(
    agent: Agent, problem: Problem, streams: Array, position: Position, step: Array
) -> tuple[Round, Position]:
    played, env_state = _act(agent, problem, streams, position, step)
    if not problem.schedule.is_prompt:
        state, waiting = _deliver(agent, problem.schedule, streams, position, _entry(played), step)
        return played.replace(state=state), Position(state, env_state, waiting)
    state, info = _learn(agent, problem.schedule, played.keys, position.agent, _entry(played), step)
    diagnostics = info | _audit(agent, played.decision, info, played.scene)
    return played.replace(state=state, diagnostics=diagnostics), Position(state, env_state)


def _act(
    agent: Agent, problem: Problem, streams: Array, position: Position, step: Array
) -> tuple[Round, Any]:
    """The round before anything is learned from it, and the environment's next state."""
    keys = _keys(streams, step)
    scene = _as_told(
        agent, _observe(problem.env, keys.observe, position.env, step + problem.schedule.env_offset)
    )
    decision = agent.select(keys.select, position.agent, scene.observation)
    env_state, feedback, metrics = _respond(problem.env, keys.respond, position.env, scene, decision.action)
    return Round(step, keys, scene, decision, feedback, metrics, {}, position.agent), env_state


def _as_told(agent: Agent, scene: Scene) -> Scene:
    if not agent.told_variances:
        return scene
    return scene.replace(observation=scene.observation.replace(variances=scene.variances))


def _entry(played: Round) -> Log:
    return Log(played.scene.observation, played.decision.action, played.feedback)


def _row(log: Log | None, index: Array) -> Log:
    return jax.tree.map(lambda rows: rows[index], log)


def _learn(
    agent: Agent, schedule: Schedule, keys: RoundKeys, state: AgentState, entry: Log, step: Array
) -> tuple[AgentState, Info]:
    clock = step + schedule.logged
    return agent.update(keys.update, state, entry.observations, entry.actions, entry.feedback, clock)


@jax.jit
def _deliver(
    agent: Agent, schedule: Schedule, streams: Array, position: Position, entry: Log, step: Array
) -> tuple[AgentState, Log]:
    """Put this round in the ring, and learn the rounds that are due, in order."""
    slots = len(jax.tree.leaves(position.waiting)[0])
    waiting = jax.tree.map(lambda rows, row: rows.at[step % slots].set(row), position.waiting, entry)

    def learn(due: Array, state: AgentState) -> AgentState:
        return _learn(agent, schedule, _keys(streams, due), state, _row(waiting, due % slots), due)[0]

    end = jnp.where((step + 1) % schedule.batch == 0, step + 1 - schedule.delay, 0)
    return jax.lax.fori_loop(jnp.maximum(end - schedule.batch, 0), end, learn, position.agent), waiting


_keys = jax.jit(round_keys)


@jax.jit
def _observe(env: Environment, key: Array, state: Any, step: Array) -> Scene:
    return env.observe(key, state, step)


@jax.jit
def _respond(env: Environment, key: Array, state: Any, scene: Scene, action: Any) -> tuple[Any, Any, Metrics]:
    return env.respond(key, state, scene, action)


@jax.jit
def _audit(agent: Agent, decision: Decision, info: Info, scene: Scene) -> Info:
    return agent.audit(decision, info, scene)
