"""Turning a table's text into contexts and classes."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.envs.table_file import Cells, same_name

MAX_CATEGORIES = 1000
_MISSING = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null")
# Text that starts or ends like a number, such as 12%, $5, 5kg or 1,200.
_NUMBER_LIKE = r"[-+(\u2212]?[$€£]?\s*[-+]?[\d.,]*\d[\d.,'\s]*[%$€£)a-zA-Z°]{0,3}"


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
    match_case: bool | None
    decimal: str | None


def encode_table(cells: Cells, label: str, reading: Reading, numeric_label: bool) -> Table:
    frame = cells.frame
    if frame.empty:
        raise InputError("the table has a header but no rows")
    label_at = _position(frame, label)
    left_out = {label_at, *(_position(frame, name) for name in reading.ignore)}
    forced = {_position(frame, name) for name in reading.categorical}
    read_label = _utilities if numeric_label else _classes
    classes = read_label(frame.iloc[:, label_at], reading, cells.separator, label_at in forced)

    if numeric_label and 0 not in forced:
        _refuse_totals(frame.iloc[:, 0])

    columns: list[np.ndarray | _Categories] = []
    for at in sorted(set(range(frame.shape[1])) - left_out):
        column = frame.iloc[:, at]
        numbers = None if at in forced else _numbers(column, reading, cells.separator)
        if numbers is None:
            columns.append(_categories(column, reading.match_case, f"pass ignore=({column.name!r},)"))
        elif not _is_row_index(column, numbers):
            columns.append(_standardise(numbers))
    if not columns:
        raise InputError("the table has no column besides the label")
    return Table(_assemble(columns, len(frame)), classes.codes, classes.names)


def _position(frame: pd.DataFrame, name: str) -> int:
    matches = [at for at, column in enumerate(frame.columns) if column == name]
    matches = matches or [at for at, column in enumerate(frame.columns) if same_name(column, name)]
    if len(matches) != 1:
        raise InputError(f"{len(matches) or 'no'} columns are named {name!r}")
    return matches[0]


def _is_row_index(column: pd.Series, numbers: np.ndarray) -> bool:
    """A saved index would leak the labels of a sorted table."""
    unnamed = re.fullmatch(r"(Unnamed: \d+)?", str(column.name)) is not None
    return unnamed and column.is_unique and bool((numbers % 1 == 0).all())


def _first_cell(column: pd.Series, chosen: "pd.Series | np.ndarray") -> str:
    row = column.index[int(np.argmax(chosen))]
    return f"row {row} has {column[row]!r}"


def _numbers(
    column: pd.Series, reading: Reading, separator: str, is_utility: bool = False
) -> np.ndarray | None:
    """The column's values, with NaN where one is missing, or None if it holds categories."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct)
    present = ~text.str.casefold().isin(_MISSING).to_numpy()
    plain = text.where(present)
    if (reading.decimal or _decimal_mark(text[present], column.name, separator, is_utility)) == ",":
        plain = plain.mask(text.str.contains(".", regex=False)).str.replace(",", ".")
    values = pd.to_numeric(plain, errors="coerce").to_numpy(float)
    unread = present & ~np.isfinite(values)
    if not unread.any():
        return values[codes]
    number_like = np.isfinite(values) | text.str.fullmatch(_NUMBER_LIKE).to_numpy(bool)
    if 2 * number_like[codes].sum() <= present[codes].sum() and 2 * number_like.sum() <= present.sum():
        return None
    raise InputError(
        f"column {column.name!r} is mostly numbers, but {_first_cell(column, unread[codes])}, which is not a "
        f"plain finite number; correct it"
        + ("" if is_utility else f", or pass categorical=({column.name!r},)")
    )


def _decimal_mark(text: pd.Series, name: object, separator: str, keeps_units: bool) -> str:
    if separator == ",":
        return "."
    for mark in ",." if separator == ";" else ",":
        marked = text[text.str.contains(mark, regex=False)]
        # Beside 950, 1,200 may be smaller or larger. If all have the mark, standardising hides the choice.
        matters = len(marked) > 0 and (keeps_units or len(marked) < len(text))
        if matters and marked.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}").all():
            raise InputError(
                f"in column {name!r}, the {mark!r} of {marked.iloc[0]!r} may mark thousands or decimals; "
                f"remove thousands separators, or pass decimal={mark!r}"
            )
    return "," if text.str.contains(",").any() else "."


