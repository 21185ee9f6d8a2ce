"""Pytrees as flat dicts of NumPy arrays, which is how they are stored and sent."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

Arrays = dict[str, np.ndarray]


def named_leaves(trees: Mapping[str, Any]) -> dict[str, Any]:
    """The leaves of named pytrees, under names such as "action.table"."""
    return {
        name + jax.tree_util.keystr(path): leaf
        for name, tree in trees.items()
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def to_arrays(trees: Mapping[str, Any]) -> Arrays:
    """A random key becomes its raw words. On a CPU the arrays may be views."""
    return {
        name: np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
        for name, leaf in named_leaves(trees).items()
    }


def array_shapes(trees: Mapping[str, Any]) -> dict[str, jax.ShapeDtypeStruct]:
    """The shapes that `to_arrays` would give, for pytrees of shapes."""
    return {
        name: jax.eval_shape(jax.random.key_data, leaf) if _is_key(leaf) else leaf
        for name, leaf in named_leaves(trees).items()
    }


def from_arrays(name: str, like: Any, arrays: Arrays) -> Any:
    """The pytree that was stored under a name, given another with its structure."""

    def restore(path: Any, leaf: Any) -> Any:
        array: Any = arrays[name + jax.tree_util.keystr(path)]
        return jax.random.wrap_key_data(array, dtype=leaf.dtype) if _is_key(leaf) else array

    return jax.tree.map_with_path(restore, like)
