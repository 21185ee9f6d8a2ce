"""Linear and quadratic function classes."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mlr_jax.core.config import flag, real, size
from mlr_jax.core.model import Complexity
from mlr_jax.core.numerics import as_float, float_dtype
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.models.features import FeatureModel
from mlr_jax.models.groups import count_heads


@register
class Linear(FeatureModel):
    """Linear or quadratic functions, fitted by weighted ridge regression towards zero.

    Args:
        intercept: Whether the features include a constant 1. Agents that centre their rewards need
            it, unless x already holds a constant.
        rescale: Whether to divide x by the spec's `feature_norm`.
        degree: 1 for those features, or 2 for all products of pairs of them.
        per_arm: Whether each arm has its own theta. With `Context` observations it always has.
        norm: A bound on the length of theta. Only a theorem's constants use it.
    """

    intercept: bool = flag(True)
    rescale: bool = flag(True)
    degree: int = size(1, at_most=2)
    per_arm: bool = flag(False)
    norm: float = real(1.0, above=0, leaf=False)

    def embed(self, basis: None, x: Float[Array, "dim"]) -> Float[Array, "features"]:
        if self.intercept:
            x = jnp.concatenate([x, jnp.ones(1, x.dtype)])
        if self.degree == 1:
            return x
        rows, columns = np.triu_indices(x.size)
        # Off-diagonal products stand for two terms, so that the length of phi is the squared length of x.
        return x[rows] * x[columns] * as_float(np.where(rows == columns, 1, math.sqrt(2)))

    def heads(self, spec: BanditSpec) -> int:
        return count_heads(spec, self.per_arm)

    def feature_units(self, spec: BanditSpec) -> Array | None:
        ones = jnp.ones(spec.dim, float_dtype())
        return self.embed(None, spec.feature_norm * ones) / self.embed(None, ones) if self.rescale else None

    def complexity(self, spec: BanditSpec) -> Complexity:
        features = math.comb(spec.dim + self.intercept + self.degree - 1, self.degree)
        longest = math.sqrt(1 + self.intercept) ** self.degree
        return Complexity.of_ball(self.heads(spec) * features, self.norm, longest, spec.rounds)
