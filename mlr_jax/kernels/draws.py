"""Random draws for the hot loop, where `jax.random` would take most of a linear round on a CPU."""

import functools
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32, UInt32

from mlr_jax.core.numerics import SHORT_AXIS, as_float, columns_of, einsum, fold, is_narrow

THREEFRY = "threefry2x32"
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = np.uint32(0x1BD11BDA)
_GAMMA_ATTEMPTS = 32  # each fails less than 1 time in 20; the cap is for shapes that are NaN

# A minimax fit of z / u as a polynomial in log(1 - u^2), where z is the normal quantile of (1 + u) / 2.
# On the 65,536 values of u that occur, its relative error is 1e-4.
_QUANTILE_FIT = (1.1852892e-05, 4.02294e-04, 4.9458831e-03, 1.815136e-02, -0.32768721, 1.2532095)
# log(1 + x) / x where 1 + x is within a factor of sqrt(2) of 1. It gives the logarithm to 3e-6.
_LOG_FIT = (-0.14021623, 0.21965708, -0.25433356, 0.33265906, -0.4998948, 1.0000037)
_MANTISSA_BITS, _ROOT_HALF_BITS = 23, np.float32(0.5**0.5).view(np.int32)


def _threefry(key: Array, counters: Array) -> tuple[Array, Array]:
    """JAX's default generator, Threefry-2x32, unrolled so that it runs as one kernel on a CPU."""
    first, second = jax.random.key_data(key)
    schedule = (first, second, first ^ second ^ _KEY_PARITY)
    left, right = first, counters + second
    for block in range(5):
        for shift in _ROTATIONS[block % 2]:
            left = left + right
            right = ((right << shift) | (right >> (32 - shift))) ^ left
        left = left + schedule[(block + 1) % 3]
        right = right + schedule[(block + 2) % 3] + (block + 1)
    return left, right


def random_bits(key: Array, count: int) -> UInt32[Array, "count"]:
    """The same words as `jax.random.bits`."""
    if str(jax.random.key_impl(key)) != THREEFRY:
        return jax.random.bits(key, (count,), jnp.uint32)
    left, right = _threefry(key, jnp.arange(count, dtype=jnp.uint32))
    # Without a barrier the compiler repeats the cipher inside every consumer.
    return jax.lax.optimization_barrier(left ^ right)


def fold_in(key: Array, number: Array) -> Array:
    """The same key as `jax.random.fold_in`."""
    if str(jax.random.key_impl(key)) != THREEFRY:
        return jax.random.fold_in(key, number)
    words = jax.lax.optimization_barrier(_threefry(key, number.astype(jnp.uint32)))
    return jax.random.wrap_key_data(jax.lax.optimization_barrier(jnp.stack(words)), impl=THREEFRY)


def uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """Draws from the open interval (0, 1), of 23 bits each."""
    words = random_bits(key, math.prod(shape))
    return as_float(((words >> 9).astype(jnp.float32) + 0.5) / 2**23).reshape(shape)


def gumbel(key: Array, count: int) -> Float[Array, "count"]:
    return -jnp.log(-jnp.log(uniform(key, (count,))))


def standard_normal(key: Array, count: int) -> Float[Array, "count"]:
    return math.sqrt(2) * jax.lax.erf_inv(2 * uniform(key, (count,)) - 1)


def coarse_normal(key: Array, shape: tuple[int, ...], zeros: int = 0) -> Array:
    """Standard normal draws of 16 bits each: 65,536 equally likely quantiles, out to 4.3.

    The first `zeros` entries along the last axis are 0. Clearing them here saves a pass over the draws.
    """
    count = math.prod(shape)
    words = random_bits(key, (count + 1) // 2)
    halves = (words[None, :] >> jnp.array([[0], [16]], jnp.uint32)) & 0xFFFF
    centred = (halves.astype(jnp.int32).astype(jnp.float32) - 32767.5) / 32768
    draws = centred * _polynomial(_QUANTILE_FIT, _log((1 - centred) * (1 + centred)))
    if zeros:
        position = jnp.arange(draws.size, dtype=jnp.int32).reshape(draws.shape)
        draws *= jax.lax.optimization_barrier((position % shape[-1] >= zeros).astype(jnp.float32))
    return as_float(jax.lax.optimization_barrier(draws).ravel()[:count].reshape(shape))


def _log(x: Array) -> Array:
    """For positive, normal float32 numbers. It has half the work of XLA's, which must handle all the rest."""
    bits = jax.lax.bitcast_convert_type(x, jnp.int32)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    rest = jax.lax.bitcast_convert_type(bits - (exponent << _MANTISSA_BITS), jnp.float32) - 1
    return rest * _polynomial(_LOG_FIT, rest) + math.log(2) * exponent.astype(jnp.float32)


def _polynomial(coefficients: Any, x: Array) -> Array:
    return functools.reduce(lambda total, coefficient: total * x + coefficient, coefficients)


def unit_vectors(key: Array, count: int, dim: int, zeros: int = 0) -> Float[Array, "count dim"]:
    """Vectors that start with `zeros` zeros and are uniform on the unit sphere of the other coordinates."""
    draws = coarse_normal(key, (count, dim), zeros)
    if is_narrow(draws):
        columns = columns_of(draws)
        return (columns * jax.lax.optimization_barrier(jax.lax.rsqrt(fold(jnp.add, columns**2)))[None]).T
    return draws * jax.lax.optimization_barrier(jax.lax.rsqrt(einsum("kd,kd->k", draws, draws)))[:, None]


def cumulative(probs: Float[Array, "options *rest"]) -> Array:
    """Running sums for `pick`. They stay exactly level across a chance of 0, whatever the rounding."""
    if len(probs) > SHORT_AXIS:
        return jax.lax.cummax(jnp.where(probs > 0, jnp.cumsum(probs, 0), 0), 0)
    return jnp.stack(list(itertools.accumulate(probs)))


def pick(sums: Float[Array, "options *rest"], draw: Array) -> Int32[Array, "*rest"]:
    """The option that a `uniform` draw selects, given the `cumulative` chances."""
    passed = sums <= (draw * sums[-1])[None]
    return jnp.minimum(fold(jnp.add, passed.astype(jnp.int32)), len(sums) - 1).astype(jnp.int32)


def log_gamma(key: Array, shapes: Array) -> Array:
    """The logarithms of Gamma draws, by Marsaglia and Tsang's method for shapes + 1.

    All entries are tried at once, where `jax.random.gamma` loops over them on a CPU.
    """
    flat = shapes.ravel()
    d = flat + 2 / 3

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        draws, count = carry
        first, second = uniform(fold_in(key, count), (2, flat.size))
        x = math.sqrt(2) * jax.lax.erf_inv(2 * first - 1)
        y = x * jax.lax.rsqrt(9 * d)
        log_v = 3 * jnp.log1p(y)  # NaN, and so rejected, if v is negative
        accepted = jnp.log(second) < x**2 / 2 + d * (log_v - y * (3 + y * (3 + y)))
        return jnp.where(jnp.isnan(draws) & accepted, log_v, draws), count + 1

    def is_unfinished(carry: tuple[Array, Array]) -> Array:
        return jnp.isnan(carry[0]).any() & (carry[1] < _GAMMA_ATTEMPTS)

    log_v, _ = jax.lax.while_loop(is_unfinished, attempt, (jnp.full_like(d, jnp.nan), jnp.uint32(1)))
    shrinkage = jnp.log(uniform(fold_in(key, jnp.uint32(0)), flat.shape)) / flat
    return jax.lax.optimization_barrier(jnp.log(d) + log_v + shrinkage).reshape(shapes.shape)
