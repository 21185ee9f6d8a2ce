import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr
from tests.helpers import learn_all, unit_rows


def test_quadratic_features_give_the_squared_inner_product():
    first, second = np.random.default_rng(0).normal(size=(2, 5)).astype(np.float32)
    model = mlr.Linear(degree=2)
    features = jnp.stack([model.embed(None, first), model.embed(None, second)])
    assert features.shape == (2, 21)
    assert features[0] @ features[1] == pytest.approx((1 + first @ second) ** 2, rel=1e-4)


@pytest.mark.parametrize("degree", [1, 2])
def test_the_specs_feature_norm_makes_the_features_units_irrelevant(x64, key, degree):
    rng = np.random.default_rng(0)
    features, rewards = unit_rows(rng, 50, 2, 3), rng.uniform(size=50)
    agent, scores = mlr.UCBMLR(model=mlr.Linear(degree=degree)), []
    for norm in (1, 1e-3):
        state = agent.init(key, mlr.BanditSpec(2, 3, feature_norm=norm))
        state = learn_all(agent, state, mlr.Arms(norm * features), np.zeros(50, int), rewards)
        scores.append(agent.select(key, state, mlr.Arms(norm * features[0])).scores)
    np.testing.assert_allclose(*scores, rtol=1e-9)


def test_a_context_costs_arms_times_dim_squared(key):
    state = mlr.Linear(intercept=False).init(key, mlr.BanditSpec(arms=50, dim=20, context=True), jnp.ones(1))
    assert state.bank.factor.size == 50 * 20**2
