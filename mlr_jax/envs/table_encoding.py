"""Turning a table's text into contexts and classes."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.envs.table_cells import (
    MISSING,
    SURELY_MISSING,
    as_text,
    first_cell,
    is_copy,
    is_missing,
    read_numbers,
    same_name,
)
from mlr_jax.envs.table_file import GIVEN_LABEL, Cells

MAX_CATEGORIES = 1000
_FEW_ROWS = 20
_NEARLY_ALL = 0.9
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?\b|\d\d?[-/]\d\d?[-/]\d{2,4}\b|\d\d?:\d\d\b|-?\d+ days\b"
_IDENTIFIER_NAME = r"(?i:(^|[^a-z])(id|index|key|row)$)|[a-z]I[dD]$"


class Table(NamedTuple):
    """`answers` are positions in `classes`, or the label's own numbers if there are no classes."""

    contexts: np.ndarray
    answers: np.ndarray
    classes: tuple[str, ...]


class _Categories(NamedTuple):
    codes: np.ndarray
    names: tuple[str, ...]


class Reading(NamedTuple):
    """The user's answers to what a table leaves open. See `TableBandit`."""

    ignore: tuple[str, ...]
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    match_case: bool | None
    decimal: str | None


def encode_table(cells: Cells, reading: Reading, numeric_label: bool) -> Table:
    frame = cells.frame
    if frame.empty:
        raise InputError("the table has a header but no rows")
    label_at = _position(frame, cells.label, "label column")
    left_out = {label_at, *(_position(frame, name) for name in reading.ignore)}
    forced = {_position(frame, name) for name in reading.categorical}
    kept = {_position(frame, name) for name in reading.numeric}
    read_label = _utilities if numeric_label else _classes
    classes = read_label(frame.iloc[:, label_at], reading, cells.separator, label_at in forced)

    if numeric_label and 0 not in forced:
        _refuse_totals(frame.iloc[:, 0])

    columns: list[np.ndarray | _Categories] = []
    for at in sorted(set(range(frame.shape[1])) - left_out):
        column = frame.iloc[:, at]
        if cells.label == GIVEN_LABEL and is_copy(column, frame.iloc[:, label_at]):
            raise InputError(
                f"column {column.name!r} is the label itself, which the agent must not see; pass "
                f"label={column.name!r}, or drop the column"
            )
        numbers = None if at in forced else read_numbers(column, reading.decimal, cells.separator)
        if numbers is None:
            if at in kept:
                raise InputError(f"column {column.name!r} is named in numeric, but it holds categories")
            text = as_text(column)
            text = text.mask(is_missing(text, SURELY_MISSING), "")
            if at not in forced:
                _refuse_dates(text)
            columns.append(_categories(text, reading.match_case, f"pass ignore=({column.name!r},)"))
        elif at in kept:
            columns.append(_standardise(numbers))
        elif not _is_row_index(str(column.name), at == 0, numbers):
            _refuse_identifiers(str(column.name), numbers)
            columns.append(_standardise(numbers))
    if not columns:
        raise InputError("the table has no column besides the label")
    return Table(_assemble(columns, len(frame)), classes.codes, classes.names)


def _position(frame: pd.DataFrame, name: str, what: str = "column") -> int:
    matches = [at for at, column in enumerate(frame.columns) if column == name]
    matches = matches or [at for at, column in enumerate(frame.columns) if same_name(column, name)]
    if not matches:
        raise InputError(f"no {what} {name!r}; the columns are {', '.join(map(repr, frame.columns[:30]))}")
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}")
    return matches[0]


def _is_row_index(name: str, is_first: bool, numbers: np.ndarray) -> bool:
    """A saved index would leak the labels of a sorted table. Joined frames repeat theirs."""
    unnamed = re.fullmatch(r"(Unnamed: \d+)?", name) is not None
    return unnamed and (share := _distinct_share(numbers)) > 0 and (is_first or share == 1)


def _distinct_share(numbers: np.ndarray) -> float:
    """The number of different values over the number of rows, or 0 unless all are whole."""
    return len(pd.unique(numbers)) / numbers.size if (numbers == np.rint(numbers)).all() else 0


def _refuse_identifiers(name: str, numbers: np.ndarray) -> None:
    """A few distinct whole numbers may be measurements. Many are not, nor a close run, nor an "id"."""
    known = numbers[~np.isnan(numbers)]
    share = _distinct_share(known) if known.size > 1 else 0
    is_run = share > _NEARLY_ALL and known.size > _FEW_ROWS and np.ptp(known) < 2 * known.size
    if (
        is_run
        or (share == 1 and known.size > MAX_CATEGORIES)
        or (share > 0.5 and re.search(_IDENTIFIER_NAME, name))
    ):
        rows = "every row" if share == 1 else "most rows"
        raise InputError(
            f"column {name!r} has a different whole number in {rows}, so it looks like identifiers; "
            f"pass ignore=({name!r},), or numeric=({name!r},) if it is a feature"
        )


def _refuse_dates(text: pd.Series) -> None:
    sample = text[text != ""].iloc[:100]
    if len(sample) > 0 and sample.str.match(_DATE).all():
        raise InputError(
            f"column {text.name!r} holds dates or times, such as {sample.iloc[0]!r}; turn them into "
            f"numbers, or pass ignore=({text.name!r},) or categorical=({text.name!r},)"
        )


