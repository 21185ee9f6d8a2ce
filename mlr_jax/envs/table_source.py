"""What the environments that read a table share."""

import dataclasses
import os
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import MISSING, checked, choice, static
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError


def _accept_text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"must be text, got {type(value).__name__}")
    return os.fsdecode(value)


def _accept_names(value: Any) -> tuple[str, ...]:
    return tuple(map(_accept_text, value if isinstance(value, tuple | list) else [value]))


class TableSource(Environment):
    """It reads and encodes the file when it is built. `TableBandit` describes the arguments."""

    numeric_label: ClassVar[bool] = False

    path: str = checked(MISSING, _accept_text, leaf=False)
    label: str = checked(MISSING, _accept_text, leaf=False)
    ignore: tuple[str, ...] = checked((), _accept_names, leaf=False)
    categorical: tuple[str, ...] = checked((), _accept_names, leaf=False)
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
            cells = read_cells(self.path, self.label)
            reading = Reading(self.ignore, self.categorical, self.match_case, self.decimal)
            table = encode_table(cells, self.label, reading, self.numeric_label)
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
        return float(np.sqrt(np.square(np.asarray(self.contexts)).sum(dtype=float) / self.rows))
