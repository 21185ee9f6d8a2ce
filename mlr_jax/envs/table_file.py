"""From a file, a data frame or an array to a frame of numbers and trimmed text."""

import csv
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.envs.table_cells import tidy_text
from mlr_jax.envs.table_text import read_text

GIVEN_LABEL = "(label)"  # the name of labels that came as an array


class Cells(NamedTuple):
    """A table without empty rows or columns. The index is the row in a text file, or the position."""

    frame: pd.DataFrame
    label: str
    separator: str


def read_cells(source: Any, label: Any, header: bool) -> Cells:
    """`label` is a column's name, its position, or the labels themselves."""
    try:
        frame, separator = (
            _read_file(source, label, header) if isinstance(source, str) else (_typed(source), ",")
        )
    except InputError:
        raise
    except UnicodeError:
        raise InputError("this is not UTF-8 text; save the table as UTF-8 CSV") from None
    except (OSError, EOFError, zlib.error, csv.Error, ValueError, pa.ArrowException) as error:
        raise InputError(f"cannot read the file: {getattr(error, 'strerror', None) or error}") from None

    if isinstance(label, int):
        if str(label) not in frame.columns and not -frame.shape[1] <= label < frame.shape[1]:
            raise InputError(f"there is no column {label}; the table has {frame.shape[1]}")
        label = str(label) if str(label) in frame.columns else frame.columns[label]
    elif not isinstance(label, str):
        if len(label) != len(frame):
            raise InputError(f"there are {len(label):,} labels for {len(frame):,} rows")
        if isinstance(label, pd.Series) and not label.index.equals(getattr(source, "index", label.index)):
            raise InputError(
                "the labels' index is not the frame's; pass label.to_numpy() to match by position"
            )
        labels = _typed(pd.DataFrame({"label": np.asarray(label)})).set_axis(frame.index)
        frame, label = pd.concat([frame, labels.set_axis([GIVEN_LABEL], axis=1)], axis=1), GIVEN_LABEL

    filled = [_is_filled(column) for _, column in frame.items()]
    rows = np.logical_or.reduce(filled, initial=False)
    columns = [bool(name) or own.any() for name, own in zip(frame.columns, filled, strict=True)]
    return Cells((frame if rows.all() else frame[rows]).loc[:, columns], label, separator)


def _is_filled(column: pd.Series) -> np.ndarray:
    return (column.notna() if pd.api.types.is_numeric_dtype(column) else column != "").to_numpy(bool)


def _read_file(path: str, label: Any, header: bool) -> tuple[pd.DataFrame, str]:
    file = Path(path).expanduser()
    kind = file.suffix.lower()
    if kind in (".parquet", ".pq"):
        with pq.ParquetFile(file) as stored:
            _refuse_large(stored.metadata.num_rows, stored.metadata.num_columns)
            return _typed(stored.read().to_pandas()), ","
    if kind == ".npy":
        return _typed(np.load(file, mmap_mode="r", allow_pickle=False)), ","
    if kind in (".xlsx", ".xls", ".ods", ".zip", ".npz", ".pkl", ".json"):
        raise InputError(f"a {kind} file is not read; save the table as CSV or Parquet")
    if header and not isinstance(label, str):
        raise InputError(
            "give the label column's name in quotes, or pass header=False if the file names no columns"
        )
    frame, separator = read_text(file, label if header else None)
    if not header:
        frame = frame.loc[:, [_is_filled(column).any() for _, column in frame.items()]]
        if _starts_with_names(frame):
            raise InputError("the first row looks like a header; leave out header=False, and name the label")
    return frame, separator


def _starts_with_names(frame: pd.DataFrame) -> bool:
    """Whether the first row counts the columns, or holds only words that no other row has."""
    first = frame.iloc[0]
    are_unique_words = not first.str.contains(r"^[-+.,\d]*$").any() and ((frame == first).sum() == 1).all()
    return len(frame) > 20 and bool(are_unique_words or first.tolist() == list(map(str, range(len(first)))))


def _typed(table: Any) -> pd.DataFrame:
    """Columns of numbers stay so, and all others become the text that a file would hold."""
    if not isinstance(table, pd.DataFrame):
        table = np.asanyarray(table)
        if table.ndim != 2 and not (table.ndim == 1 and table.dtype.names):
            raise InputError(f"a table needs rows and columns, but this array has shape {table.shape}")
    _refuse_large(len(table), table.shape[-1] if table.ndim == 2 else 1)
    frame = pd.DataFrame(table, copy=False).reset_index(drop=True).infer_objects()
    columns = [column if column.dtype.kind in "iuf" else tidy_text(column) for _, column in frame.items()]
    if not columns:
        raise InputError("the table has no columns")
    return pd.concat(columns, axis=1).set_axis([str(name).strip() for name in frame.columns], axis=1)


def _refuse_large(rows: int, columns: int) -> None:
    refuse_above(MAX_STATE_BYTES, 4 * rows * columns, f"{rows:,} rows of {columns:,} columns", "use fewer")
