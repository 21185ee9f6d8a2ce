"""JAX's primitives on arrays that have the seeds as one more axis, the last.

A rule takes an equation and its operands, which all have that axis, and then the equation's parameters.
Sums are spelled out, because XLA vectorises a reduction only along the axis that it reduces.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import JaxprEqn

SPELLED_OUT = 32
_PARTS = 8  # a longer axis is first folded into this fraction of itself

ELEMENTWISE = frozenset(
    {"add", "sub", "mul", "div", "rem", "neg", "abs", "sign", "max", "min", "clamp", "floor", "ceil", "round"}
    | {"sqrt", "rsqrt", "square", "pow", "integer_pow", "exp", "expm1", "log", "log1p", "logistic", "tanh"}
    | {"sin", "cos", "erf_inv", "eq", "ne", "lt", "le", "gt", "ge", "is_finite", "select_n"}
    | {"and", "or", "xor", "not", "shift_left", "shift_right_logical", "shift_right_arithmetic"}
    | {"convert_element_type", "bitcast_convert_type"}
)
_REDUCERS = {
    "reduce_sum": lax.add,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
}


def bind(eqn: JaxprEqn, *operands: Any, **changes: Any) -> Any:
    with eqn.ctx.manager:
        return eqn.primitive.bind(*operands, **eqn.primitive.get_bind_params(eqn.params | changes))


def _unchanged(eqn: JaxprEqn, *operands: Array, **_: Any) -> Any:
    return bind(eqn, *operands)


def _broadcast(
    eqn: JaxprEqn, x: Array, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any
) -> Array:
    return lax.broadcast_in_dim(x, (*shape, x.shape[-1]), (*broadcast_dimensions, len(shape)))


def _reshape(eqn: JaxprEqn, x: Array, new_sizes: Sequence[int], dimensions: Any, **_: Any) -> Array:
    return lax.reshape(x, (*new_sizes, x.shape[-1]), dimensions and (*dimensions, len(dimensions)))


def _transpose(eqn: JaxprEqn, x: Array, permutation: Sequence[int]) -> Array:
    return lax.transpose(x, (*permutation, len(permutation)))


def _slice(eqn: JaxprEqn, x: Array, start_indices: Any, limit_indices: Any, strides: Any) -> Array:
    return lax.slice(x, (*start_indices, 0), (*limit_indices, x.shape[-1]), strides and (*strides, 1))


def _fold(combine: Callable[[Array, Array], Array], x: Array, axis: int) -> Array:
    """Leaves the axis with length 1."""
    length = x.shape[axis]
    part = 1 if length <= SPELLED_OUT else length // _PARTS
    starts = range(0, length - part + 1, part)
    folded = reduce(combine, (lax.slice_in_dim(x, at, at + part, axis=axis) for at in starts))
    if part == 1:
        return folded
    rest = lax.slice_in_dim(x, starts[-1] + part, length, axis=axis)
    folded = _fold(combine, lax.optimization_barrier(folded), axis)
    return combine(folded, _fold(combine, rest, axis)) if rest.size else folded


def _reduce(eqn: JaxprEqn, x: Array, axes: Sequence[int], **_: Any) -> Array:
    for axis in axes:
        x = _fold(_REDUCERS[eqn.primitive.name], x, axis)
    return lax.optimization_barrier(lax.squeeze(x, axes))


def _argmax(eqn: JaxprEqn, x: Array, axes: Sequence[int], index_dtype: Any) -> Array:
    # Computed twice, x could round in two ways, and then no entry would equal the largest.
    (axis,), x = axes, lax.optimization_barrier(x)
    wins = (x == lax.optimization_barrier(_fold(lax.max, x, axis))) | jnp.isnan(x)
    places = jnp.where(wins, lax.broadcasted_iota(jnp.int32, x.shape, axis), x.shape[axis] - 1)
    return lax.optimization_barrier(lax.squeeze(_fold(lax.min, places, axis), axes).astype(index_dtype))


def _dot(eqn: JaxprEqn, left: Array, right: Array, dimension_numbers: Any, **_: Any) -> Array:
    (left_summed, right_summed), (left_batch, right_batch) = dimension_numbers
    out: Any = eqn.outvars[0].aval
    shape = (*out.shape, left.shape[-1])

    def terms(x: Array, summed: Sequence[int], batch: Sequence[int], first_free: int) -> list[Array]:
        free = [axis for axis in range(x.ndim - 1) if axis not in (*summed, *batch)]
        x = x.astype(out.dtype).transpose(*summed, *batch, *free, -1)
        x = x.reshape(math.prod(x.shape[: len(summed)]), *x.shape[len(summed) :])
        places = (*range(len(batch)), *range(first_free, first_free + len(free)), out.ndim)
        return [lax.broadcast_in_dim(term, shape, places) for term in jnp.unstack(x)]

    lefts = terms(left, left_summed, left_batch, len(left_batch))
    rights = terms(right, right_summed, right_batch, left.ndim - 1 - len(left_summed))
    return lax.optimization_barrier(reduce(jnp.add, map(jnp.multiply, lefts, rights)))


def select_slice(x: Array, starts: Array, size: int, axis: int) -> Array:
    """Each seed's slice from its own start, which is clamped as `lax.dynamic_slice` does it."""
    chosen = lax.slice_in_dim(x, 0, size, axis=axis)
    starts = jnp.broadcast_to(starts, chosen.shape)
    for start in range(1, x.shape[axis] - size + 1):
        chosen = lax.select(starts >= start, lax.slice_in_dim(x, start, start + size, axis=axis), chosen)
    return lax.optimization_barrier(chosen)


def scatter_alike(eqn: JaxprEqn, whole: Array, places: Array, parts: Array) -> Array:
    """A scatter to places that the seeds share."""
    numbers = eqn.params["dimension_numbers"]
    window = (*numbers.update_window_dims, parts.ndim - 1)
    return bind(eqn, whole, places, parts, dimension_numbers=numbers._replace(update_window_dims=window))


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("squeeze", "concatenate", "stack", "unstack", "split", "rev"), _unchanged),
    **dict.fromkeys(_REDUCERS, _reduce),
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "transpose": _transpose,
    "slice": _slice,
    "argmax": _argmax,
    "dot_general": _dot,
}
