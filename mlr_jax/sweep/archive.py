"""One checkpoint on disk: named arrays in Orbax's format, and a header with its files' checksums."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mlr_jax.core.errors import InputError
from mlr_jax.core.files import written_whole
from mlr_jax.core.limits import count_bytes
from mlr_jax.sweep.arrays import Arrays

FORMAT_VERSION = 1
_HEADER, _ARRAYS = "header.json", "arrays"
_BLOCK_BYTES, _BOOKKEEPING_BYTES = 2**22, 2**18


class DamagedError(InputError):
    """A checkpoint is cut short, altered or incomplete."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"the checkpoint {path} is damaged")


def numbered(folder: Path, stem: str) -> list[tuple[int, Path]]:
    """The folder's checkpoints with names such as "stem-12" or "stem-12-kept", oldest first."""
    matches = [(re.fullmatch(rf"{stem}-(\d+)(-kept)?", path.name), path) for path in folder.glob(f"{stem}-*")]
    return sorted((int(match[1]), path) for match, path in matches if match)


def write(path: Path, header: dict[str, Any], groups: list[Arrays]) -> None:
    index = [
        {name: {"shape": array.shape, "dtype": array.dtype.name} for name, array in group.items()}
        for group in groups
    ]
    # Orbax takes no empty arrays, and gives some characters in names a meaning.
    tree = {key: groups[at][name] for key, at, name in _stored_entries(index)}
    with written_whole(path) as partial:
        partial.mkdir()
        _try_room(partial / _HEADER, count_bytes(tree) + _BOOKKEEPING_BYTES)
        try:
            _checkpointer().save(partial.absolute() / _ARRAYS, tree)
        except ValueError as error:
            # TensorStore reports the system's errors only as text.
            if code := re.search(r"os_error_code='(\d+)'", str(error)):
                raise OSError(int(code[1]), str(error)) from None
            raise
        files = {
            file.relative_to(partial).as_posix(): _file_checksum(file)
            for file in partial.rglob("*")
            if file.is_file()
        }
        body = header | {"index": index, "files": files}
        text = json.dumps({"format_version": FORMAT_VERSION, "crc32": _header_checksum(body), "body": body})
        (partial / _HEADER).write_text(text, encoding="utf-8")


def _try_room(path: Path, size: int) -> None:
    """Meet a full disk or quota here, because inside Orbax it logs pages of tracebacks."""
    with path.open("wb") as file:
        for start in range(0, size, _BLOCK_BYTES):
            file.write(bytes(min(_BLOCK_BYTES, size - start)))
    path.unlink()


def read_header(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads((path / _HEADER).read_bytes())
        is_newer = stored["format_version"] > FORMAT_VERSION
        is_whole = is_newer or stored["crc32"] == _header_checksum(stored["body"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise DamagedError(path) from None
    if is_newer:
        raise InputError(f"{path} has format version {stored['format_version']}; upgrade mlr_jax to read it")
    if not is_whole:
        raise DamagedError(path)
    return stored["body"]


def read_arrays(path: Path, header: dict[str, Any]) -> list[Arrays]:
    for name, checksum in header["files"].items():
        if not (path / name).is_file() or _file_checksum(path / name) != checksum:
            raise DamagedError(path)
    index, tree = header["index"], _checkpointer().restore(path.absolute() / _ARRAYS)
    groups = [
        {name: np.zeros(entry["shape"], entry["dtype"]) for name, entry in group.items()} for group in index
    ]
    for key, at, name in _stored_entries(index):
        groups[at][name] = np.asarray(tree[key])
    return groups


def _stored_entries(index: list[dict[str, Any]]) -> list[tuple[str, int, str]]:
    return [
        (f"{at}_{position}", at, name)
        for at, group in enumerate(index)
        for position, (name, entry) in enumerate(group.items())
        if 0 not in entry["shape"]
    ]


def _file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _header_checksum(body: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(body).encode())


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    # This process acts alone, so Orbax must not wait for the others.
    alone = ocp.options.MultiprocessingOptions(jax.process_index(), {jax.process_index()})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
