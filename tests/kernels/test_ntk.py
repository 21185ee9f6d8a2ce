import flax.linen as nn
import jax
import numpy as np
import pytest

import mlr_jax as mlr
from mlr_jax import kernels
from mlr_jax.kernels.ntk import gradient_factors


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x):
        hidden = nn.Dense(6, use_bias=False)(x)
        return nn.Dense(1)(hidden + nn.tanh(nn.Dense(6)(hidden)))


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(1)(nn.LayerNorm()(nn.Dense(6)(x)))[:, 0]


class Tied(nn.Module):
    @nn.compact
    def __call__(self, x):
        layer = nn.Dense(4)
        return layer(nn.tanh(layer(x))).sum(axis=-1)


class Transposed(nn.Module):
    @nn.compact
    def __call__(self, x):
        layer = nn.Dense(6)
        return nn.Dense(1)(nn.tanh(layer(x)) @ layer.variables["params"]["kernel"].T)


def jacobian(network, params, points):
    blocks = jax.jit(jax.jacrev(lambda params: network.apply(params, points).ravel()))(params)
    return np.hstack([block.reshape(len(points), -1) for block in jax.tree.leaves(blocks)])


def set_up(network, key):
    points = np.random.default_rng(0).normal(size=(7, 4))
    return jax.tree.map(lambda leaf: leaf.astype(float), jax.jit(network.init)(key, points)), points


@pytest.mark.parametrize(
    ("network", "factors"),
    [(mlr.MLP((8, 6)), 3), (Residual(), 3), (Normalised(), 1), (Tied(), 1), (Transposed(), 1)],
    ids=lambda value: type(value).__name__,
)
def test_gram_matrices_and_features_match_jacrev(x64, key, network, factors):
    params, points = set_up(network, key)
    gradients = jacobian(network, params, points)
    expected = gradients @ gradients.T
    gram = jax.jit(kernels.ntk_gram, static_argnums=0)(network, params, points[:3], points)
    np.testing.assert_allclose(gram, expected[:3], rtol=1e-9)
    features = jax.jit(kernels.ntk_features, static_argnums=0)(network, params, points)
    np.testing.assert_allclose(features @ features.T, expected, rtol=1e-9)
    assert len(gradient_factors(network, params, points[0])[1]) == factors


def test_a_sketch_approaches_the_gram_matrix(x64, key):
    network = mlr.MLP((16, 16))
    params, points = set_up(network, key)
    exact = kernels.ntk_gram(network, params, points, points)
    features = kernels.ntk_features(
        network, params, points, kernels.draw_sketch(key, network, params, 4, 20_000)
    )
    np.testing.assert_allclose(features @ features.T, exact, atol=0.04 * exact.max())


def test_the_mlp_starts_at_zero_with_a_gradient_that_does_not(x64, key):
    network = mlr.MLP((8, 6))
    params, points = set_up(network, key)
    np.testing.assert_allclose(network.apply(params, points), 0, atol=1e-12)
    assert np.linalg.matrix_rank(jacobian(network, params, points)) == len(points)
