"""The compiled part of a sweep: a scan over rounds, mapped over grid points and seeds."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int32, UInt32

from mlr_jax.core.agent import Agent, AgentState
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float
from mlr_jax.core.specs import Spec
from mlr_jax.kernels.summation import RunningSum
from mlr_jax.sweep.keys import seed_streams
from mlr_jax.sweep.rounds import Round, play, start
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
        for name, term in terms:
            if jnp.ndim(term) != 0:
                raise InputError(
                    f"the metric {name!r} must be one number a round, got shape {jnp.shape(term)}"
                )
        return {name: as_float(term) for name, term in terms}, dict(probes)


class Grid(struct.PyTreeNode):
    """Agents that differ only in real-valued hyper-parameters. Those are stacked, and arrays are shared."""

    agent: Agent
    stacked: tuple[bool, ...] = struct.field(pytree_node=False)
    size: int = struct.field(pytree_node=False)

    def map(self, function: Callable[..., Any], *states: Any) -> Any:
        """Apply `function(agent, *states)` at every point."""
        leaves, structure = jax.tree.flatten(self.agent)
        if self.size > 1:
            axes = jax.tree.unflatten(structure, [0 if stacked else None for stacked in self.stacked])
            return jax.vmap(function, (axes, *(0 for _ in states)), axis_size=self.size)(self.agent, *states)
        leaves = [leaf[0] if stacked else leaf for leaf, stacked in zip(leaves, self.stacked, strict=True)]
        return _map_one(partial(function, jax.tree.unflatten(structure, leaves)), *states)


def _map_one(function: Callable[..., Any], *stacks: Any) -> Any:
    """`vmap` over an axis of length 1, which inside the loop would cost XLA copies and vectorisation."""
    result = function(*jax.tree.map(lambda leaf: leaf[0], stacks))
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], result)


class Carry(struct.PyTreeNode):
    """One seed at one grid point, between rounds."""

    agent: AgentState
    env: Any
    sums: dict[str, RunningSum]
    probes: dict[str, Any]


def begin(
    recording: Recording,
    grid: Grid,
    env: Environment,
    spec: Spec,
    root: Array,
    seed_ids: UInt32[Array, "seeds"],
) -> Carry:
    """Carries of shape [seeds, grid points] before the first round."""

    def one_seed(streams: Array, agent: Agent) -> Carry:
        state, env_state = start(agent, env, spec, streams)
        readings = jax.eval_shape(
            lambda: recording.read(play(agent, env, streams, state, env_state, jnp.int32(0))[0])
        )
        zeros, probes = jax.tree.map(jnp.zeros_like, readings)
        return Carry(state, env_state, {name: RunningSum(zero, zero) for name, zero in zeros.items()}, probes)

    return _over_seeds(one_seed, grid, root, seed_ids)


def advance(
    recording: Recording,
    grid: Grid,
    env: Environment,
    root: Array,
    seed_ids: UInt32[Array, "seeds"],
    carry: Carry,
    marks: Int32[Array, "stops+1"],
) -> tuple[Carry, tuple[dict[str, Array], dict[str, Any]]]:
    """Play from round `marks[0]`, and record the metrics and probes on reaching each later mark.

    The marks are data, so neither the stride nor the length of a call causes a compilation. They
    are also the one clock: it is not batched, so a periodic refit stays a real branch.
    """

    def one_seed(streams: Array, agent: Agent, carry: Carry) -> Any:
        def one_round(step: Array, carry: Carry) -> Carry:
            played, env_state = play(agent, env, streams, carry.agent, carry.env, step)
            terms, probes = recording.read(played)
            sums = {name: total.add(terms[name]) for name, total in carry.sums.items()}
            return Carry(played.state, env_state, sums, probes)

        def read(carry: Carry) -> Any:
            sums = {name: total.value for name, total in carry.sums.items()}
            return sums | env.totals(carry.env), carry.probes

        def one_stretch(index: Array, loop: tuple[Carry, Any]) -> tuple[Carry, Any]:
            carry = jax.lax.fori_loop(marks[index], marks[index + 1], one_round, loop[0])
            return carry, jax.tree.map(lambda rows, row: rows.at[index].set(row), loop[1], read(carry))

        blank = jax.tree.map(lambda row: jnp.zeros((marks.size - 1, *row.shape), row.dtype), read(carry))
        # The stretches after the last distinct mark are empty.
        return jax.lax.fori_loop(0, (marks < marks[-1]).sum(), one_stretch, (carry, blank))

    return _over_seeds(one_seed, grid, root, seed_ids, carry)


def _over_seeds(
    one_seed: Callable[..., Any], grid: Grid, root: Array, seed_ids: Array, *carries: Carry
) -> Any:
    # Keys do not depend on the grid point, so all points share one set of draws.
    def all_points(seed_id: Array, *carries: Carry) -> Any:
        streams = seed_streams(root, seed_id)
        return grid.map(lambda *arguments: one_seed(streams, *arguments), *carries)

    if seed_ids.size == 1:
        return _map_one(all_points, seed_ids, *carries)
    return jax.vmap(all_points)(seed_ids, *carries)
