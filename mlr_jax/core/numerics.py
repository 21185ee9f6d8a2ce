"""The floating-point conventions that all of the library's arithmetic follows."""

from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

SHORT_AXIS = 12


def einsum(subscripts: str, *operands: Any) -> jax.Array:
    """`jnp.einsum` in full precision. GPUs otherwise round float32 products to TF32, which ruins widths."""
    product = partial(jnp.einsum, subscripts)
    # A CPU always uses full precision, and asking for it selects far slower kernels in jax 0.12.
    return jax.lax.platform_dependent(*operands, cpu=product, default=partial(product, precision="highest"))


def fold(combine: Any, array: jax.Array, axis: int = 0) -> jax.Array:
    """Reduce an axis with `jnp.add`, `jnp.minimum` or the like.

    A short axis is spelled out, so that it fuses with its neighbours and leaves the long axes vectorised.
    """
    if array.shape[axis] > SHORT_AXIS:
        return combine.reduce(array, axis)
    parts = (jax.lax.index_in_dim(array, at, axis, keepdims=False) for at in range(array.shape[axis]))
    return reduce(combine, parts)


def weighted_sum(weights: jax.Array, rows: jax.Array) -> jax.Array:
    """The sum of weights[i] rows[i], as outer products. A tiny matrix product is very slow on a CPU."""
    assert len(weights) == len(rows)
    shape = weights.shape[1:] + rows.shape[1:]
    if len(weights) > SHORT_AXIS:
        flat = einsum("...p,pn->...n", jnp.moveaxis(weights, 0, -1), rows.reshape(len(rows), -1))
        return flat.reshape(shape)
    weights = weights.reshape(weights.shape + (1,) * (rows.ndim - 1))
    return reduce(jnp.add, (weights[at] * jnp.broadcast_to(rows[at], shape) for at in range(len(rows))))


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
