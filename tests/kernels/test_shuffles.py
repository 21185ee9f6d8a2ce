import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from mlr_jax.kernels.shuffles import Cipher, shuffle

ROWS = 70_001


@jax.jit
def dealt(key, steps):
    return jax.vmap(lambda step: shuffle(key, ROWS).deal(key, step)[0])(steps)


def test_each_pass_of_a_cipher_deals_every_row_once_in_a_new_order(key):
    assert isinstance(shuffle(key, ROWS), Cipher)
    first, second = np.split(np.asarray(dealt(key, jnp.arange(2 * ROWS))), 2)
    for order in (first, second):
        np.testing.assert_array_equal(np.sort(order), np.arange(ROWS))
    for one, other in ((first, second), (first, np.arange(ROWS)), (first[1:], first[:-1])):
        assert abs(np.corrcoef(one, other)[0, 1]) < 4 / np.sqrt(ROWS)


@pytest.mark.parametrize("gap", [1, 265])
def test_two_rounds_of_a_cipher_are_independent_and_uniform_over_seeds(gap, key):
    rows = np.asarray(jax.vmap(dealt, (0, None))(jax.random.split(key, 40_000), jnp.array([3, 3 + gap])))
    for coarse in (rows * 20 // ROWS, rows % 20):
        assert stats.chisquare(np.bincount(coarse @ [20, 1], minlength=400)).pvalue > 0.001
