"""V's diagonal alone. These forms regress nothing, so their means are 0."""

import abc
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.numerics import as_float, choose, einsum, epsilon
from mlr_jax.kernels.branches import over_blocks
from mlr_jax.kernels.ntk import Factor
from mlr_jax.preferences.learner import Beliefs
from mlr_jax.preferences.rows import Form, Rows


class _Diagonal(Form):
    @abc.abstractmethod
    def squares(self, rows: Rows) -> Any:
        """The sum over rows of each feature's square."""

    def empty(self, one: Rows, capacity: int) -> Any:
        return self._prior(self.squares(one))

    def add(self, state: Any, rows: Rows, wanted: Array) -> tuple[Any, Array]:
        grown = jax.tree.map(jnp.add, state, self.squares(rows))
        ok = jnp.isfinite(sum(part.sum() for part in jax.tree.leaves(grown)))
        return choose(ok, grown, state), ok

    def rebuild(self, state: Any, rows_of: Callable[[Array, int], Rows], count: Array) -> tuple[Any, Array]:
        def add_block(block: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            total, ok = self.add(carry[0], rows_of(block, self.block), carry[1])
            return total, carry[1] & ok

        return over_blocks(count, self.block, add_block, (self._prior(state), jnp.bool_(True)))

    def _prior(self, like: Any) -> Any:
        return jax.tree.map(lambda part: jnp.full_like(part, as_float(self.ridge)), like)


class FeatureDiagonal(_Diagonal):
    """For tangents that are features."""

    def squares(self, rows: Rows) -> Array:
        return (rows.contrast(rows.tangents) ** 2).sum(axis=0)

    def believe(self, state: Array, tangents: Array) -> Beliefs:
        whitened = tangents * jax.lax.rsqrt(state)[None, :]
        return Beliefs.of_whitened(jnp.zeros_like(whitened[:, 0]), whitened)


class GradientDiagonal(_Diagonal):
    """For tangents that are a gradient's factors, with a matrix for each layer. No gradient is formed."""

    def squares(self, rows: Rows) -> list[Array]:
        pairs = einsum("rjn,rln->jln", rows.weights, rows.weights).reshape(-1, 1)

        def products(values: Array) -> Array:
            return (values[:, None] * values[None, :]).reshape(len(pairs), -1)

        return [
            jnp.maximum(einsum("mi,mo->io", pairs * products(inputs), products(signals)), 0)
            for inputs, signals in rows.tangents
        ]

    def believe(self, state: list[Array], tangents: list[Factor]) -> Beliefs:
        def covariance(first: Array, second: Array) -> Array:
            terms = (
                einsum("i,io->o", inputs[first] * inputs[second], 1 / layer)
                * signals[first]
                * signals[second]
                for (inputs, signals), layer in zip(tangents, state, strict=True)
            )
            return jnp.concatenate(list(terms)).sum()

        def gap_variance(first: Array, second: Array) -> Array:
            both = variance[first] + variance[second]
            return jnp.maximum(both - 2 * covariance(first, second), 0) + 4 * epsilon() * both

        points = jnp.arange(len(tangents[0].inputs), dtype=jnp.int32)
        variance = jax.vmap(covariance)(points, points)
        return Beliefs(jnp.zeros_like(variance), variance, gap_variance)
