"""Reading a delimited text file into cells of text."""

import csv
import gzip
import itertools
import zlib
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mlr_jax.core.errors import InputError

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 100


class Cells(NamedTuple):
    """Trimmed text without empty rows or columns. The index is the row's number in the file."""

    frame: pd.DataFrame
    separator: str


def same_name(first: str, second: str) -> bool:
    return first.strip().casefold() == second.strip().casefold()


def read_cells(path: str, label: str) -> Cells:
    """Read the table whose header is the first line that names the `label` column."""
    file = Path(path).expanduser()
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", newline="") as text:
            lines = text.readlines()
        skipped, separator = _find_header(lines[:_HEADER_SEARCH_LINES], label)
        rows = list(csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save the table as UTF-8 CSV") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"cannot read the file: {getattr(error, 'strerror', None) or error}") from None

    numbers = range(skipped + 1, skipped + 1 + len(rows))
    frame = pd.DataFrame(dict(enumerate(itertools.zip_longest(*rows, fillvalue=""))), index=numbers)
    frame = frame.apply(lambda column: column.str.strip().str.normalize("NFKC"))
    filled = frame != ""
    columns = int(filled.iloc[0].to_numpy().nonzero()[0][-1]) + 1
    lengths = pd.Series(list(map(len, rows)), frame.index)
    ragged = filled.any(axis=1) & ((lengths < columns) | filled.iloc[:, columns:].any(axis=1))
    if ragged.any():
        row = ragged.idxmax()
        raise InputError(f"row {row} has {lengths[row]} cells, but the header has {columns}")
    frame = frame.loc[filled.any(axis=1), filled.any(axis=0)]
    header = frame.iloc[0]
    # Joined files repeat their header.
    frame = frame[(frame != header).any(axis=1)]
    return Cells(frame.set_axis(header.tolist(), axis=1), separator)


def _find_header(lines: list[str], label: str) -> tuple[int, str]:
    widest: list[str] = []
    for number, line in enumerate(lines):
        splits = {
            separator: next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            for separator in _SEPARATORS
        }
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            names = [cell.strip() for cell in cells if cell.strip()]
            if len(names) > 1 and any(same_name(name, label) for name in names):
                return number, separator
            widest = max(widest, names, key=len)
    if len(widest) < 2:
        raise InputError("found no header with columns separated by commas, semicolons, tabs or bars")
    raise InputError(f"no label column {label!r}; the columns are {', '.join(map(repr, widest[:30]))}")
