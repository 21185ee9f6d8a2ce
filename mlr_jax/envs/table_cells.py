"""Reading one column's cells as numbers or as text."""

import numpy as np
import pandas as pd
import pyarrow as pa

from mlr_jax.core.errors import InputError

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
SURELY_MISSING = ("", "?", "n/a", "#n/a", "nan", "null", "<na>")
MISSING = (*SURELY_MISSING, "-", "na")  # among categories, these two may be names
_GROUPED = r"[-+]?[1-9]\d{0,2}[%s]\d{3}"
# Text that starts or ends like a number, such as 12%, $5, 5kg or 1,200.
_NUMBER_LIKE = r"[-+(\u2212]?[$€£]?\s*[-+]?[\d.,]*\d[\d.,'\s]*[%$€£)a-zA-Z°]{0,3}"


def same_name(first: str, second: str) -> bool:
    return first.strip().casefold() == second.strip().casefold()


def tidy_text(column: pd.Series) -> pd.Series:
    """Trimmed, in one Unicode form, and empty where a value is absent."""
    text = column.astype(TEXT).fillna("").str.strip()
    plain = text.str.isascii().to_numpy(bool)
    return text if plain.all() else text.mask(~plain, text[~plain].str.normalize("NFKC").str.strip())


def as_text(column: pd.Series) -> pd.Series:
    """Numbers become what a text file would hold, with no ".0" on whole ones."""
    if not pd.api.types.is_numeric_dtype(column):
        return column
    text = pa.array(column).cast(pa.string()).fill_null("")
    return pd.Series(text, column.index, TEXT, column.name)


def is_copy(column: pd.Series, other: pd.Series) -> bool:
    # The first rows settle it for nearly every column.
    return all(as_text(column[:rows]).equals(as_text(other[:rows])) for rows in (100, None))


def is_missing(text: pd.Series, markers: tuple[str, ...]) -> np.ndarray:
    return text.str.lower().isin(markers).to_numpy(bool)


def first_cell(column: pd.Series, chosen: "pd.Series | np.ndarray") -> str:
    at = int(np.argmax(chosen))
    return f"row {column.index[at]} has {as_text(column).iloc[at]!r:.60}"


def read_numbers(
    column: pd.Series, decimal: str | None, separator: str, is_utility: bool = False
) -> np.ndarray | None:
    """The column's values, with NaN where one is missing, or None if it holds categories."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        unread = np.isinf(values)
    else:
        present = ~is_missing(column, MISSING) & (column != "None").to_numpy(bool)
        plain = column.where(present)
        if decimal:
            plain = _without_thousands_marks(plain, "." if decimal == "," else ",")
        if (decimal or _decimal_mark(plain.dropna(), separator, is_utility)) == ",":
            plain = plain.mask(plain.str.contains(".", regex=False)).str.replace(",", ".", regex=False)
        values = _parse(plain)
        unread = present & ~np.isfinite(values)
        if unread.any() and not _is_mostly_numbers(column[present], ~unread[present]):
            return None
    if unread.any():
        raise InputError(
            f"column {column.name!r} is mostly numbers, but {first_cell(column, unread)}, which is not a "
            f"plain finite number; correct it"
            + (", or name the decimal= mark" if decimal is None and "," in first_cell(column, unread) else "")
            + ("" if is_utility else f", or pass categorical=({column.name!r},)")
        )
    return values


def _without_thousands_marks(text: pd.Series, mark: str) -> pd.Series:
    grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d*)?", na=False)
    return text.mask(grouped, text.str.replace(mark, "", regex=False))


def _parse(text: pd.Series) -> np.ndarray:
    """NaN where a cell is no number."""
    try:
        return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        codes, distinct = pd.factorize(text, use_na_sentinel=False)
        return pd.to_numeric(pd.Series(distinct), errors="coerce").to_numpy(float)[codes]


def _is_mostly_numbers(text: pd.Series, is_read: np.ndarray) -> bool:
    """Whether most cells, or most of the different cells, look like numbers."""
    codes, distinct = pd.factorize(text)
    number_like = np.array(distinct.str.fullmatch(_NUMBER_LIKE), bool)
    number_like[codes[is_read]] = True
    return bool(number_like[codes].mean() > 0.5 or number_like.mean() > 0.5)


def _decimal_mark(text: pd.Series, separator: str, keeps_units: bool) -> str:
    if separator == ",":
        # Only quotes let such a cell hold a comma, which is likelier to mark thousands if it can.
        marked = text[text.str.contains(",", regex=False)]
        is_decimal = (
            marked.str.fullmatch(r"[-+]?\d+,\d+").all() and not marked.str.fullmatch(_GROUPED % ",").all()
        )
        return "," if is_decimal else "."
    for mark in ",." if separator == ";" else ",":
        marked = text[text.str.contains(mark, regex=False)]
        # Beside 950, 1,200 may be smaller or larger. If all have the mark, standardising hides the choice.
        matters = len(marked) > 0 and (keeps_units or len(marked) < len(text))
        if matters and marked.str.fullmatch(_GROUPED % mark).all():
            raise InputError(
                f"in column {text.name!r}, the {mark!r} of {marked.iloc[0]!r} may mark thousands or "
                "decimals; pass decimal=',' or decimal='.' to say which is the decimal mark"
            )
    return "," if text.str.contains(",", regex=False).any() else "."
