"""How far a job has come: its records, its finished seeds, and the states of those under way."""

import dataclasses
import warnings
from collections import deque
from typing import Any, TypedDict

import jax
import numpy as np

from mlr_jax.core.errors import CheckpointWarning, InputError
from mlr_jax.core.status import Code
from mlr_jax.sweep import hosts
from mlr_jax.sweep.arrays import Arrays, array_shapes, from_arrays, to_arrays
from mlr_jax.sweep.job import Job
from mlr_jax.sweep.program import Carry
from mlr_jax.sweep.trial import Trial

CARRY, STATES = "carry", "states"
METRIC, PROBE = "metric:", "probe:"


class Piece(TypedDict):
    """Some seeds of one job. Checkpoints hold pieces, and hosts exchange them.

    All arrays start with an axis of seeds. `ids` holds their ids, and the rest are named as in a `Ledger`.
    Seeds under way also have the rounds `played` and their `carry`, and their records may be cut short.
    """

    job: str
    seconds: list[float]  # all the time that the job has spent compiling, and running
    arrays: Arrays


@dataclasses.dataclass
class Chunk:
    """Seeds that play together. The carry is None before they start, and stored arrays until they go on."""

    ids: np.ndarray
    played: int
    carry: Carry | Arrays | None = None

    def carry_arrays(self) -> Arrays:
        arrays = self.carry if isinstance(self.carry, dict) else to_arrays({CARRY: self.carry})
        return _rows(arrays, slice(len(self.ids)))


