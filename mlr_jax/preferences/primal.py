"""V as a p x p matrix."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.numerics import as_float, einsum, epsilon
from mlr_jax.kernels import least_squares
from mlr_jax.kernels.branches import over_blocks
from mlr_jax.kernels.factorisations import cholesky, solve_lower
from mlr_jax.kernels.least_squares import Bank
from mlr_jax.preferences.learner import Beliefs
from mlr_jax.preferences.rows import Form, Rows, flat


@dataclasses.dataclass(frozen=True)
class Primal(Form):
    """A square root S of V^-1, which grows by rank-one steps between rebuilds.

    `features(tangent)` gives one point's `size` features.
    """

    features: Callable[[Any], Array]
    size: int

    @property
    def block(self) -> int:
        # Each block makes a pass over a p x p matrix, so a large one must be worth it.
        return 64 if self.size < 256 else 512

    def empty(self, one: Rows, capacity: int) -> Bank:
        return least_squares.empty_bank(self.size, as_float(self.ridge)[None])

    def add(self, state: Bank, rows: Rows, wanted: Array) -> tuple[Bank, Array]:
        def add_row(bank: Bank, row: tuple[Array, Array]) -> tuple[Bank, Array]:
            return least_squares.add_sample(bank, *row, as_float(1), jnp.int32(0))

        state, ok = jax.lax.scan(add_row, state, (self._inputs(rows), rows.targets.ravel()))
        return state, ok.all()

    def rebuild(self, state: Bank, rows_of: Callable[[Array, int], Rows], count: Array) -> tuple[Bank, Array]:
        # In the coordinates of the old S the new V is near I, so forming it loses no digits.
        factor, theta = state.factor, state.theta[0]

        def add_block(block: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            rows = rows_of(block, self.block)
            inputs = self._inputs(rows)
            residuals = rows.targets.ravel() - einsum("np,p->n", inputs, theta)
            whitened = einsum("np,pq->nq", inputs, factor)
            matrix, pull = einsum("np,nq->pq", whitened, whitened), einsum("n,nq->q", residuals, whitened)
            return sums[0] + matrix, sums[1] + pull

        start = (
            self.ridge * einsum("np,nq->pq", factor, factor),
            -self.ridge * einsum("p,pq->q", theta, factor),
        )
        matrix, pull = over_blocks(count, self.block, add_block, start)
        root = cholesky(matrix)
        solved = solve_lower(root, jnp.concatenate([factor, pull[None]]).T).T
        theta += einsum("pq,q->p", solved[:-1], solved[-1])
        precise = jnp.diag(root) ** 2 > 100 * epsilon() * jnp.diag(matrix)
        return Bank(solved[:-1], theta[None]), precise.all() & jnp.isfinite(theta).all()

    def believe(self, state: Bank, tangents: Any) -> Beliefs:
        features = jax.vmap(self.features)(tangents)
        mean = einsum("kp,p->k", features, state.theta[0])
        return Beliefs.of_whitened(mean, einsum("kp,pq->kq", features, state.factor))

    def _inputs(self, rows: Rows) -> Float[Array, "rows*n size"]:
        features = jax.vmap(self.features)(flat(rows.tangents))
        return rows.contrast(features.reshape(*rows.weights.shape[1:], self.size))
