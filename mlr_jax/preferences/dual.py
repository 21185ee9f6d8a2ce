"""V through the n x n Gram matrix G of its rows: z' V^-1 z = (z'z - k' (G + ridge I)^-1 k) / ridge."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax.lax import dynamic_slice, dynamic_update_slice
from jaxtyping import Array, Float, Int32

from mlr_jax.core.numerics import as_float, choose, einsum, epsilon
from mlr_jax.kernels.branches import batch_max, over_blocks, when
from mlr_jax.kernels.factorisations import cholesky, solve_lower
from mlr_jax.preferences.learner import Beliefs
from mlr_jax.preferences.primal import Primal
from mlr_jax.preferences.rows import Form, Rows, flat, sum_of_products


class Tiles(struct.PyTreeNode):
    """The comparisons so far, in tiles, so that loops visit only those in use.

    Attributes:
        rows: Their tangents and weights, and their whitened targets, each with a leading axis of tiles.
        factor: The Cholesky factor of G + ridge I. The tiles on its diagonal are inverted.
        count: How many there are.
    """

    rows: Rows
    factor: Float[Array, "tiles tiles rows block rows*block"]
    count: Int32[Array, ""]


@dataclasses.dataclass(frozen=True)
class Dual(Form):
    """`gram(first, second)` gives the inner products of two lists of tangents."""

    gram: Callable[[Any, Any], Array]

    def empty(self, one: Rows, capacity: int) -> Tiles:
        tiles, (rows, arms, _) = math.ceil(capacity / self.block), one.weights.shape

        def zeros(*shape: int) -> Array:
            return jnp.zeros((tiles, *shape), one.weights.dtype)

        tangents = jax.tree.map(lambda leaf: zeros(arms, self.block, *leaf.shape[2:]), one.tangents)
        stored = Rows(tangents, zeros(rows, arms, self.block), zeros(rows, self.block))
        return Tiles(stored, zeros(tiles, rows, self.block, rows * self.block), jnp.int32(0))

    def add(self, state: Tiles, rows: Rows, wanted: Array) -> tuple[Tiles, Array]:
        def append(carry: tuple[Tiles, Array]) -> tuple[Tiles, Array]:
            return self._append(carry[0], rows, wanted)

        return when(batch_max(wanted), append, (state, jnp.bool_(True)))

    def rebuild(self, state: Tiles, rows_of: Callable[[Array, int], Rows], count: Array) -> tuple[Any, Array]:
        def append(block: Array, carry: tuple[Tiles, Array]) -> tuple[Tiles, Array]:
            before = carry[0].replace(count=block * self.block)
            after, ok = self._append(before, rows_of(block, self.block), jnp.bool_(True))
            return after, carry[1] & ok

        state, ok = over_blocks(count, self.block, append, (state, jnp.bool_(True)))
        return state.replace(count=count), ok

    def believe(self, state: Tiles, tangents: Any) -> Beliefs:
        def one_product(first: Array, second: Array) -> Array:
            pair = (jax.tree.map(lambda leaf, at=at: leaf[at][None], tangents) for at in (first, second))
            return self.gram(*pair)[0, 0]

        def posterior(prior: Array, explained: Array, scale: Array) -> Array:
            # This cancels at a point seen often. Adding the rounding error keeps the width on the safe side.
            return (jnp.maximum(prior - (explained**2).sum(axis=-1), 0) + 4 * epsilon() * scale) / self.ridge

        def gap_variance(first: Array, second: Array) -> Array:
            both = priors[first] + priors[second]
            return posterior(both - 2 * one_product(first, second), whitened[first] - whitened[second], both)

        points = jnp.arange(len(jax.tree.leaves(tangents)[0]), dtype=jnp.int32)
        priors = jax.vmap(one_product)(points, points)
        whitened = self._whiten(state, lambda stored: self.gram(tangents, stored), points.size)
        whitened = whitened.swapaxes(0, 1).reshape(points.size, -1)
        mean = einsum("kn,n->k", whitened, state.rows.targets.ravel())
        return Beliefs(mean, posterior(priors, whitened, priors), gap_variance)

    def _whiten(
        self, state: Tiles, products: Callable[[Any], Array], queries: int
    ) -> Float[Array, "tiles queries rows*block"]:
        """Forward substitution. `products(tangents)` gives the queries' inner products with stored points."""
        width = state.factor.shape[-1]

        def times_tile(left: Array, row: Array, column: Array) -> Array:
            return einsum("qa,ba->qb", left, state.factor[row, column].reshape(width, width))

        def solve_tile(row: Array, whitened: Array) -> Array:
            stored = jax.tree.map(lambda leaf: leaf[row], state.rows)
            rest = _contrast_columns(products(flat(stored.tangents)), stored.weights)
            rest = jax.lax.fori_loop(0, row, lambda at, rest: rest - times_tile(whitened[at], row, at), rest)
            return whitened.at[row].set(
                jnp.where(row * self.block < state.count, times_tile(rest, row, row), 0)
            )

        blank = jnp.zeros((len(state.factor), queries, width), state.factor.dtype)
        return over_blocks(state.count, self.block, solve_tile, blank)

    def _append(self, state: Tiles, new: Rows, wanted: Array) -> tuple[Tiles, Array]:
        """Extend the factor by one comparison, or by a whole tile. Nothing is written if that is unsound."""
        (rows, arms, count), points = new.weights.shape, flat(new.tangents)
        tile, place, zero = state.count // self.block, state.count % self.block, jnp.int32(0)

        def products(others: Any) -> Array:
            return new.contrast(self.gram(points, others).reshape(arms, count, -1))

        links = self._whiten(state, products, rows * count)
        own, identity = _contrast_columns(products(points), new.weights), as_float(jnp.eye(rows * count))

        def explain(at: Array, left: tuple[Array, Array]) -> tuple[Array, Array]:
            targets = einsum("qa,a->q", links[at], state.rows.targets[at].ravel())
            return left[0] - einsum("qa,ra->qr", links[at], links[at]), left[1] - targets

        start = own + self.ridge * identity, new.targets.ravel()
        pivot, targets = over_blocks(state.count, self.block, explain, start)
        root = cholesky(pivot)
        inverse = solve_lower(root, identity)
        # A pivot is at least the ridge in exact arithmetic, and is what is left of its row's own product.
        ok = (jnp.diag(root) ** 2 > jnp.maximum(self.ridge / 2, 16 * epsilon() * jnp.diag(own))).all()

        slots = (jnp.arange(rows)[:, None] * self.block + place + jnp.arange(count)[None, :]).ravel()
        width = rows * self.block
        inner = einsum("qa,ab->qb", links[tile], state.factor[tile, tile].reshape(width, width))
        inner = einsum("pq,qb->pb", inverse, jax.nn.one_hot(slots, width, dtype=inner.dtype) - inner)
        panel = links.at[tile].set(inner).reshape(-1, rows, count, width)
        targets = einsum("pq,q->p", inverse, targets).reshape(rows, count)

        def write(whole: Array, part: Array, axis: int) -> Array:
            corner = [tile, *(place if at == axis else zero for at in range(part.ndim))]
            kept = dynamic_slice(whole, corner, (1, *part.shape))
            return dynamic_update_slice(whole, jnp.where(ok & wanted, part[None], kept), corner)

        stored = Rows(
            jax.tree.map(lambda whole, part: write(whole, part, 1), state.rows.tangents, new.tangents),
            write(state.rows.weights, new.weights, 2),
            write(state.rows.targets, targets, 1),
        )
        added = count * (ok & wanted).astype(jnp.int32)
        return Tiles(stored, write(state.factor, panel, 2), state.count + added), ok


