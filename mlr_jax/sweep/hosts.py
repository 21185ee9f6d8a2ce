"""The processes of a `jax.distributed` sweep. With one process, nothing here does any work."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from flax import serialization

from mlr_jax.core.errors import InputError

Result = TypeVar("Result")

_SMALL_BLOCK_BYTES, _LARGE_BLOCK_BYTES = 2**12, 2**20
_MEETING_SECONDS = 3600


def is_first() -> bool:
    """Only the first process reads and writes files, so the hosts need not share a disk."""
    return jax.process_index() == 0


def own_seeds(first: int, end: int) -> range:
    """This process's share of some seed ids."""
    return range(first + (jax.process_index() - first) % jax.process_count(), end, jax.process_count())


def on_all(work: Callable[[], Any]) -> list[Any]:
    """Do the work `together`, and give each process all the results, as dicts, lists, scalars and arrays."""
    result = together(work)
    return [result] if jax.process_count() == 1 else _exchange(result)


def together(work: Callable[[], Result]) -> Result:
    """Do the work in every process. If it raises in one it raises in all, so that none is left waiting."""
    if jax.process_count() == 1:
        return work()
    try:
        result = work()
    except Exception as error:
        _exchange(str(error))
        raise
    for index, message in enumerate(_exchange(None)):
        if message is not None:
            raise InputError(f"process {index} stopped: {message}")
    return result


def on_first(work: Callable[[], Any]) -> Any:
    """Do the work in the first process, and give its result to all."""
    return on_all(lambda: work() if is_first() else None)[0]


def _exchange(note: Any) -> list[Any]:
    from jax.experimental.multihost_utils import process_allgather

    def gather(data: bytes, length: int) -> np.ndarray:
        return process_allgather(np.frombuffer(data.ljust(length, b"\0"), np.uint8))

    _meet()
    own = serialization.msgpack_serialize(note)
    with _chatter_to_standard_error():
        sizes = [int.from_bytes(row.tobytes()) for row in gather(len(own).to_bytes(8), 8)]
        # Each length of block is a compilation, so there are only two.
        block = _SMALL_BLOCK_BYTES if max(sizes) <= _SMALL_BLOCK_BYTES else _LARGE_BLOCK_BYTES
        received = [bytearray() for _ in sizes]
        for start in range(0, max(sizes), block):
            for whole, size, row in zip(
                received, sizes, gather(own[start : start + block], block), strict=True
            ):
                whole.extend(row[: size - len(whole)].data)
    return [serialization.msgpack_restore(whole) for whole in received]  # type: ignore[arg-type]


@functools.cache
def _meet() -> None:
    """Gloo waits only 30 seconds to connect, and one host may take longer than another to read its tables."""
    from orbax.checkpoint import multihost

    multihost.get_barrier_sync_fn()(key="mlr_jax", timeout_ms=1000 * _MEETING_SECONDS)


@contextlib.contextmanager
def _chatter_to_standard_error() -> Iterator[None]:
    """On CPUs, the Gloo library announces its connections on standard output, which is for results."""
    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(output, 1)
        os.close(output)
