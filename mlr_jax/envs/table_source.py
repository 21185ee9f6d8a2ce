"""What the environments that read a table share."""

import dataclasses
import numbers
import os
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import MISSING, checked, choice, flag, static
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError


class Held:
    """A user's frame or array in a static field. Only its shape compares, so a new one does not recompile."""

    def __init__(self, shape: tuple[int, ...], data: Any) -> None:
        self.shape, self.data = shape, data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Held) and self.shape == other.shape

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        return f"<table {'x'.join(map(str, self.shape))}>"


def _accept_table(value: Any) -> str | Held:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if len(getattr(value, "shape", ())) != 2:
        raise InputError(f"must be a file's name, a data frame or a 2-D array, got {type(value).__name__}")
    return value if isinstance(value, Held) else Held(tuple(value.shape), value)


def _accept_column(value: Any) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Integral):
        raise InputError(f"must be a column's name or position, got {type(value).__name__}")
    return value if isinstance(value, str) else int(value)


def _accept_label(value: Any) -> str | int | Held:
    if isinstance(value, Held):
        return value
    if isinstance(value, list) or len(getattr(value, "shape", ())) == 1:
        return Held((len(value),), value)
    if len(getattr(value, "shape", ())) > 1:
        raise InputError(f"must have one entry for each row, but has shape {value.shape}")
    return _accept_column(value)


def _accept_columns(value: Any) -> tuple[str, ...]:
    return tuple(
        str(_accept_column(each)) for each in (value if isinstance(value, tuple | list) else [value])
    )


class TableSource(Environment):
    """It reads and encodes the table when it is built. `TableBandit` describes the arguments."""

    numeric_label: ClassVar[bool] = False

    path: Any = checked(MISSING, _accept_table, leaf=False, array=True)
    label: Any = checked(MISSING, _accept_label, leaf=False)
    ignore: tuple[str, ...] = checked((), _accept_columns, leaf=False)
    categorical: tuple[str, ...] = checked((), _accept_columns, leaf=False)
    numeric: tuple[str, ...] = checked((), _accept_columns, leaf=False)
    header: bool = flag(True)
    match_case: bool | None = choice(None, True, False)
    decimal: str | None = choice(None, ".", ",")

    contexts: Array = dataclasses.field(init=False, repr=False, compare=False)
    answers: Array = dataclasses.field(init=False, repr=False, compare=False)
    classes: tuple[str, ...] = static(init=False, repr=False)

    def __post_init__(self) -> None:
        # Imported here because pandas is slow to load.
        from mlr_jax.envs.table_encoding import Reading, encode_table
        from mlr_jax.envs.table_file import read_cells

        super().__post_init__()
        try:
            source, label = (getattr(each, "data", each) for each in (self.path, self.label))
            reading = Reading(self.ignore, self.categorical, self.numeric, self.match_case, self.decimal)
            table = encode_table(read_cells(source, label, self.header), reading, self.numeric_label)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        object.__setattr__(self, "contexts", jnp.asarray(table.contexts, jnp.float32))
        object.__setattr__(
            self, "answers", jnp.asarray(table.answers, float if self.numeric_label else jnp.int32)
        )
        object.__setattr__(self, "classes", table.classes)

    @property
    def rows(self) -> int:
        return self.contexts.shape[0]

    @property
    def feature_norm(self) -> float:
        contexts = np.asarray(self.contexts)
        return float(np.sqrt(np.einsum("rd,rd->", contexts, contexts, dtype=float) / self.rows))
