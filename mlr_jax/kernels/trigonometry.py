"""Sines and cosines that a CPU computes in vectors. XLA calls the C library for each one."""

import math

import jax.numpy as jnp
from jaxtyping import Array


def cos_and_sin(angles: Array) -> tuple[Array, Array]:
    """In float32 the error is a few roundings of the angle, or of 1 if that is more."""
    if angles.dtype != jnp.float32:
        return jnp.cos(angles), jnp.sin(angles)
    turns = angles * (0.5 / math.pi)
    half = math.pi * (turns - jnp.rint(turns))
    cos, sin = _taylor(half**2, 0), half * _taylor(half**2, 1)
    return 1 - 2 * sin**2, 2 * sin * cos


def _taylor(square: Array, first_power: int) -> Array:
    """Seven terms of the series of cos x, or of sin x / x, which are exact in float32 up to pi / 2."""
    total = jnp.zeros_like(square)
    for term in reversed(range(7)):
        total = total * square + (-1) ** term / math.factorial(2 * term + first_power)
    return total
