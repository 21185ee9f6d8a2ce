"""The memory that one seed needs, which decides how many play together."""

from typing import Any

import jax
import jax.numpy as jnp

from mlr_jax.core.limits import count_bytes, refuse_large_state
from mlr_jax.sweep.grids import Grid
from mlr_jax.sweep.problem import Problem

_SHORT_HORIZON = 64


class Footprint:
    """The bytes of every grid point's state, and of the scene or MDP that they share."""

    def __init__(self, grid: Grid, problem: Problem) -> None:
        self._grid, self._problem = grid, problem
        shapes = self._shapes_at(problem.agent_spec.rounds)
        refuse_large_state("the agents and the environment", shapes)
        self.whole = count_bytes(shapes)

    def without_logs(self) -> int:
        """Less what grows with the horizon. This traces the agents' start again."""
        try:
            return count_bytes(self._shapes_at(min(self._problem.agent_spec.rounds, _SHORT_HORIZON)))
        except Exception:  # an agent may well refuse a horizon that it was not given, and this is only a hint
            return self.whole

    def _shapes_at(self, rounds: int) -> Any:
        env, spec = self._problem.env, self._problem.agent_spec.replace(rounds=rounds)

        def one_seed(key: jax.Array) -> Any:
            states = self._grid.map(lambda agent: agent.init(key, spec))
            world = env.init(key, self._problem.env_spec)
            # An episode reads its whole MDP, but a bandit's round reads only one row of a table.
            return states, env.observe(key, world, jnp.int32(0)), world if spec.kind == "episode" else None

        return jax.eval_shape(one_seed, jax.ShapeDtypeStruct((), jax.random.key(0).dtype))
