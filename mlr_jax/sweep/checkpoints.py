"""The checkpoints of a sweep, described in docs/clusters.md.

The newest holds the seeds under way, and those finished since the last kept one. Once the finished part is
large, the checkpoint is kept, so that results are not written over and over.
"""

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlr_jax.core.errors import CheckpointWarning
from mlr_jax.core.files import remove_leftovers, remove_whole
from mlr_jax.core.limits import count_bytes
from mlr_jax.sweep import archive
from mlr_jax.sweep.ledger import Piece, join

FOLDER_NAME = "checkpoints"
_STEM, _KEPT = "sweep", "-kept"
_KEEP_BYTES = 2**25
_KEEP_ARRAYS = 200


class Checkpoints:
    """The caller holds the folder's lock."""

    def __init__(self, out: Path) -> None:
        self._folder = out / FOLDER_NAME
        self._unkept: list[Piece] = []

    def paths(self) -> list[Path]:
        return [path for _, path in archive.numbered(self._folder, _STEM)]

    def latest_header(self) -> dict[str, Any] | None:
        for path in reversed(self.paths()):
            with contextlib.suppress(archive.DamagedError):
                return archive.read_header(path)
        return None

    def read(self) -> Iterator[Piece]:
        """All finished pieces, and then those under way in the newest checkpoint that is whole."""
        under_way = None
        for path in reversed(self.paths()):
            is_kept = path.name.endswith(_KEPT)
            if under_way is not None and not is_kept:
                continue
            try:
                header = archive.read_header(path)
                groups = archive.read_arrays(path, header)
            except archive.DamagedError as error:
                self._set_aside(path, error)
                continue
            pieces = [
                Piece(job=entry["job"], seconds=entry["seconds"], arrays=arrays)
                for entry, arrays in zip(header["pieces"], groups, strict=True)
            ]
            finished = [piece for piece in pieces if "played" not in piece["arrays"]]
            if under_way is None:
                under_way = [piece for piece in pieces if "played" in piece["arrays"]]
                self._unkept = [] if is_kept else finished
            yield from finished
        yield from under_way or ()

    def _set_aside(self, path: Path, error: Exception) -> None:
        names = (path.with_name(f"damaged-{count}-{path.name}") for count in itertools.count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        message = f"{error}, so its work is done again, with the same results; it is now {aside.name}"
        warnings.warn(message, CheckpointWarning, stacklevel=2)

    def write(self, header: dict[str, Any], finished: list[Piece], under_way: list[Piece]) -> None:
        by_job: dict[str, list[Piece]] = {}
        for piece in self._unkept + finished:
            by_job.setdefault(piece["job"], []).append(piece)
        finished = [
            Piece(job=job, seconds=own[-1]["seconds"], arrays=join([piece["arrays"] for piece in own]))
            for job, own in by_job.items()
        ]
        done, running = ([piece["arrays"] for piece in pieces] for pieces in (finished, under_way))
        keep = (
            count_bytes(done) > max(_KEEP_BYTES, count_bytes(running)) or sum(map(len, done)) > _KEEP_ARRAYS
        )
        entries = [{"job": piece["job"], "seconds": piece["seconds"]} for piece in finished + under_way]

        earlier = archive.numbered(self._folder, _STEM)
        name = f"{_STEM}-{earlier[-1][0] + 1 if earlier else 1}{_KEPT if keep else ''}"
        archive.write(self._folder / name, header | {"pieces": entries}, done + running)
        self._unkept = [] if keep else finished
        # The one before stays, in case this one is damaged later.
        for _, path in earlier[:-1]:
            if not path.name.endswith(_KEPT):
                remove_whole(path)

    def tidy(self) -> None:
        remove_leftovers(self._folder)

    def clear(self) -> None:
        for path in self.paths():
            remove_whole(path)
        with contextlib.suppress(OSError):  # damaged checkpoints, or a user's files, are still in it
            self._folder.rmdir()