def _contrast_columns(products: Float[Array, "queries arms*n"], weights: Array) -> Array:
    by_arm = products.reshape(len(products), 1, *weights.shape[1:])
    return sum_of_products(weights[None], by_arm, 2).reshape(len(products), -1)


@dataclasses.dataclass(frozen=True)
class DualThenPrimal(Form):
    """The n x n form while there are at most `crossover` comparisons, and then the p x p form."""

    dual: Dual
    primal: Primal
    crossover: int

    @property
    def block(self) -> int:
        return self.primal.block

    def empty(self, one: Rows, capacity: int) -> Any:
        return self.dual.empty(one, self.crossover), self.primal.empty(one, capacity), jnp.bool_(False)

    def must_rebuild(self, count: Array) -> Array:
        return count == self.crossover + 1

    def add(self, state: Any, rows: Rows, wanted: Array) -> tuple[Any, Array]:
        tiles, bank, crossed = state
        tiles, ok = self.dual.add(tiles, rows, wanted & ~crossed & (tiles.count < self.crossover))
        bank, ok = when(wanted & crossed, lambda carry: self.primal.add(carry[0], rows, wanted), (bank, ok))
        return (tiles, bank, crossed), ok

    def rebuild(self, state: Any, rows_of: Callable[[Array, int], Rows], count: Array) -> tuple[Any, Array]:
        crossed = count > self.crossover
        tiles, ok = self.dual.rebuild(state[0], rows_of, jnp.where(crossed, 0, count))
        bank, ok = when(crossed, lambda carry: self.primal.rebuild(carry[0], rows_of, count), (state[1], ok))
        return (tiles, bank, crossed), ok

    def believe(self, state: Any, tangents: Any) -> Beliefs:
        tiles, bank, crossed = state
        before = self.dual.believe(tiles, tangents)

        def mean_and_whitened(_: Any) -> Any:
            beliefs = self.primal.believe(bank, tangents)
            return beliefs.mean, beliefs.whitened

        blank = before.mean, jnp.zeros((before.mean.size, self.primal.size), before.mean.dtype)
        after = Beliefs.of_whitened(*when(batch_max(crossed), mean_and_whitened, blank))

        def gap_variance(first: Array, second: Array) -> Array:
            return jnp.where(crossed, after.gap_variance(first, second), before.gap_variance(first, second))

        mean, variance = choose(crossed, after[:2], before[:2])
        return Beliefs(mean, variance, gap_variance)
