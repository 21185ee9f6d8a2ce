"""Saving an agent's state alone, for users' own loops."""

import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from mlr_jax.core.errors import InputError
from mlr_jax.core.files import remove_leftovers, remove_whole
from mlr_jax.core.numerics import is_traced
from mlr_jax.sweep import archive, hosts
from mlr_jax.sweep.arrays import Arrays, from_arrays, to_arrays

_STEM = "state"


def save_state(folder: str | os.PathLike[str], state: Any) -> None:
    """Store a state, a stack of them, or any pytree of arrays, keys and numbers, such as (state, key, step).

    It replaces the folder's earlier state only once it is written in full.
    """
    if is_traced(state):
        raise InputError("save_state runs on the host, and not inside jit, vmap or scan")
    if not hosts.is_first():
        raise InputError("under jax.distributed, Orbax writes a host's own arrays only in process 0")
    arrays = _numbers_of(state)
    folder = Path(folder).expanduser()
    remove_leftovers(folder)
    earlier = archive.numbered(folder, _STEM)
    archive.write(folder / f"{_STEM}-{earlier[-1][0] + 1 if earlier else 1}", {}, [arrays])
    for _, path in earlier:
        remove_whole(path)


def load_state(folder: str | os.PathLike[str], like: Any) -> Any:
    """What `save_state` stored. `like` has the same structure and shapes, as `agent.init(key, spec)` does."""
    stored = archive.numbered(Path(folder).expanduser(), _STEM)
    if not stored:
        raise InputError(f"{folder} holds no saved state")
    path = stored[-1][1]
    (arrays,) = archive.read_arrays(path, archive.read_header(path))
    found, wanted = (
        {name: f"{array.dtype}{list(array.shape)}" for name, array in each.items()}
        for each in (arrays, _numbers_of(like))
    )
    for name in wanted | found:
        if found.get(name) != wanted.get(name):
            raise InputError(
                f"the state in {folder} is of another agent, spec or precision: {name} was "
                f"{found.get(name, 'absent')}, and is {wanted.get(name, 'absent')} in `like`"
            )
    return jax.tree.map(_as_kind_of, like, from_arrays(_STEM, like, arrays))


def _numbers_of(state: Any) -> Arrays:
    arrays = to_arrays({_STEM: state})
    for name, array in arrays.items():
        if not (array.dtype == bool or jnp.issubdtype(array.dtype, jnp.number)):
            raise InputError(f"only arrays, keys and numbers can be saved, and {name} is none of them")
    if not any(array.size for array in arrays.values()):
        raise InputError("the state holds no arrays")
    return arrays


def _as_kind_of(leaf: Any, value: Any) -> Any:
    if isinstance(leaf, jax.Array):
        return jnp.asarray(value)
    return value.item() if type(leaf) in (bool, int, float) else value
