"""A sweep: a job for each grid and environment, played in spells between which hosts confer and save."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from mlr_jax.core.agent import Agent
from mlr_jax.core.errors import InputError
from mlr_jax.core.expressions import to_expressions
from mlr_jax.core.limits import count_bytes
from mlr_jax.sweep import devices, hosts
from mlr_jax.sweep.arrays import to_arrays
from mlr_jax.sweep.crew import Crew
from mlr_jax.sweep.grids import grids_of
from mlr_jax.sweep.job import Job, Plan
from mlr_jax.sweep.ledger import Ledger, Piece, named_records
from mlr_jax.sweep.problem import Problem
from mlr_jax.sweep.trial import Trial

# Hosts confer this often, so that none waits long for another, or misses its error or its signal.
_CONFER_SECONDS = 5.0
_PIECE_BYTES = 2**25


class Saving(NamedTuple):
    """`write` gets the pieces finished since its last call, and all that are under way."""

    seconds: float
    write: Callable[[list[Piece], list[Piece]], None]
    stop_signal: Callable[[], int]  # 0 until one arrives


class Sweep:
    """Building a sweep traces it and checks that it fits. The seeds before `first_new` are already stored."""

    def __init__(
        self, agents: Sequence[Agent], problems: Sequence[Problem], plan: Plan, first_new: int
    ) -> None:
        self.plan = plan
        self._names = to_expressions(agents), to_expressions([problem.env for problem in problems])
        seeds = len(hosts.own_seeds(first_new, plan.seeds))
        mesh = devices.mesh_for(seeds)
        members, grids = zip(*grids_of(agents), strict=True)
        grids, problems = _place_once((grids, problems), devices.sharding(mesh, devices.SHARED))
        self._entries = [
            (at, own, Ledger(f"{at}:{own}", Job(grid, problem, plan, mesh, seeds)))
            for at, problem in enumerate(problems)
            for own, grid in zip(members, grids, strict=True)
        ]
        self._ledgers = {ledger.name: ledger for *_, ledger in self._entries}
        distinct = {id(leaf): leaf for leaf in jax.tree.leaves((grids, problems))}
        self._held = count_bytes([ledger.shapes for ledger in self._ledgers.values()]), count_bytes(distinct)
        for ledger in self._ledgers.values():
            ledger.job.fit(*self._held)
        for ledger in self._ledgers.values():
            ledger.allocate()

    def pieces_of(self, trials: Sequence[Trial]) -> Iterator[Piece]:
        """Stored trials of this experiment, which may have fewer seeds, as finished pieces."""
        for env_at, members, ledger in self._entries:
            own = [trials[env_at * len(self._names[0]) + at] for at in members]
            seconds = [sum(trial.compile_seconds for trial in own), sum(trial.run_seconds for trial in own)]
            points = [
                to_arrays(named_records(trial.metrics, trial.probes))
                | {"status": trial.status, "failed_round": trial.failed_round}
                for trial in own
            ]
            blocks = min(math.ceil(count_bytes(points) / _PIECE_BYTES), own[0].status.size)
            for ids in np.array_split(np.arange(own[0].status.size), blocks):
                arrays = {name: np.stack([point[name][ids] for point in points], 1) for name in points[0]}
                yield Piece(job=ledger.name, seconds=seconds, arrays=arrays | {"ids": ids})

    def take_up(self, pieces: Iterable[Piece]) -> None:
        """Adopt stored work, which only the first process need have."""
        source = iter(pieces)
        while piece := hosts.on_first(lambda: next(source, None)):
            if piece["job"] not in self._ledgers:
                raise InputError("the stored sweep does not fit this one, whose agents share other arrays")
            self._ledgers[piece["job"]].take_up(piece)

    @property
    def is_finished(self) -> bool:
        return all(ledger.finished.all() for ledger in self._ledgers.values())

    def own_rounds(self) -> tuple[int, int]:
        """The rounds that this host has played and has in all, over its seeds and the grid points."""
        own, logged = hosts.own_seeds(0, self.plan.seeds), self.plan.schedule.logged
        length, played, total = logged + int(self.plan.recorded[-1]), 0, 0
        for ledger in self._ledgers.values():
            rounds = length * int(ledger.finished[own.start :: own.step].sum())
            rounds += sum((logged + chunk.played) * len(chunk.ids) for chunk in ledger.chunks)
            played, total = played + rounds * ledger.job.points, total + length * len(own) * ledger.job.points
        return played, total

    def compile(self) -> None:
        needed = [ledger for ledger in self._ledgers.values() if not ledger.finished.all()]
        while jobs := [ledger.job for ledger in needed if not ledger.job.is_compiled]:
            with ThreadPoolExecutor(self.plan.workers) as pool:
                list(pool.map(Job.compile, jobs))
            for job in jobs:
                job.fit(*self._held)
        for ledger in needed:
            ledger.seconds[0] += ledger.job.compile_seconds
            ledger.deal_chunks()

    def play(self, report: Callable[[int], None], saving: Saving | None) -> int:
        """Play until every seed is finished, or a signal comes and the work is saved. Returns that signal."""
        crews = [(ledger, Crew(ledger, report)) for ledger in self._ledgers.values()]
        interval, stop_signal = (saving.seconds, saving.stop_signal) if saving else (math.inf, lambda: 0)
        is_alone = jax.process_count() == 1
        save_at, unsaved = time.monotonic() + interval, []

        def spell() -> dict:
            until = save_at if is_alone else min(save_at, time.monotonic() + _CONFER_SECONDS)

            def should_pause() -> bool:
                return bool(stop_signal()) or time.monotonic() >= until

            for ledger, crew in crews:
                if ledger.chunks:
                    crew.work(should_pause)
                    if should_pause():
                        break
            is_busy = any(ledger.chunks for ledger, _ in crews)
            must_tell = not is_alone or is_busy or self.plan.keep_states
            return {
                "finished": self._gather(Ledger.newly_finished) if must_tell else [],
                "signal": stop_signal(),
                "due": time.monotonic() >= save_at,
            }

        while True:
            notes = hosts.on_all(spell)
            finished = [piece for note in notes for piece in note["finished"]]
            for piece in () if is_alone else finished:
                self._ledgers[piece["job"]].take_up(piece)
            signal = max(note["signal"] for note in notes)
            # Results on disk have no final states, so those stay in checkpoints.
            wants_save = (
                self.plan.keep_states if self.is_finished else signal or any(note["due"] for note in notes)
            )
            if saving and hosts.is_first():
                unsaved += finished
            if saving and wants_save:
                self._save(saving, unsaved)
                save_at, unsaved = time.monotonic() + interval, []
            if signal or self.is_finished:
                return signal

    def _gather(self, pieces_of: Callable[[Ledger], list[Piece]]) -> list[Piece]:
        return [piece for ledger in self._ledgers.values() for piece in pieces_of(ledger)]

    def _save(self, saving: Saving, finished: list[Piece]) -> None:
        under_way = [piece for own in hosts.on_all(lambda: self._gather(Ledger.under_way)) for piece in own]
        hosts.on_first(lambda: saving.write(finished, under_way))

    def trials(self) -> list[Trial]:
        """A trial for each environment and agent, with the agents varying fastest."""
        agent_names, env_names = self._names
        trials = {
            (env_at, at): ledger.trial(point, agent_names[at], env_names[env_at])
            for env_at, members, ledger in self._entries
            for point, at in enumerate(members)
        }
        return [trials[key] for key in sorted(trials)]


def _place_once(tree: tuple, sharding: jax.sharding.Sharding) -> tuple:
    """An array that several jobs use, such as a table or a log, is put on the devices once."""
    distinct = {id(leaf): leaf for leaf in jax.tree.leaves(tree)}
    placed = jax.device_put(distinct, sharding)
    return jax.tree.map(lambda leaf: placed[id(leaf)], tree)
