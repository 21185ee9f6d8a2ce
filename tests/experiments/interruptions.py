"""Stopping a sweep at a chosen point of its work, whatever the machine's speed."""

import contextlib
import itertools
import os
import signal

import pytest

from mlr_jax.sweep import crew
from mlr_jax.sweep.job import Job


class Crash(BaseException):
    """Stands for a kill: nothing catches it, and nothing more is saved."""


@contextlib.contextmanager
def watched(before_call):
    """Calls play one round each, and `before_call(count, seed_ids)` precedes each."""
    advance, counts = Job.advance, itertools.count()

    def watching(job, seed_ids, carry, marks):
        before_call(next(counts), seed_ids)
        return advance(job, seed_ids, carry, marks)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crew, "_CALL_SECONDS", 0)
        patch.setattr(Job, "advance", watching)
        yield


@contextlib.contextmanager
def crashing_after(calls):
    def crash(count, seed_ids):
        if count >= calls:
            raise Crash

    with watched(crash), pytest.raises(Crash):
        yield


@contextlib.contextmanager
def signalled_after(calls, number=signal.SIGTERM, raises=SystemExit):
    def send(count, seed_ids):
        if count == calls:
            os.kill(os.getpid(), number)

    with watched(send), pytest.raises(raises) as caught:
        yield caught


@contextlib.contextmanager
def counting_rounds():
    """Gives a dict of the rounds that each seed id plays."""
    rounds = {}

    def count(_, seed_ids):
        for seed_id in set(seed_ids.tolist()):
            rounds[seed_id] = rounds.get(seed_id, 0) + 1

    with watched(count):
        yield rounds
