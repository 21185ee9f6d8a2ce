"""The compiled part of a sweep: a scan over rounds, mapped over grid points and seeds."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int32, UInt32

from mlr_jax.core.agent import Agent
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float
from mlr_jax.kernels.summation import RunningSum
from mlr_jax.sweep.arrays import named_leaves
from mlr_jax.sweep.grids import Grid, map_one
from mlr_jax.sweep.keys import seed_streams
from mlr_jax.sweep.lanes.analysis import suits
from mlr_jax.sweep.problem import Problem
from mlr_jax.sweep.rounds import Position, Round, play, start, warm_up
from mlr_jax.sweep.trial import RESERVED_NAMES

Reading = Callable[[Round], Any]


@dataclasses.dataclass(frozen=True)
class Recording:
    """What to record besides the environment's metrics. It is static, so equal ones share a program."""

    metrics: tuple[tuple[str, Reading], ...] = ()
    probes: tuple[tuple[str, Reading], ...] = ()
    actions: bool = False
    diagnostics: bool = False

    def read(self, played: Round) -> tuple[dict[str, Array], dict[str, Array]]:
        """The round's terms of the cumulative metrics, and its probes."""
        terms = [*played.metrics.items(), *((name, metric(played)) for name, metric in self.metrics)]
        probes = [(name, probe(played)) for name, probe in self.probes]
        if self.actions:
            probes.append(("action", played.decision.action))
        if self.diagnostics:
            probes += played.diagnostics.items()
        names = [name for name, _ in terms + probes]
        for name in names:
            if names.count(name) > 1 or name in RESERVED_NAMES:
                raise InputError(f"the name {name!r} is already in use; give the metric or probe another")
        for name, leaf in named_leaves(dict(probes)).items():
            if getattr(jnp.asarray(leaf).dtype, "kind", None) not in tuple("biuf"):
                raise InputError(f"the probe {name!r} must be boolean or real, got {leaf.dtype}; convert it")
        for name, term in terms:
            if jnp.ndim(term) != 0:
                raise InputError(
                    f"the metric {name!r} must be one number a round, got shape {jnp.shape(term)}"
                )
        return {name: as_float(term) for name, term in terms}, dict(probes)


class Carry(struct.PyTreeNode):
    """One seed at one grid point, between rounds."""

    position: Position
    sums: dict[str, RunningSum]
    probes: dict[str, Any]


def begin(
    recording: Recording,
    grid: Grid,
    problem: Problem,
    root: Array,
    seed_ids: UInt32[Array, "seeds"],
) -> Carry:
    """Carries of shape [seeds, grid points] before the first round."""

    def one_seed(streams: Array, agent: Agent) -> Carry:
        position = start(agent, problem, streams)
        readings = jax.eval_shape(
            lambda: recording.read(play(agent, problem, streams, position, jnp.int32(0))[0])
        )
        zeros, probes = jax.tree.map(jnp.zeros_like, readings)
        return Carry(position, {name: RunningSum(zero, zero) for name, zero in zeros.items()}, probes)

    return _map(jax.vmap, one_seed, grid, root, seed_ids)


def advance(
    recording: Recording,
    grid: Grid,
    problem: Problem,
    root: Array,
    seed_ids: UInt32[Array, "seeds"],
    carry: Carry,
    marks: Int32[Array, "stops+1"],
    over_seeds: Callable[..., Any] = jax.vmap,
) -> tuple[Carry, tuple[dict[str, Array], dict[str, Any]]]:
    """Play from round `marks[0]`, and record the metrics and probes on reaching each later mark.

    The marks are data, so neither the stride nor the length of a call causes a compilation. They
    are also the one clock: it is not batched, so a periodic refit stays a real branch. The rounds
    of a warm start are those before 0.
    """
    stops = jnp.maximum(marks, 0)

    def one_seed(streams: Array, agent: Agent, carry: Carry) -> Any:
        def one_round(step: Array, carry: Carry) -> Carry:
            played, position = play(agent, problem, streams, carry.position, step)
            terms, probes = recording.read(played)
            sums = {name: total.add(terms[name]) for name, total in carry.sums.items()}
            return Carry(position, sums, probes)

        def read(carry: Carry) -> Any:
            sums = {name: total.value for name, total in carry.sums.items()}
            return sums | problem.env.totals(carry.position.env), carry.probes

        def one_stretch(index: Array, loop: tuple[Carry, Any]) -> tuple[Carry, Any]:
            carry = jax.lax.fori_loop(stops[index], stops[index + 1], one_round, loop[0])
            return carry, jax.tree.map(lambda rows, row: rows.at[index].set(row), loop[1], read(carry))

        def one_logged_round(step: Array, position: Position) -> Position:
            return warm_up(agent, problem, streams, position, step)

        if problem.schedule.logged:
            logged = jax.lax.fori_loop(marks[0], jnp.minimum(marks[-1], 0), one_logged_round, carry.position)
            carry = carry.replace(position=logged)
        blank = jax.tree.map(lambda row: jnp.zeros((marks.size - 1, *row.shape), row.dtype), read(carry))
        # The stretches after the last distinct mark are empty.
        return jax.lax.fori_loop(0, (marks < marks[-1]).sum(), one_stretch, (carry, blank))

    return _map(over_seeds, one_seed, grid, root, seed_ids, carry)


def suits_lanes(recording: Recording, grid: Grid, problem: Problem) -> bool:
    """Whether `advance` is faster with `in_lanes` over the seeds."""
    return _if_suited.eval_shape(recording, grid, problem, np.uint32(0), np.zeros(1, np.uint32)) is not None


@partial(jax.jit, static_argnums=0)
def _if_suited(recording: Recording, grid: Grid, problem: Problem, root: Array, seed_ids: Array) -> Any:
    """The answer is in the result's structure, so that `jit` remembers it."""
    carry = jax.eval_shape(partial(begin, recording), grid, problem, root, seed_ids)
    marks = jnp.zeros(2, jnp.int32)
    traced = jax.make_jaxpr(partial(advance, recording, grid, problem, root, marks=marks))(seed_ids, carry)
    return () if suits(traced.jaxpr, [True] * len(traced.in_avals)) else None


def trace_alone(recording: Recording, grid: Grid, problem: Problem, seeds: int) -> Any:
    """A few seeds from their start as one traced program, for looking at and not for running."""

    def both(grid: Grid, problem: Problem, root: Array, seed_ids: Array, marks: Array) -> Any:
        carry = begin(recording, grid, problem, root, seed_ids)
        return advance(recording, grid, problem, root, seed_ids, carry, marks)

    return jax.jit(both).trace(
        grid, problem, jnp.uint32(0), jnp.zeros(seeds, jnp.uint32), jnp.zeros(3, jnp.int32)
    )


def _map(
    over_seeds: Callable[..., Any],
    one_seed: Callable[..., Any],
    grid: Grid,
    root: Array,
    seed_ids: Array,
    *carries: Carry,
) -> Any:
    # Keys do not depend on the grid point, so all points share one set of draws.
    def all_points(seed_id: Array, *carries: Carry) -> Any:
        streams = seed_streams(root, seed_id)
        return grid.map(lambda *arguments: one_seed(streams, *arguments), *carries)

    if seed_ids.size == 1:
        return map_one(all_points, seed_ids, *carries)
    return over_seeds(all_points)(seed_ids, *carries)
