"""Experiments in a TOML file, described in docs/sweeps.md."""

import contextlib
import os
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from mlr_jax.core.agent import Agent
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError
from mlr_jax.core.expressions import check_names, parse
from mlr_jax.experiments.settings import NUMBERS, as_list, number

_KINDS: dict[str, type] = {"agents": Agent, "envs": Environment}
# The command line's options are singular.
_SPELLINGS = {"agent": "agents", "env": "envs"}


def read_experiments(path: str | os.PathLike[str], only: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """The file's experiments by name, or `only` some of them, each as keyword arguments for `run`.

    Each table is an experiment that inherits the settings above the tables. A file with no table is one
    experiment, whose name is "". Paths in the file start from its folder.
    """
    file = Path(path).expanduser().absolute()
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    shared = {key: value for key, value in document.items() if not isinstance(value, dict)}
    tables = {key: value for key, value in document.items() if isinstance(value, dict)} or {"": {}}
    only = [only] if isinstance(only, str) else only
    for name in only:
        if name not in tables:
            raise InputError(f"{path} has no experiment {name!r}; it has {', '.join(map(repr, tables))}")

    experiments, built = {}, dict[str, list[Any]]()
    for name in only or tables:
        try:
            if name in document and not re.fullmatch(r"\w[\w .-]*", name):
                raise InputError(
                    "a name is also a folder's, so keep to letters, digits, spaces, dots and dashes"
                )
            settings = _settings(shared, file.parent)
            if "out" in settings:
                settings["out"] /= name
            experiments[name] = _build(settings | _settings(tables[name], file.parent), file.parent, built)
        except InputError as error:
            raise InputError(f"{path}{f' [{name}]' if name else ''}: {error}") from None
    folders = [each["out"].resolve() for each in experiments.values() if "out" in each]
    if len(set(folders)) < len(folders):
        raise InputError(f"{path}: two experiments have the same out")
    return experiments


def _settings(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for written, value in table.items():
        if isinstance(value, dict):
            raise InputError(f"it has a table {written!r} inside it; a name with a dot needs quotes")
        key = written.casefold().replace("-", "_")
        key = _SPELLINGS.get(key, key)
        check_names("an experiment", [key], [*_KINDS, "out", *NUMBERS])
        if key in settings:
            raise InputError(f"{key} is given twice")
        if key in NUMBERS:
            # TOML reads 1e4 as a float.
            settings[key] = number(
                key, int(value) if isinstance(value, float) and value.is_integer() else value
            )
        elif key == "out":
            if not isinstance(value, str):
                raise InputError("out must be a folder's name in quotes")
            settings[key] = folder / Path(value).expanduser()
        else:
            settings[key] = value if isinstance(value, list) else [value]
            if not all(isinstance(text, str) for text in settings[key]):
                raise InputError(
                    f'{key} must be a list of expressions in quotes, such as ["LinUCB(bonus=[0.5, 1])"]'
                )
    return settings


def _build(settings: dict[str, Any], folder: Path, built: dict[str, list[Any]]) -> dict[str, Any]:
    """Experiments share the objects of equal expressions, so a table is read once."""
    for key, kind in _KINDS.items():
        if key not in settings:
            raise InputError(f"{key} is missing")
        with contextlib.chdir(folder):
            built |= {text: parse(text) for text in settings[key] if text not in built}
        settings[key] = as_list([item for text in settings[key] for item in built[text]], kind)
    return settings
