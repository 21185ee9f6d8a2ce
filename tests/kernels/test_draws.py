import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from mlr_jax.kernels.draws import (
    coarse_normal,
    cumulative,
    fold_in,
    log_gamma,
    pick,
    random_bits,
    unit_vectors,
)


@pytest.mark.parametrize(
    "make_key", [jax.random.key, jax.random.PRNGKey, lambda s: jax.random.key(s, impl="rbg")]
)
def test_random_bits_are_those_of_jax(make_key):
    key = make_key(2024)
    np.testing.assert_array_equal(random_bits(key, 33), jax.random.bits(key, (33,), "uint32"))


def test_fold_in_is_that_of_jax(key):
    assert fold_in(key, jax.numpy.int32(77)) == jax.random.fold_in(key, 77)


def test_coarse_normals_are_the_quantiles_of_their_bits(key, dtype):
    words = np.asarray(random_bits(key, 200_000))
    exact = stats.norm.ppf((np.concatenate([words & 0xFFFF, words >> 16]) + 0.5) / 2**16)
    np.testing.assert_allclose(coarse_normal(key, (400_000,)), exact, rtol=2e-4)


@pytest.mark.parametrize("dim", [3, 9])
def test_unit_vectors_are_uniform_on_the_sphere(key, dim):
    vectors = np.asarray(unit_vectors(key, 20_001, dim + 1, zeros=1), float)
    assert not vectors[:, 0].any()
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-6)
    coordinate = stats.beta((dim - 1) / 2, (dim - 1) / 2, loc=-1, scale=2)
    assert stats.kstest(vectors[:, 1:].sum(axis=1) / np.sqrt(dim), coordinate.cdf).pvalue > 0.01


@pytest.mark.parametrize("shape", [0.01, 0.7, 5.0, 1e6])
def test_log_gamma_draws_have_the_right_distribution(key, shape):
    values = np.asarray(log_gamma(key, jnp.full(20_000, shape)), float)
    assert stats.kstest(values, stats.loggamma(shape).cdf).pvalue > 0.001


@pytest.mark.parametrize("options", [4, 300])
def test_an_option_of_chance_0_is_never_picked(options):
    chances = np.float32(np.random.default_rng(0).uniform(size=options) * (np.arange(options) % 2 == 0))
    sums = cumulative(jnp.asarray(chances / chances.sum()))
    edges = np.float32([2**-24, 1 - 2**-24, *np.clip(sums, 2**-24, 1 - 2**-24)])
    assert chances[jax.vmap(pick, (None, 0))(sums, edges)].all()
