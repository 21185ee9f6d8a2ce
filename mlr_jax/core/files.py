"""Writing a file or folder so that it appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_SCRATCH_PREFIX = ".mlr-jax-partial-"


@contextlib.contextmanager
def written_whole(target: Path) -> Iterator[Path]:
    """Gives a path to write to, which then takes the target's place. If that fails, nothing has changed."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _scratch(target.parent) as scratch:
            partial = Path(scratch) / target.name
            yield partial
            for path in Path(scratch).rglob("*"):
                _sync(path)
            partial.replace(target)
        _sync(target.parent)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OSError(f"cannot write {target}: {cause}; what was saved before is untouched") from None


def remove_whole(folder: Path) -> None:
    """Renaming it first needs no free space, and leaves no half of it behind under its name."""
    shutil.rmtree(folder.rename(folder.with_name(_SCRATCH_PREFIX + folder.name)), ignore_errors=True)


def remove_leftovers(folder: Path) -> None:
    """Delete what killed writers left. No other writer may be at work in the folder."""
    for leftover in folder.glob(_SCRATCH_PREFIX + "*"):
        shutil.rmtree(leftover, ignore_errors=True)


def _sync(path: Path) -> None:
    """Put a file, or a folder's list of names, on the disk. Windows cannot open a folder."""
    if path.is_file() or os.name == "posix":
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _scratch(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=parent, prefix=_SCRATCH_PREFIX, ignore_cleanup_errors=True)
