"""One grid of agents on one problem, traced and compiled for chunks of seeds that fit the memory."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from mlr_jax.core.limits import count_bytes
from mlr_jax.sweep import devices, program
from mlr_jax.sweep.devices import BY_SEED, SHARED, Layout
from mlr_jax.sweep.footprint import Footprint
from mlr_jax.sweep.grids import Grid
from mlr_jax.sweep.lanes.mapping import in_lanes
from mlr_jax.sweep.memory import Budget
from mlr_jax.sweep.problem import Problem, Schedule
from mlr_jax.sweep.program import Carry, Recording

RECORDS_PER_CALL = 250


class Plan(NamedTuple):
    """What all the jobs of one sweep have in common."""

    recorded: np.ndarray  # the number of rounds played at each record
    seeds: int
    seed: int
    schedule: Schedule
    recording: Recording
    keep_states: bool
    workers: int
    budget: Budget


@functools.lru_cache(maxsize=64)
def _jitted(recording: Recording, mesh: Mesh, is_laned: bool, options: tuple[Any, ...]) -> tuple[Any, Any]:
    begin: Any = functools.partial(program.begin, recording)
    advance: Any = functools.partial(
        program.advance, recording, over_seeds=in_lanes if is_laned else jax.vmap
    )
    if mesh.size > 1:
        # Each device runs its own seeds' loop, and they never communicate.
        shard = functools.partial(jax.shard_map, mesh=mesh, out_specs=BY_SEED, check_vma=False)
        begin = shard(begin, in_specs=(SHARED, SHARED, SHARED, BY_SEED))
        advance = shard(advance, in_specs=(SHARED, SHARED, SHARED, BY_SEED, BY_SEED, SHARED))
    by_seed = devices.sharding(mesh, BY_SEED)
    begin.__name__, advance.__name__ = "begin", "advance"  # for profiles and logs
    return (
        jax.jit(begin, out_shardings=by_seed, compiler_options=devices.compiler_options(runs_once=True)),
        jax.jit(advance, out_shardings=by_seed, donate_argnums=4, compiler_options=dict(options)),
    )


class Job:
    """Building a job traces it, so mistakes surface before anything is compiled or run.

    `seeds` is the number that this host is to play. The grid and the problem are already on the mesh.
    """

    layout: Layout

    def __init__(self, grid: Grid, problem: Problem, plan: Plan, mesh: Mesh, seeds: int) -> None:
        began = time.perf_counter()
        self.plan, self.points = plan, grid.size
        self._mesh, self._seeds, self._by_seed = mesh, seeds, devices.sharding(mesh, BY_SEED)
        self._fixed = grid, problem, jax.device_put(np.uint32(plan.seed), devices.sharding(mesh, SHARED))
        self._footprint = Footprint(grid, problem)
        self._widest = devices.best_width(self._footprint, seeds, problem.agent_spec.kind == "episode")
        layout = devices.lay_out_lanes(seeds, mesh.size, plan.workers, self._footprint.whole)
        if not (layout and program.suits_lanes(plan.recording, grid, problem)):
            layout = devices.lay_out(seeds, mesh.size, plan.workers, self._widest, max(1, seeds))
        self._trace(layout)
        self.compile_seconds = time.perf_counter() - began

    @property
    def chunk(self) -> int:
        return self.layout.width * self._mesh.size

    @property
    def is_compiled(self) -> bool:
        return bool(self._compiled)

    def _trace(self, layout: Layout) -> None:
        self.layout = layout
        begin, advance = _jitted(
            self.plan.recording, self._mesh, layout.in_lanes, tuple(devices.compiler_options().items())
        )
        seed_ids = jax.ShapeDtypeStruct((self.chunk,), jnp.uint32, sharding=self._by_seed)
        marks = jax.ShapeDtypeStruct((RECORDS_PER_CALL + 1,), jnp.int32, sharding=self._fixed[2].sharding)
        begin = begin.lower(*self._fixed, seed_ids)
        advance = advance.lower(*self._fixed, seed_ids, begin.out_info, marks)
        self.carry_shapes, self.record_shapes = advance.out_info
        self._lowered = begin, advance
        self._compiled: list[Any] = []

    def fit(self, results: int, data: int) -> None:
        """Make the chunks smaller if the budget needs it, by the compiler's figures once there are any."""
        began = time.perf_counter()
        state = count_bytes(self.carry_shapes) // self.chunk
        temporary = [
            analysis.temp_size_in_bytes // self.layout.width
            for compiled in self._compiled
            if (analysis := compiled.memory_analysis())
        ]
        working = (
            state + count_bytes(self.record_shapes) // self.chunk + max([self._footprint.whole, *temporary])
        )
        at_once = self.plan.budget.seeds_at_once(results, data, self._mesh.size, state, working)
        if self.layout.threads * self.layout.width > at_once:
            layout = devices.lay_out(self._seeds, self._mesh.size, self.layout.threads, self._widest, at_once)
            if layout.width != self.layout.width or self.layout.in_lanes:
                self._trace(layout)
            self.layout = layout
        self.compile_seconds += time.perf_counter() - began

    def compile(self) -> None:
        began = time.perf_counter()
        with ThreadPoolExecutor(self.plan.workers) as pool:
            self._compiled = list(pool.map(jax.stages.Lowered.compile, self._lowered))
        self.compile_seconds += time.perf_counter() - began

    def place(self, tree: Any) -> Any:
        """Spread arrays whose first axis is a chunk's seeds over the devices."""
        return jax.device_put(tree, self._by_seed)

    def begin(self, seed_ids: jax.Array) -> Carry:
        return self._compiled[0](*self._fixed, seed_ids)

    def advance(self, seed_ids: jax.Array, carry: Carry, marks: np.ndarray) -> tuple[Carry, Any]:
        return self._compiled[1](*self._fixed, seed_ids, carry, marks)