def _categories(column: pd.Series, match_case: bool | None, remedy: str) -> _Categories:
    codes, names = pd.factorize(column)
    if (broken := names.str.contains(r"[\r\n]")).any():
        row = column.index[int(broken[codes].argmax())]
        raise InputError(f"column {column.name!r} has a line break in row {row}; is a quote unmatched?")
    if len(names) > MAX_CATEGORIES or (len(column) > _FEW_ROWS and len(names) > _NEARLY_ALL * len(column)):
        raise InputError(
            f"column {column.name!r} has {len(names):,} different values in {len(column):,} rows, so it "
            f"looks like identifiers or free text; {remedy}"
        )
    folded = names.str.casefold()
    if match_case is None and not folded.is_unique:
        spellings = names[folded == folded[folded.duplicated()][0]]
        raise InputError(
            f"column {column.name!r} has both {spellings[0]!r} and {spellings[1]!r}; "
            "pass match_case=False if they are the same, or match_case=True if not"
        )
    if match_case is False:
        merged, names = pd.factorize(folded)
        codes = merged[codes]
    if doubled := [name for name in names if name.endswith(".") and name[:-1] and name[:-1] in names]:
        raise InputError(
            f"column {column.name!r} has both {doubled[0][:-1]!r} and {doubled[0]!r}; spell them alike"
        )
    # Sorting makes the encoding independent of the rows' order, of letter case and of how a gap is marked.
    order = sorted(
        range(len(names)), key=lambda at: (names[at].lower() not in MISSING, names[at].casefold(), names[at])
    )
    return _Categories(np.argsort(order).astype(np.int16)[codes], tuple(names[order]))


def _classes(column: pd.Series, reading: Reading, separator: str, forced: bool) -> _Categories:
    column = as_text(column)
    missing = is_missing(column, ("",) if forced else MISSING)
    if missing.any():
        raise InputError(
            f"the label {column.name!r} is missing: {first_cell(column, missing)}; remove the row, or if "
            f"that is a class, pass categorical=({column.name!r},)"
        )
    if not forced:
        _refuse_totals(column)
    numbers = None if forced else read_numbers(column, reading.decimal, separator)
    if numbers is None:
        classes = _categories(column, reading.match_case, "choose another label")
    else:
        values, codes = np.unique(numbers, return_inverse=True)
        if len(values) > MAX_CATEGORIES or len(values) == len(column) > _FEW_ROWS or (values % 1 != 0).any():
            looks = "continuous or like identifiers" if _distinct_share(numbers) == 1 else "continuous"
            force = f", or pass categorical=({column.name!r},)" if len(values) <= MAX_CATEGORIES else ""
            raise InputError(
                f"the label {column.name!r} looks {looks} ({len(values):,} different numbers), but a bandit "
                f"needs classes; choose another label{force}"
            )
        classes = _Categories(codes, tuple(str(int(value)) for value in values))
    if len(classes.names) < 2:
        raise InputError(f"the label {column.name!r} has only one class")
    return classes


def _utilities(column: pd.Series, reading: Reading, separator: str, forced: bool) -> _Categories:
    numbers = None if forced else read_numbers(column, reading.decimal, separator, is_utility=True)
    if numbers is None:
        raise InputError(f"the label {column.name!r} must hold numbers to be a utility, and not categories")
    if np.isnan(numbers).any():
        raise InputError(
            f"the label {column.name!r} is missing: {first_cell(column, np.isnan(numbers))}; remove the row"
        )
    if numbers.min() == numbers.max():
        raise InputError(f"the label {column.name!r} is the same in every row")
    return _Categories(numbers, ())


def _refuse_totals(column: pd.Series) -> None:
    if pd.api.types.is_numeric_dtype(column):
        return
    totals = column[column.str.fullmatch(r"(grand |sub)?totals?:?|sum:?", case=False)]
    if (alone := ~totals.duplicated(keep=False)).any():
        raise InputError(
            f"column {column.name!r}: {first_cell(totals, alone)}, so it looks like a row of totals; "
            "remove it"
        )


def _standardise(numbers: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1. A missing value becomes the mean."""
    known = numbers[~np.isnan(numbers)]
    if known.size == 0 or known.min() == known.max():
        return np.zeros_like(numbers, np.float32)
    return np.nan_to_num((numbers - known.mean()) / known.std()).astype(np.float32)


def _assemble(columns: list[np.ndarray | _Categories], rows: int) -> np.ndarray:
    widths = [len(column.names) if isinstance(column, _Categories) else 1 for column in columns]
    dim = sum(widths) + 1
    refuse_above(MAX_STATE_BYTES, 4 * rows * dim, f"{rows} rows of {dim} features", "ignore some columns")
    contexts = np.zeros((rows, dim), np.float32)
    for column, start in zip(columns, np.cumsum([0, *widths]), strict=False):
        if isinstance(column, _Categories):
            contexts[np.arange(rows), start + column.codes] = 1
        else:
            contexts[:, start] = column
    contexts[:, -1] = 1
    return contexts
