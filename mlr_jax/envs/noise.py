"""Bounded, symmetric noise of variance 1."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.numerics import as_float
from mlr_jax.kernels.draws import random_bits

SPIKE_CHANCE = 0.01

_GAUSSIAN_CUT = 3.0
_GAUSSIAN_MASS = math.erf(_GAUSSIAN_CUT / math.sqrt(2))
_CUT_DENSITY = math.exp(-(_GAUSSIAN_CUT**2) / 2) / math.sqrt(2 * math.pi)
_TRUNCATED_STD = math.sqrt(1 - 2 * _GAUSSIAN_CUT * _CUT_DENSITY / _GAUSSIAN_MASS)

# The largest magnitude that each kind can take.
NOISE_BOUNDS = {"two-point": 1.0, "gaussian": _GAUSSIAN_CUT / _TRUNCATED_STD, "spikes": SPIKE_CHANCE**-0.5}


def unit_noise(key: Array, kind: str) -> Array:
    word = random_bits(key, 1)[0]
    sign = jnp.where(word & 1 == 1, jnp.float32(1), jnp.float32(-1))
    uniform = (word >> 8).astype(jnp.float32) * 2.0**-24
    if kind == "gaussian":
        return as_float(sign * jax.lax.erf_inv(uniform * _GAUSSIAN_MASS) * (math.sqrt(2) / _TRUNCATED_STD))
    if kind == "spikes":
        return as_float(jnp.where(uniform < SPIKE_CHANCE, sign * NOISE_BOUNDS[kind], 0))
    return as_float(sign)
