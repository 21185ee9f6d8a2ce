"""The floating-point conventions that all of the library's arithmetic follows."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def einsum(subscripts: str, *operands: Any) -> jax.Array:
    """`jnp.einsum` in full precision. GPUs otherwise round float32 products to TF32, which ruins widths."""
    product = partial(jnp.einsum, subscripts)
    # A CPU always uses full precision, and asking for it selects far slower kernels in jax 0.12.
    return jax.lax.platform_dependent(*operands, cpu=product, default=partial(product, precision="highest"))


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
