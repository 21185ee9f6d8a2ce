"""Reading a delimited text file into cells of text."""

import csv
import gzip
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import MAX_STATE_BYTES
from mlr_jax.envs.table_cells import TEXT, same_name, tidy_text

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 100
_MAX_LINE = 2**22


def read_text(file: Path, label: str | None) -> tuple[pd.DataFrame, str]:
    """Trimmed cells indexed by their row in the file, and the separator.

    The header is the first line that names the `label`. With None there is no header.
    """
    is_gzipped = file.suffix.lower() == ".gz"
    with (gzip.open if is_gzipped else open)(file, "rt", encoding="utf-8-sig", newline="") as text:
        lines = list(itertools.islice(iter(lambda: text.readline(_MAX_LINE), ""), _HEADER_SEARCH_LINES))
    skipped, separator = _find_start(lines, label)
    names = _split(lines[skipped], separator)
    with pa.input_stream(file, compression="gzip" if is_gzipped else None) as stream:
        frame = _read_rows(stream, skipped, separator, names)
    if label is None:
        return frame, separator
    header = frame.iloc[0]
    # Joined files repeat their header.
    return frame[(frame != header).any(axis=1)].set_axis(header.tolist(), axis=1), separator


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_start(lines: list[str], label: str | None) -> tuple[int, str]:
    """The number of lines above the table, and its separator."""
    widest: list[str] = []
    for number, line in enumerate(lines):
        splits = {separator: _split(line, separator) for separator in _SEPARATORS}
        # With no header to go by, commas beside another separator may be decimal marks.
        ranked = sorted(
            splits, key=lambda separator: (label is None and separator == ",", -len(splits[separator]))
        )
        for separator in ranked:
            names = [cell.strip() for cell in splits[separator] if cell.strip()]
            if len(names) > 1 and (label is None or any(same_name(name, label) for name in names)):
                return number, separator
            widest = max(widest, names, key=len)
    if len(widest) < 2:
        raise InputError("found no header with columns separated by commas, semicolons, tabs or bars")
    raise InputError(f"no label column {label!r}; the columns are {', '.join(map(repr, widest[:30]))}")


def _read_rows(stream: Any, skipped: int, separator: str, first_row: list[str]) -> pd.DataFrame:
    width = len(first_row)
    filled_width = max(at for at, cell in enumerate(first_row) if cell.strip()) + 1
    # Arrow passes over rows of another length, such as one with a further separator at its end.
    irregular: dict[int, list[str]] = {}
    ragged: list[str] = []

    def set_aside(row: Any) -> str:
        cells = _split(row.text, separator)
        if "".join(cells[width:]).strip() or (len(cells) < filled_width and "".join(cells).strip()):
            ragged.append(f"row {row.number} has {len(cells)} cells, but the header has {filled_width}")
            return "error"
        irregular[row.number] = (cells + [""] * width)[:width]
        return "skip"

    columns, batches, size = [str(at) for at in range(width)], [], 0
    try:
        reader = pyarrow.csv.open_csv(
            stream,
            # Rows have numbers only without threads.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_MAX_LINE, skip_rows=skipped, column_names=columns
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        )
        for batch in reader:
            batches.append(batch)
            size += batch.nbytes
            if size + 64 * width * len(irregular) > 2 * MAX_STATE_BYTES:
                raise InputError("its cells pass the limit of 4 GiB; use fewer rows or columns")
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(ragged[0]) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        raise

    table = pa.Table.from_batches(batches)
    numbers = np.arange(skipped + 1, skipped + 1 + len(table) + len(irregular))
    frame = table.to_pandas(types_mapper=lambda _: TEXT).set_axis(numbers[~np.isin(numbers, list(irregular))])
    del batches, table
    if irregular:
        others = pd.DataFrame(list(irregular.values()), list(irregular), columns, TEXT)
        frame = pd.concat([frame, others]).sort_index()
    for name in columns:
        frame[name] = tidy_text(_without_late_quotes(frame[name]))
    beyond = (frame.iloc[:, filled_width:] != "").any(axis=1)
    if beyond.any():
        raise InputError(f"row {beyond.idxmax()} has {width} cells, but the header has {filled_width}")
    return frame


def _without_late_quotes(column: pd.Series) -> pd.Series:
    """Arrow takes a quote after a space for a part of the cell."""
    if not column.str.startswith(" ").any():
        return column
    quoted = column.str.fullmatch(r' +".*" *')
    return column.mask(quoted, column[quoted].str.strip().str[1:-1].str.replace('""', '"', regex=False))
