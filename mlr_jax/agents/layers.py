"""Layers of regressions sorted by uncertainty, which SAVE and UCRL-AVE share."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from mlr_jax.core.model import Estimate
from mlr_jax.core.numerics import as_float
from mlr_jax.kernels.summation import RunningSum


def theorem_layers(samples: int) -> int:
    return max(1, math.ceil(1.5 * math.log2(samples)))


def layer_scales(count: int) -> Float[Array, "layers"]:
    """2^-l."""
    return as_float(0.5 ** np.arange(1, count + 1))


def first_wide_layer(widths: Float[Array, "layers"]) -> tuple[Array, Array]:
    """The first layer l where the width is at least 2^-l, and the weight that makes it so; or zeros."""
    scales, numbers = layer_scales(widths.size), jnp.arange(1, widths.size + 1, dtype=jnp.int32)
    layer = jnp.where(widths >= scales, numbers, widths.size + 1).min()
    return layer % (widths.size + 1), jnp.where(numbers == layer, scales / widths, 0).sum()


class Tallies(NamedTuple):
    counts: Int32[Array, "layers"]
    losses: RunningSum  # each layer's least penalised loss

    def after(self, layers: Array, weights: Array, targets: Array, before: Estimate) -> "Tallies":
        """With more samples. `before` is [samples, layers], and the rest [samples, 1]."""
        joined = layers == jnp.arange(1, self.counts.size + 1, dtype=jnp.int32)[None]
        # A sample raises the least loss by its squared innovation, over that innovation's variance.
        rises = (weights * (targets - before.mean)) ** 2 / (1 + (weights * before.width) ** 2)
        return Tallies(
            self.counts + joined.sum(0, jnp.int32), self.losses.add(jnp.where(joined, rises, 0).sum(0))
        )


class Layers(NamedTuple):
    bank: Any
    tallies: Tallies

    @classmethod
    def empty(cls, bank: Any, count: int) -> "Layers":
        zeros = as_float(np.zeros(count))
        return cls(bank, Tallies(zeros.astype(jnp.int32), RunningSum(zeros, zeros)))
