"""Squared-exponential and Matern kernels."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.config import choice, real
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels.factorisations import qr
from mlr_jax.kernels.trigonometry import cos_and_sin
from mlr_jax.models.kernel_space import KernelSpace

# Twice each Matern kernel's smoothness, and its polynomial in the scaled distance.
_MATERN = {"matern12": (1, (1,)), "matern32": (3, (1, 1)), "matern52": (5, (1 / 3, 1, 1))}


class Spectrum(NamedTuple):
    length: Float[Array, ""]
    frequencies: Float[Array, "dim waves"]


@register
class Kernel(KernelSpace):
    """Smooth functions: kernel ridge regression, through random Fourier features or exactly.

    Args:
        features: The number of features. A round costs features^2, whatever the horizon.
        exact: Whether to use the kernel itself. Memory and the time of a round then grow as rounds^2.
        capacity: The longest horizon that the exact form accepts.
        lengthscale: The distance over which functions vary, in units of the spec's `feature_norm`.
        kind: "rbf" (the squared exponential), "matern12", "matern32" or "matern52".
    """

    lengthscale: float = real(1.0, above=0)
    kind: str = choice("rbf", *_MATERN)

    def draw_basis(self, key: Array, spec: BanditSpec) -> Spectrum:
        direction_key, length_key, mixing_key = jax.random.split(key, 3)
        waves = (self.features + 1) // 2
        # Orthogonal blocks of directions approximate the kernel better than independent ones.
        block = min(spec.dim, waves)
        draws = jax.random.normal(direction_key, (math.ceil(waves / block), spec.dim, block), jnp.float32)
        directions = jnp.concatenate(list(jax.vmap(qr)(draws)[0]), axis=1)[:, :waves]
        lengths = jnp.linalg.norm(jax.random.normal(length_key, (spec.dim, waves), jnp.float32), axis=0)
        if self.kind in _MATERN:
            # A Matern kernel's spectrum is a Student distribution.
            mixing = jax.random.normal(mixing_key, (_MATERN[self.kind][0], waves), jnp.float32)
            lengths /= jnp.sqrt((mixing**2).mean(axis=0))
        length = as_float(self.lengthscale * spec.feature_norm)
        return Spectrum(length, as_float(directions * lengths[None, :]) / length)

    def approximate(self, basis: Spectrum, x: Array) -> Array:
        phases = einsum("d,dw->w", x, basis.frequencies)
        return jnp.concatenate(cos_and_sin(phases)) / math.sqrt(phases.size)

    def gram(self, basis: Spectrum, first: Array, second: Array) -> Array:
        squared = (((first[:, None, :] - second[None, :, :]) / basis.length) ** 2).sum(axis=-1)
        if self.kind not in _MATERN:
            return jnp.exp(-squared / 2)
        order, polynomial = _MATERN[self.kind]
        distance = jnp.sqrt(order * squared)
        return jnp.polyval(as_float(polynomial), distance) * jnp.exp(-distance)
