"""The threads that play a job's chunks, until they are finished or told to pause."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import jax
import numpy as np

from mlr_jax.sweep.arrays import from_arrays
from mlr_jax.sweep.job import RECORDS_PER_CALL
from mlr_jax.sweep.ledger import CARRY, Chunk, Ledger

# Calls grow until they take this long, which keeps the progress bar, checkpoints and Ctrl-C responsive.
_CALL_SECONDS = 0.1
# A few cheap rounds say little about the next refit.
_MAX_GROWTH = 8


class Crew:
    """`report` is told of each batch of rounds played, summed over seeds and grid points."""

    def __init__(self, ledger: Ledger, report: Callable[[int], None]) -> None:
        self._ledger, self._job, self._report = ledger, ledger.job, report
        self._span = 1
        self._x64 = jax.enable_x64.value

    def work(self, should_pause: Callable[[], bool]) -> None:
        """Each thread makes at least one call, so even the shortest spell makes progress."""
        began, abandoned = time.perf_counter(), threading.Event()
        threads = self._job.layout.threads
        with ThreadPoolExecutor(threads) as pool:
            try:
                spells = [
                    pool.submit(self._take_chunks, lambda: abandoned.is_set() or should_pause())
                    for _ in range(threads)
                ]
                wait(spells, return_when=FIRST_EXCEPTION)
            finally:
                abandoned.set()
        for spell in spells:
            spell.result()
        self._ledger.seconds[1] += time.perf_counter() - began

    def _take_chunks(self, should_pause: Callable[[], bool]) -> None:
        # JAX's contexts belong to a thread.
        with jax.enable_x64(self._x64):
            while True:
                try:
                    chunk = self._ledger.chunks.popleft()
                except IndexError:
                    return
                self._play(chunk, should_pause)
                if should_pause():
                    return

    def _play(self, chunk: Chunk, should_pause: Callable[[], bool]) -> None:
        job, recorded = self._job, self._job.plan.recorded
        # A short chunk is padded with its last seed.
        lanes = np.minimum(np.arange(job.chunk), len(chunk.ids) - 1)
        seed_ids = job.place(chunk.ids[lanes].astype(np.uint32))
        if chunk.carry is None:
            carry = job.begin(seed_ids)
        elif isinstance(chunk.carry, dict):
            padded = {name: array[lanes] for name, array in chunk.carry.items()}
            carry = job.place(from_arrays(CARRY, job.carry_shapes, padded))
        else:
            carry = chunk.carry
        while True:
            began, span = time.perf_counter(), self._span
            done = int(np.searchsorted(recorded, chunk.played, side="right"))
            due = recorded[done : done + RECORDS_PER_CALL]
            until = min(chunk.played + span, int(due[-1]))
            reached = int(np.searchsorted(due, until, side="right"))
            marks = np.full(RECORDS_PER_CALL + 1, until, np.int32)
            marks[: reached + 1] = [chunk.played, *due[:reached]]
            carry, records = job.advance(seed_ids, carry, marks)
            self._ledger.record(chunk, slice(done, done + reached), records)
            rounds, chunk.played, chunk.carry = until - chunk.played, until, carry
            self._report(rounds * len(chunk.ids) * job.points)
            fitting = int(rounds * _CALL_SECONDS / (time.perf_counter() - began))
            self._span = max(1, min(fitting, _MAX_GROWTH * span))
            if until == recorded[-1]:
                return self._ledger.finish(chunk, carry)
            if should_pause():
                return self._ledger.chunks.appendleft(chunk)
