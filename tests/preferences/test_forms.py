"""Every form of a full V gives the regression and widths of the matrix itself."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mlr_jax.preferences.dual import Dual, DualThenPrimal
from mlr_jax.preferences.primal import Primal
from mlr_jax.preferences.rows import Rows
from tests.reference import ndb as reference

RIDGE, SIZE, ROOM = 0.3, 40, 192
DUAL, PRIMAL = Dual(RIDGE, lambda first, second: first @ second.T), Primal(RIDGE, lambda x: x, SIZE)


@pytest.mark.parametrize(
    ("form", "arms"),
    [(DUAL, 2), (DUAL, 3), (PRIMAL, 3), (DualThenPrimal(RIDGE, DUAL, PRIMAL, crossover=100), 2)],
    ids=["n x n", "n x n, slates", "p x p, slates", "one then the other"],
)
def test_adding_and_rebuilding_match_the_matrix(form, arms, x64):
    rng = np.random.default_rng(0)
    points, query = rng.normal(size=(arms, ROOM, SIZE)), rng.normal(size=(4, SIZE))
    weights, targets = rng.normal(size=(arms - 1, arms, ROOM)), rng.normal(size=(arms - 1, ROOM))

    def rows_from(start, size, count):
        used = jnp.arange(ROOM) < count
        parts = (points, 1), (weights * used[None, None], 2), (targets * used[None], 1)
        return Rows(*(jax.lax.dynamic_slice_in_dim(part, start, size, axis) for part, axis in parts))

    @jax.jit
    def rebuild(state, count):
        return form.rebuild(state, lambda block, size: rows_from(block * size, size, count), count)

    @jax.jit
    def believe(state):
        beliefs = form.believe(state, jnp.asarray(query))
        return beliefs.mean, beliefs.variance, beliefs.variance_against(0)

    add = jax.jit(lambda state, count: form.add(state, rows_from(count - 1, 1, count), jnp.bool_(True)))
    state = form.empty(rows_from(0, 1, 1), ROOM)
    for count in range(1, 140):
        state, ok = add(state, count)
        if count in (30, 64, 135) or form.must_rebuild(count):
            state, ok = rebuild(state, jnp.int32(count))
        assert ok
        rows = np.einsum("rkn,knp->rnp", weights[..., :count], points[:, :count]).reshape(-1, SIZE)
        matrix = reference.design(rows, RIDGE)
        means = query @ np.linalg.solve(matrix, targets[:, :count].ravel() @ rows)
        expected = means, reference.norms(query, matrix) ** 2, reference.norms(query - query[0], matrix) ** 2
        np.testing.assert_allclose(believe(state), expected, atol=1e-8)
