"""One grid of agents on one environment: compiled once, then run in chunks of seeds."""

import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mlr_jax.core.agent import AgentState
from mlr_jax.core.environment import Environment
from mlr_jax.core.limits import count_bytes, refuse_large_state
from mlr_jax.core.status import Status
from mlr_jax.sweep import devices, program
from mlr_jax.sweep.program import Grid, Recording

_RECORDS_PER_CALL = 250
# Calls grow until they take this long, which keeps both the progress bar and Ctrl-C responsive.
_CALL_SECONDS = 0.1


class Plan(NamedTuple):
    """What all the jobs of one sweep have in common."""

    recorded: np.ndarray  # the number of rounds played at each record
    seeds: int
    seed: int
    recording: Recording
    keep_states: bool
    workers: int


class Output(NamedTuple):
    """Host arrays whose leading axes are [seeds, grid points], and then records for metrics and probes."""

    metrics: dict[str, np.ndarray]
    probes: dict[str, Any]
    status: Status
    states: AgentState | None


@functools.cache
def _jitted() -> tuple[Any, Any]:
    """Made on first use, because asking for the device at import would start JAX's backend."""
    return (
        jax.jit(program.begin, static_argnums=0, compiler_options=devices.compiler_options(runs_once=True)),
        jax.jit(
            program.advance,
            static_argnums=0,
            donate_argnames="carry",
            compiler_options=devices.compiler_options(),
        ),
    )


class Job:
    """Building a job traces it, so mistakes surface before anything is compiled or run."""

    def __init__(self, grid: Grid, env: Environment, plan: Plan) -> None:
        began = time.perf_counter()
        self.plan = plan
        spec = env.spec(int(plan.recorded[-1]))
        grid.agent.validate(spec)
        self._grid, self._env, self._spec, self._root = jax.device_put(
            (grid, env, spec, np.uint32(plan.seed))
        )

        self.chunk = devices.chunk_size(
            plan.seeds, self._bytes_per_seed(), plan.workers, spec.kind == "episode"
        )
        seed_ids = jax.ShapeDtypeStruct((self.chunk,), jnp.uint32)
        marks = jax.ShapeDtypeStruct((_RECORDS_PER_CALL + 1,), jnp.int32)
        begin, advance = _jitted()
        begin = begin.lower(plan.recording, self._grid, self._env, self._spec, self._root, seed_ids)
        carry = begin.out_info
        advance = advance.lower(plan.recording, self._grid, self._env, self._root, seed_ids, carry, marks)
        self._lowered = begin, advance

        metrics, probes = jax.tree.map(
            lambda leaf: self._for_all_seeds(leaf, (len(plan.recorded), *leaf.shape[3:])), advance.out_info[1]
        )
        status, states = jax.tree.map(
            lambda leaf: self._for_all_seeds(leaf, leaf.shape[2:]),
            (carry.agent.status, carry.agent if plan.keep_states else None),
        )
        self.output_shapes = Output(metrics, probes, status, states)
        self.compile_seconds = time.perf_counter() - began

    def _for_all_seeds(self, leaf: Any, rest: tuple[int, ...]) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((self.plan.seeds, self._grid.size, *rest), leaf.dtype)

    def _bytes_per_seed(self) -> int:
        """The memory that a round touches: every grid point's state, and the scene that they share."""

        def one_seed(key: jax.Array) -> Any:
            env_state = self._env.init(key, self._spec)
            states = self._grid.map(lambda agent: agent.init(key, self._spec))
            return states, self._env.observe(key, env_state, jnp.int32(0))

        shapes = jax.eval_shape(one_seed, jax.ShapeDtypeStruct((), jax.random.key(0).dtype))
        refuse_large_state("the agents and the environment", shapes)
        return count_bytes(shapes)

    def compile(self) -> None:
        began = time.perf_counter()
        self._begin, self._advance = (lowered.compile() for lowered in self._lowered)
        self.compile_seconds += time.perf_counter() - began

    def run(self, report: Callable[[int], None]) -> Output:
        """Run every seed, and `report` each batch of rounds played, summed over seeds and grid points."""
        output = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), self.output_shapes)
        stop = threading.Event()
        with ThreadPoolExecutor(self.plan.workers) as pool:
            try:
                firsts = range(0, self.plan.seeds, self.chunk)
                list(pool.map(lambda first: self._run_chunk(first, output, report, stop), firsts))
            finally:
                stop.set()
        return output

    def _run_chunk(
        self, first: int, output: Output, report: Callable[[int], None], stop: threading.Event
    ) -> None:
        recorded = self.plan.recorded
        count = min(self.chunk, self.plan.seeds - first)
        # The last chunk is padded with further seeds, whose results are discarded.
        seed_ids = np.arange(first, first + self.chunk, dtype=np.uint32)
        carry = self._begin(self._grid, self._env, self._spec, self._root, seed_ids)

        seeds, points = slice(first, first + count), slice(None)
        played, done, span = 0, 0, 16
        while done < len(recorded) and not stop.is_set():
            began = time.perf_counter()
            due = recorded[done : done + _RECORDS_PER_CALL]
            until = min(played + span, int(due[-1]))
            reached = int(np.searchsorted(due, until, side="right"))
            marks = np.full(_RECORDS_PER_CALL + 1, until, np.int32)
            marks[: reached + 1] = [played, *due[:reached]]
            carry, records = self._advance(self._grid, self._env, self._root, seed_ids, carry, marks)
            _store((output.metrics, output.probes), (seeds, points, slice(done, done + reached)), records)
            report((until - played) * count * self._grid.size)
            rate = (until - played) / (time.perf_counter() - began)
            played, done, span = until, done + reached, max(1, int(rate * _CALL_SECONDS))

        final = carry.agent.status, carry.agent if self.plan.keep_states else None
        _store((output.status, output.states), (seeds,), final)


def _store(destination: Any, where: tuple[slice, ...], source: Any) -> None:
    """Fill a part of each array from the start of the matching one, which leaves the padding behind."""
    for whole, values in zip(jax.tree.leaves(destination), jax.tree.leaves(source), strict=True):
        part = whole[where]
        part[...] = np.asarray(values)[tuple(map(slice, part.shape))]
