"""Results on disk: one Parquet file, described in docs/sweeps.md."""

import json
import os
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mlr_jax.core.errors import InputError
from mlr_jax.report.result import Result
from mlr_jax.sweep.trial import Trial, column_name, named_arrays

FORMAT_VERSION = 1
FILE_NAME = "results.parquet"
_METADATA_KEY = b"mlr_jax"
_PLAIN_FIELDS = ("agent", "env", "compile_seconds", "run_seconds")


def save(result: Result, folder: str | os.PathLike[str]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    target = Path(folder) / FILE_NAME
    if target.exists():
        raise InputError(f"{target} already exists; choose another folder")
    header = {
        "format_version": FORMAT_VERSION,
        "experiment": result.experiment,
        "versions": {name: version(name) for name in ("mlr-jax", "jax", "jaxlib")},
        "device": jax.devices()[0].device_kind,
        "trials": [_describe(trial) for trial in result],
    }
    table = pa.concat_tables(
        [pa.table(_columns(at, trial)) for at, trial in enumerate(result)], promote_options="permissive"
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    # The file appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        partial = Path(scratch) / FILE_NAME
        pq.write_table(table.replace_schema_metadata({_METADATA_KEY: json.dumps(header)}), partial)
        if target.exists():
            raise InputError(f"{target} appeared while saving; choose another folder")
        partial.rename(target)


def load(folder: str | os.PathLike[str]) -> Result:
    """The result that `Result.save` or `mlr-jax run --out` stored in a folder."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    source = Path(folder) / FILE_NAME
    try:
        table = pq.ParquetFile(source).read()
        header = json.loads((table.schema.metadata or {})[_METADATA_KEY])
    except FileNotFoundError:
        raise InputError(f"{source} does not exist") from None
    except (OSError, pa.ArrowException, KeyError, ValueError):
        raise InputError(f"{source} is damaged, or is not a file of mlr_jax results") from None
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {header['format_version']}; upgrade mlr_jax to read it"
        )
    trials = [
        _restore(entry, table.filter(pc.field("trial") == at), header["experiment"]["seeds"])
        for at, entry in enumerate(header["trials"])
    ]
    return Result(tuple(trials), header["experiment"])


def _describe(trial: Trial) -> dict[str, Any]:
    def layout(trees: dict[str, Any]) -> dict[str, Any]:
        arrays = named_arrays(trees)
        return {name: {"shape": array.shape[2:], "dtype": array.dtype.name} for name, array in arrays.items()}

    return {
        **{name: getattr(trial, name) for name in _PLAIN_FIELDS},
        "metrics": layout(trial.metrics),
        "probes": layout(trial.probes),
    }


def _columns(position: int, trial: Trial) -> dict[str, np.ndarray]:
    records = trial.recorded.size
    return {
        "trial": np.full(trial.status.size * records, position, np.int32),
        **trial.columns(),
        "status": np.repeat(trial.status, records),
        "failed_round": np.repeat(trial.failed_round, records),
    }


def _restore(entry: dict[str, Any], rows: Any, seeds: int) -> Trial:
    def by_seed(column: str) -> np.ndarray:
        return rows[column].to_numpy().reshape(seeds, -1)

    def arrays(layouts: dict[str, Any]) -> dict[str, np.ndarray]:
        return {
            name: np.stack(
                [by_seed(column_name(name, index)) for index in np.ndindex(*layout["shape"])], axis=-1
            )
            .reshape(seeds, -1, *layout["shape"])
            .astype(layout["dtype"])
            for name, layout in layouts.items()
        }

    return Trial(
        **{name: entry[name] for name in _PLAIN_FIELDS},
        recorded=by_seed("round")[0],
        metrics=arrays(entry["metrics"]),
        probes=arrays(entry["probes"]),
        status=by_seed("status")[:, 0],
        failed_round=by_seed("failed_round")[:, 0],
    )