def _categories(column: pd.Series, match_case: bool | None, remedy: str) -> _Categories:
    if (broken := column.str.contains(r"[\r\n]")).any():
        raise InputError(
            f"column {column.name!r} has a line break in row {broken.idxmax()}; is a quote unmatched?"
        )
    folded = column.str.casefold()
    if match_case is None and folded.nunique() < column.nunique():
        spellings = column[folded == folded[column.groupby(folded).transform("nunique") > 1].iloc[0]].unique()
        raise InputError(
            f"column {column.name!r} has both {spellings[0]!r} and {spellings[1]!r}; "
            "pass match_case=False if they are the same, or match_case=True if not"
        )
    codes, names = pd.factorize(folded if match_case is False else column)
    if len(names) > MAX_CATEGORIES or len(names) == len(column) > 20:
        raise InputError(
            f"column {column.name!r} has {len(names)} different values in {len(column)} rows, so it "
            f"looks like identifiers or free text; {remedy}"
        )
    if doubled := [name for name in names if name.endswith(".") and name[:-1] and name[:-1] in names]:
        raise InputError(
            f"column {column.name!r} has both {doubled[0][:-1]!r} and {doubled[0]!r}; spell them alike"
        )
    # Sorting makes the encoding independent of the rows' order and of letter case.
    order = sorted(range(len(names)), key=lambda at: (names[at].casefold(), names[at]))
    return _Categories(np.argsort(order)[codes], tuple(names[order]))


def _classes(column: pd.Series, reading: Reading, separator: str, forced: bool) -> _Categories:
    missing = (column == "") if forced else column.str.casefold().isin(_MISSING)
    if missing.any():
        raise InputError(
            f"the label {column.name!r} is missing: {_first_cell(column, missing)}; remove the row, or if "
            f"that is a class, pass categorical=({column.name!r},)"
        )
    if not forced:
        _refuse_totals(column)
    numbers = None if forced else _numbers(column, reading, separator)
    if numbers is None:
        classes = _categories(column, reading.match_case, "choose another label")
    else:
        values, codes = np.unique(numbers, return_inverse=True)
        if len(values) > MAX_CATEGORIES or len(values) == len(column) > 20 or (values % 1 != 0).any():
            raise InputError(
                f"the label {column.name!r} looks continuous ({len(values)} different numbers), but a bandit "
                f"needs classes; choose another label, or pass categorical=({column.name!r},)"
            )
        classes = _Categories(codes, tuple(str(int(value)) for value in values))
    if len(classes.names) < 2:
        raise InputError(f"the label {column.name!r} has only one class")
    return classes


def _utilities(column: pd.Series, reading: Reading, separator: str, forced: bool) -> _Categories:
    numbers = None if forced else _numbers(column, reading, separator, is_utility=True)
    if numbers is None:
        raise InputError(f"the label {column.name!r} must hold numbers to be a utility, and not categories")
    if np.isnan(numbers).any():
        raise InputError(
            f"the label {column.name!r} is missing: {_first_cell(column, np.isnan(numbers))}; remove the row"
        )
    if numbers.min() == numbers.max():
        raise InputError(f"the label {column.name!r} is the same in every row")
    return _Categories(numbers, ())


def _refuse_totals(column: pd.Series) -> None:
    totals = column.str.casefold().str.fullmatch(r"(grand |sub)?totals?:?|sum:?")
    if (totals := totals & ~column.duplicated(keep=False)).any():
        raise InputError(
            f"column {column.name!r}: {_first_cell(column, totals)}, so it looks like a row of totals; "
            "remove it"
        )


def _standardise(numbers: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1. A missing value becomes the mean."""
    known = numbers[~np.isnan(numbers)]
    if known.size == 0 or known.min() == known.max():
        return np.zeros_like(numbers)
    return np.nan_to_num((numbers - known.mean()) / known.std())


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
