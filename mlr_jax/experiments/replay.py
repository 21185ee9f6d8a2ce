"""`replay`: one seed of a sweep, round by round."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp

from mlr_jax.core.agent import Agent
from mlr_jax.core.config import as_count
from mlr_jax.core.environment import Environment
from mlr_jax.experiments.settings import number, problems_for, schedule_of
from mlr_jax.sweep.keys import seed_streams
from mlr_jax.sweep.problem import Log
from mlr_jax.sweep.rounds import Round, play, start, warm_up

_warm_up = jax.jit(warm_up)


def replay(
    agent: Agent,
    env: Environment,
    *,
    rounds: int,
    seed_id: int = 0,
    seed: int = 0,
    batch: int = 1,
    delay: int = 0,
    warm_start: int | Log = 0,
) -> Iterator[Round]:
    """Play seed `seed_id` of the `run` with these arguments through the step functions.

    The draws are those of the sweep. Yields each `Round` as it is played.
    """
    streams = seed_streams(jnp.uint32(number("seed", seed)), jnp.uint32(as_count(seed_id, 0, name="seed_id")))
    (problem,) = problems_for([agent], [env], rounds, schedule_of(batch, delay, warm_start))
    problem = problem.replace(schedule=jax.device_put(problem.schedule))
    position = start(agent, problem, streams)
    for step in range(-problem.schedule.logged, 0):
        position = _warm_up(agent, problem, streams, position, jnp.int32(step))
    for step in range(rounds):
        played, position = play(agent, problem, streams, position, jnp.int32(step))
        yield played
