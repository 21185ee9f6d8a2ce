"""The floating-point conventions that all of the library's arithmetic follows."""

from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# Sums are spelled out up to these lengths: in general, and where the axis is not the last.
SHORT_AXIS, SHORT_OUTER_AXIS = 12, 32
_VERY_SHORT_AXIS, _MANY_ROWS = 8, 16


def einsum(subscripts: str, *operands: Any) -> jax.Array:
    """`jnp.einsum` in full precision. GPUs otherwise round float32 products to TF32, which ruins widths."""
    product = partial(jnp.einsum, subscripts)
    # A CPU always uses full precision, and asking for it selects far slower kernels in jax 0.12.
    return jax.lax.platform_dependent(*operands, cpu=product, default=partial(product, precision="highest"))


def fold(combine: Any, array: jax.Array, axis: int = 0) -> jax.Array:
    """Reduce an axis with `jnp.add`, `jnp.minimum` or the like.

    A short axis is spelled out, so that it fuses with its neighbours and leaves the long axes vectorised.
    """
    if array.shape[axis] > (SHORT_AXIS if axis % array.ndim == array.ndim - 1 else SHORT_OUTER_AXIS):
        return combine.reduce(array, axis)
    parts = (jax.lax.index_in_dim(array, at, axis, keepdims=False) for at in range(array.shape[axis]))
    return reduce(combine, parts)


def weighted_sum(weights: jax.Array, rows: jax.Array, spelled_out: int = SHORT_AXIS) -> jax.Array:
    """The sum of weights[i] rows[i], as outer products. A tiny matrix product is very slow on a CPU.

    Spelling out more terms pays for a vector of weights, if each seed has its own rows.
    """
    assert len(weights) == len(rows)
    shape = weights.shape[1:] + rows.shape[1:]
    if len(weights) > spelled_out:
        flat = einsum("...p,pn->...n", jnp.moveaxis(weights, 0, -1), rows.reshape(len(rows), -1))
        return flat.reshape(shape)
    weights = weights.reshape(weights.shape + (1,) * (rows.ndim - 1))
    return reduce(jnp.add, (weights[at] * jnp.broadcast_to(rows[at], shape) for at in range(len(rows))))


def is_narrow(rows: jax.Array) -> bool:
    """Whether a matrix's rows are so short that products with it are fastest column by column."""
    return rows.ndim == 2 and rows.shape[1] <= (SHORT_AXIS if len(rows) >= _MANY_ROWS else _VERY_SHORT_AXIS)


def columns_of(rows: jax.Array) -> jax.Array:
    """The transpose, really laid out so. XLA would leave `rows.T` as it lies, and not vectorise along it."""
    return jax.lax.optimization_barrier(jnp.stack([rows[:, at] for at in range(rows.shape[1])]))


def dot_rows(rows: jax.Array, vector: jax.Array) -> jax.Array:
    return weighted_sum(vector, columns_of(rows)) if is_narrow(rows) else einsum("kd,d->k", rows, vector)


def float_dtype() -> np.dtype:
    """The type of every real array: float64 when JAX's x64 mode is on, otherwise float32."""
    return jax.dtypes.canonicalize_dtype(np.float64)


def as_float(value: Any) -> jax.Array:
    return jnp.asarray(value, float_dtype())


def epsilon() -> float:
    return float(np.finfo(float_dtype()).eps)


def choose(condition: Any, first: Any, second: Any) -> Any:
    """`jnp.where` over two pytrees of the same structure."""
    return jax.tree.map(partial(jnp.where, condition), first, second)


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
