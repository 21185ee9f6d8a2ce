"""Results on disk: one Parquet file, described in docs/results.md. It is written and read in blocks."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mlr_jax.core.errors import InputError
from mlr_jax.core.files import written_whole
from mlr_jax.report.result import Result
from mlr_jax.sweep.arrays import named_leaves
from mlr_jax.sweep.checkpoints import Checkpoints
from mlr_jax.sweep.trial import Trial, column_name

FORMAT_VERSION = 1
FILE_NAME = "results.parquet"
_METADATA_KEY = b"mlr_jax"
_PLAIN_FIELDS = ("agent", "env", "compile_seconds", "run_seconds")
_CELLS_AT_ONCE = 2**22


def save(result: Result, folder: str | os.PathLike[str]) -> None:
    target = Path(folder).expanduser() / FILE_NAME
    if target.exists():
        raise InputError(f"{target} already exists; choose another folder")
    with written_whole(target) as partial:
        write(result, partial)
        if target.exists():
            raise InputError(f"{target} appeared while saving; choose another folder")


def write(result: Result, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first, *later = result.origins
    header = {
        "format_version": FORMAT_VERSION,
        "experiment": result.experiment,
        **first,
        "later_origins": later,
    }
    header["trials"] = [_describe(trial) for trial in result]
    schemas = [pa.table(_columns(0, trial, slice(0))).schema for trial in result]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    schema = schema.with_metadata({_METADATA_KEY: json.dumps(header)})
    with pq.ParquetWriter(path, schema, use_dictionary=repetitive, write_page_checksum=True) as writer:
        for at, trial in enumerate(result):
            block = max(1, _CELLS_AT_ONCE // (len(schema) * trial.recorded.size))
            for start in range(0, trial.status.size, block):
                columns = _columns(at, trial, slice(start, start + block))
                absent = {
                    name: pa.nulls(len(columns["seed"])) for name in schema.names if name not in columns
                }
                writer.write_table(pa.table(columns | absent).select(schema.names).cast(schema))


def read_header(folder: Path) -> dict[str, Any]:
    with _opened(folder) as (_, header):
        return header


def load(folder: str | os.PathLike[str]) -> Result:
    """The result that `Result.save` or a run with `out` stored in a folder."""
    with _opened(Path(folder).expanduser()) as (file, header):
        seeds = header["experiment"]["seeds"]
        rows = file.metadata.num_rows // len(header["trials"])
        trials = [_blank(entry, seeds, rows // seeds) for entry in header["trials"]]
        start = 0
        for batch in file.iter_batches(max(1, _CELLS_AT_ONCE // file.metadata.num_columns)):
            end = start + len(batch)
            for at in range(start // rows, (end - 1) // rows + 1):
                first, last = max(start, at * rows), min(end, (at + 1) * rows)
                _fill(trials[at], first - at * rows, batch.slice(first - start, last - first))
            start = end
    return Result(tuple(trials), header["experiment"], tuple(header["origins"]))


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source = folder if folder.is_file() else folder / FILE_NAME
    if not source.exists():
        if Checkpoints(folder).paths():
            raise InputError(f"the sweep in {folder} is not finished; repeat its command to resume it")
        inside = ", ".join(sorted(str(file.parent) for file in folder.glob(f"*/{FILE_NAME}"))[:20])
        raise InputError(f"{source} does not exist" + (f"; there are results in {inside}" if inside else ""))
    try:
        with pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False) as file:
            header = json.loads((file.metadata.metadata or {})[_METADATA_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{source} has format version {header['format_version']}; upgrade mlr_jax to read it"
                )
            first = {name: header[name] for name in ("versions", "device")}
            yield file, header | {"origins": [first, *header.get("later_origins", ())]}
    except (InputError, PermissionError):
        raise
    except (OSError, pa.ArrowException, LookupError, ValueError, ZeroDivisionError):
        raise InputError(f"{source} is damaged, or is not a file of mlr_jax results") from None


def _describe(trial: Trial) -> dict[str, Any]:
    def layout(trees: dict[str, Any]) -> dict[str, Any]:
        arrays = named_leaves(trees)
        return {name: {"shape": array.shape[2:], "dtype": array.dtype.name} for name, array in arrays.items()}

    return {
        **{name: getattr(trial, name) for name in _PLAIN_FIELDS},
        "metrics": layout(trial.metrics),
        "probes": layout(trial.probes),
    }


def _columns(position: int, trial: Trial, seeds: slice) -> dict[str, np.ndarray]:
    columns, records = trial.columns(seeds), trial.recorded.size
    return {
        "trial": np.full(len(columns["seed"]), position, np.int32),
        **columns,
        "status": np.repeat(trial.status[seeds], records),
        "failed_round": np.repeat(trial.failed_round[seeds], records),
    }


def _blank(entry: dict[str, Any], seeds: int, records: int) -> Trial:
    def arrays(layouts: dict[str, Any]) -> dict[str, np.ndarray]:
        return {
            name: np.zeros((seeds, records, *each["shape"]), each["dtype"]) for name, each in layouts.items()
        }

    return Trial(
        **{name: entry[name] for name in _PLAIN_FIELDS},
        recorded=np.zeros(records, np.int64),
        metrics=arrays(entry["metrics"]),
        probes=arrays(entry["probes"]),
        status=np.zeros(seeds, np.int32),
        failed_round=np.zeros(seeds, np.int32),
    )


def _fill(trial: Trial, first: int, rows: Any) -> None:
    """Put rows in place, the first of which is row `first` of the trial."""

    def column(name: str) -> np.ndarray:
        return rows[name].to_numpy(zero_copy_only=False)

    seed, record = np.divmod(np.arange(first, first + len(rows)), trial.recorded.size)
    if not np.array_equal(column("seed"), seed):
        raise ValueError("rows were moved or removed")
    trial.recorded[record] = column("round")
    trial.status[seed], trial.failed_round[seed] = column("status"), column("failed_round")
    for name, array in (trial.metrics | trial.probes).items():
        by_row = array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
        for index in np.ndindex(array.shape[2:]):
            by_row[first : first + len(rows), *index] = column(column_name(name, index))