class Ledger:
    """`arrays` have the axes [seeds, grid points], and then records for the metrics and probes."""

    def __init__(self, name: str, job: Job) -> None:
        self.name, self.job = name, job
        self.seconds = [0.0, 0.0]
        plan, start = job.plan, (job.plan.seeds, job.points)
        self.shapes = {
            name: jax.ShapeDtypeStruct((*start, len(plan.recorded), *leaf.shape[3:]), leaf.dtype)
            for name, leaf in array_shapes(named_records(*job.record_shapes)).items()
        }
        self._record_names = list(self.shapes)
        self.shapes |= dict.fromkeys(("status", "failed_round"), jax.ShapeDtypeStruct(start, np.int32))
        if plan.keep_states:
            for name, leaf in array_shapes({STATES: job.carry_shapes.position.agent}).items():
                self.shapes[name] = jax.ShapeDtypeStruct((*start, *leaf.shape[2:]), leaf.dtype)

    def allocate(self) -> None:
        self.arrays = {name: np.zeros(leaf.shape, leaf.dtype) for name, leaf in self.shapes.items()}
        self.finished = np.zeros(self.job.plan.seeds, bool)
        self.chunks: deque[Chunk] = deque()
        self._unreported: list[np.ndarray] = []

    def take_up(self, piece: Piece) -> None:
        """Adopt finished seeds, and this host's share of any that are under way."""
        self.seconds = list(map(max, self.seconds, piece["seconds"]))
        arrays = piece["arrays"]
        if misfit := self._misfit(arrays):
            message = f"the stored sweep does not fit this one, which differs in its {misfit}"
            if "played" not in arrays:
                raise InputError(message)
            # Another version of optax, say, may lay its state out differently.
            return warnings.warn(f"{message}, so seeds that were under way start again", CheckpointWarning, 2)
        wanted = ~self.finished[arrays["ids"]]
        if "played" in arrays:
            wanted &= np.isin(arrays["ids"], hosts.own_seeds(0, self.finished.size))
        arrays = _rows(arrays, wanted)
        for name in self.arrays.keys() & arrays.keys():
            where: Any = arrays["ids"], *map(slice, arrays[name].shape[1:])
            self.arrays[name][where] = arrays[name]
        if "played" not in arrays:
            self.finished[arrays["ids"]] = True
            return
        carry = {name: arrays[name] for name in array_shapes({CARRY: self.job.carry_shapes})}
        for played in np.unique(arrays["played"]):
            rows = arrays["played"] == played
            self.chunks.append(Chunk(arrays["ids"][rows], int(played), _rows(carry, rows)))

    def _misfit(self, arrays: Arrays) -> str | None:
        expected = self.shapes
        if "played" in arrays:
            expected = {name: expected[name] for name in self._record_names}
            expected |= array_shapes({CARRY: self.job.carry_shapes})

        def layout(name: str, leaf: Any) -> Any:
            return leaf.dtype, leaf.shape[3 if name in self._record_names else 1 :]

        for name, leaf in expected.items():
            if name not in arrays or layout(name, arrays[name]) != layout(name, leaf):
                return name
        return None

    def deal_chunks(self) -> None:
        """Cut this host's unfinished seeds into chunks. The same layout gives the same chunks."""
        fresh = np.array(hosts.own_seeds(0, self.finished.size), np.int64)
        started = [chunk.ids for chunk in self.chunks]
        fresh = fresh[~self.finished[fresh] & ~np.isin(fresh, np.concatenate([fresh[:0], *started]))]
        groups, self.chunks = [*self.chunks, Chunk(fresh, -self.job.plan.schedule.logged)], deque()
        for group in groups:
            for first in range(0, len(group.ids), self.job.chunk):
                rows = slice(first, first + self.job.chunk)
                carry = _rows(group.carry, rows) if isinstance(group.carry, dict) else None
                self.chunks.append(Chunk(group.ids[rows], group.played, carry))

    def record(self, chunk: Chunk, due: slice, records: Any) -> None:
        for name, values in to_arrays(named_records(*records)).items():
            self.arrays[name][chunk.ids, :, due] = values[: len(chunk.ids), :, : due.stop - due.start]

    def finish(self, chunk: Chunk, carry: Carry) -> None:
        plan, count, state = self.job.plan, len(chunk.ids), carry.position.agent
        status = jax.tree.map(lambda leaf: np.array(leaf)[:count], state.status)
        code = status.code
        # The agent's count includes a warm start's rounds.
        failed_round = np.where(code == Code.OK, -1, np.maximum(status.round - plan.schedule.logged, 0))
        if METRIC + "regret" in self.arrays:
            broken = ~np.isfinite(self.arrays[METRIC + "regret"][chunk.ids])
            newly = broken.any(axis=2) & (code == Code.OK)
            code[newly], failed_round[newly] = (
                Code.NONFINITE_REGRET,
                plan.recorded[broken[newly].argmax(axis=1)] - 1,
            )
        final = {"status": code, "failed_round": failed_round}
        for name, values in (final | to_arrays({STATES: state} if plan.keep_states else {})).items():
            self.arrays[name][chunk.ids] = values[:count]
        self.finished[chunk.ids] = True
        self._unreported.append(chunk.ids)

    def newly_finished(self) -> list[Piece]:
        """The seeds that this host has finished since the last call."""
        if not self._unreported:
            return []
        ids, self._unreported = np.concatenate(self._unreported), []
        return [
            Piece(job=self.name, seconds=list(self.seconds), arrays=_rows(self.arrays, ids) | {"ids": ids})
        ]

    def under_way(self) -> list[Piece]:
        """A copy of the seeds that this host has started and not finished."""
        chunks = sorted(
            (chunk for chunk in self.chunks if chunk.carry is not None), key=lambda chunk: chunk.ids[0]
        )
        if not chunks:
            return []
        arrays = join(
            [
                chunk.carry_arrays() | {"ids": chunk.ids, "played": np.full(len(chunk.ids), chunk.played)}
                for chunk in chunks
            ]
        )
        done = np.searchsorted(self.job.plan.recorded, arrays["played"].max(), side="right")
        arrays |= {name: self.arrays[name][arrays["ids"], :, :done] for name in self._record_names}
        return [Piece(job=self.name, seconds=list(self.seconds), arrays=arrays)]

    def trial(self, point: int, agent: str, env: str) -> Trial:
        arrays = {name: array[:, point] for name, array in self.arrays.items()}
        metrics, probes = (
            {name: from_arrays(kind + name, like, arrays) for name, like in shapes.items()}
            for kind, shapes in zip((METRIC, PROBE), self.job.record_shapes, strict=True)
        )
        like = self.job.carry_shapes.position.agent if self.job.plan.keep_states else None
        compiling, running = (seconds / self.job.points for seconds in self.seconds)
        outcome = metrics, probes, arrays["status"], arrays["failed_round"]
        states = from_arrays(STATES, like, arrays)
        return Trial(agent, env, self.job.plan.recorded, *outcome, compiling, running, states)


def named_records(metrics: dict[str, Any], probes: dict[str, Any]) -> dict[str, Any]:
    return {METRIC + name: tree for name, tree in metrics.items()} | {
        PROBE + name: tree for name, tree in probes.items()
    }


def join(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _rows(arrays: Arrays, rows: Any) -> Arrays:
    return {name: array[rows] for name, array in arrays.items()}
