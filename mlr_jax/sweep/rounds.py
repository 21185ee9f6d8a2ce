"""One seed's start and one round of its play. Sweeps and replays both use these."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.config import as_count
from mlr_jax.core.environment import Environment, Metrics, Scene
from mlr_jax.core.observations import Decision
from mlr_jax.core.specs import Spec
from mlr_jax.sweep.keys import RoundKeys, round_keys, seed_streams, start_keys

MAX_SEED = 2**32 - 1


class Round(struct.PyTreeNode):
    """Everything about one round of one seed. Users' metrics and probes are functions of this.

    Attributes:
        step: The round, counted from 0.
        keys: The keys that the round used, such as `keys.select` and `keys.update`.
        scene: The observation, with the true means and variances where they are known.
        decision: What `select` returned.
        feedback: The reward, the duel's outcome or the episode.
        metrics: The round's share of the environment's metrics, such as "regret".
        diagnostics: The info from `update`, and whether the agent's bounds held.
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


def start(agent: Agent, env: Environment, spec: Spec, streams: Array) -> tuple[AgentState, Any]:
    env_key, agent_key = start_keys(streams)
    return agent.init(agent_key, spec), env.init(env_key, spec)


def play(
    agent: Agent, env: Environment, streams: Array, state: AgentState, env_state: Any, step: Array
) -> tuple[Round, Any]:
    keys, scene = _observe(env, streams, env_state, step)
    if agent.told_variances:
        scene = scene.replace(observation=scene.observation.replace(variances=scene.variances))
    decision = agent.select(keys.select, state, scene.observation)
    env_state, feedback, metrics = _respond(env, keys.respond, env_state, scene, decision.action)
    state, info = agent.update(keys.update, state, scene.observation, decision.action, feedback, step)
    diagnostics = info | _audit(agent, decision, info, scene)
    return Round(step, keys, scene, decision, feedback, metrics, diagnostics, state), env_state


def replay(
    agent: Agent, env: Environment, *, rounds: int, seed_id: int = 0, seed: int = 0
) -> Iterator[Round]:
    """Play seed `seed_id` of `run(agent, env, rounds=rounds, seed=seed)` through the step functions.

    The draws are those of the sweep. Yields each `Round` as it is played.
    """
    streams = seed_streams(
        jnp.uint32(as_count(seed, 0, MAX_SEED, "seed")), jnp.uint32(as_count(seed_id, 0, name="seed_id"))
    )
    state, env_state = start(agent, env, env.spec(as_count(rounds, 1, name="rounds")), streams)
    for step in range(rounds):
        played, env_state = play(agent, env, streams, state, env_state, jnp.int32(step))
        state = played.state
        yield played


@jax.jit
def _observe(env: Environment, streams: Array, state: Any, step: Array) -> tuple[RoundKeys, Scene]:
    keys = round_keys(streams, step)
    return keys, env.observe(keys.observe, state, step)


@jax.jit
def _respond(env: Environment, key: Array, state: Any, scene: Scene, action: Any) -> tuple[Any, Any, Metrics]:
    return env.respond(key, state, scene, action)


@jax.jit
def _audit(agent: Agent, decision: Decision, info: Info, scene: Scene) -> Info:
    return agent.audit(decision, info, scene)
