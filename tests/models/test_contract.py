"""What every model must do, alone, under AdaptiveUCB and as either of UCB-MLR's classes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr
from examples.oracle_classes import BALL
from tests.helpers import assert_same_tree, final_regret, sweep, unit_rows

RNG = np.random.default_rng(0)
NETWORK = mlr.MLP((16,))


def affine(row, x):
    return 0.5 + row @ x


MODELS = {
    "linear": mlr.Linear(),
    "kernel": mlr.Kernel(features=32),
    "exact kernel": mlr.Kernel(exact=True, kind="matern52"),
    "ntk": mlr.NTK(features=32, network=NETWORK),
    "exact ntk": mlr.NTK(exact=True, network=NETWORK),
    "neural": mlr.Neural(NETWORK, refit_every=10, features=32),
    "diagonal neural": mlr.Neural(
        NETWORK, refit_every=5, widths="diagonal", loss="logistic", learning_rate=0.02, batch=None
    ),
    "finite": mlr.Finite(np.column_stack([np.zeros(24), 0.35 * unit_rows(RNG, 24, 2)]), affine),
    "oracle": BALL,
}
FEATURES = unit_rows(RNG, 3, 3)

pytestmark = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
init = jax.jit(lambda model, *arguments: model.init(*arguments))
update = jax.jit(lambda model, *arguments: model.update(*arguments))
predict = jax.jit(lambda model, state, observation: model.predict(state, observation, 3))


@pytest.mark.parametrize("context", [False, True], ids=["Arms", "Context"])
def test_a_sample_changes_only_its_own_regression(model, key, context):
    state = init(model, key, mlr.BanditSpec(3, 3, rounds=12, context=context), np.array([0.1, 0.2]))
    observation = mlr.Context(FEATURES[1]) if context else mlr.Arms(FEATURES)
    before = predict(model, state, observation)
    point = observation.point(jnp.int32(1))
    for step in range(11):
        ignored, _ = update(model, state, point, 0.3, 0.0, 1, step)
        assert_same_tree(ignored, state)
        state, code = update(model, state, point, 0.3, 1.0, 1, step)
        assert code == mlr.Code.OK

    after = predict(model, state, observation)
    assert after.mean.shape == after.width.shape == (3, 2)
    assert after.width[1, 1] < 0.8 * before.width[1, 1]
    assert abs(after.mean[1, 1] - 0.3) < 0.5 * abs(before.mean[1, 1] - 0.3)
    untouched = (slice(None, None, 2), slice(None)) if context else (slice(None), 0)
    for old, new, alone in zip(before, after, jax.jit(model.predict_at)(state, point), strict=True):
        np.testing.assert_allclose(new[untouched], old[untouched], rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(alone, new[1], rtol=1e-3, atol=1e-5)


def test_the_agents_learn_with_it(model):
    agents = [mlr.AdaptiveUCB(model), mlr.UCBMLR(model=model, second_moment=model, levels=2), mlr.Uniform()]
    *learners, uniform = sweep(agents, mlr.LinearBandit(dim=3, arms=4), rounds=200, seeds=2)
    for own in learners:
        assert not own.failed.any()
        assert final_regret(own).mean() < 0.35 * final_regret(uniform).mean()
