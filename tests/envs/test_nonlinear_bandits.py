import numpy as np
import pytest

import mlr_jax as mlr
from tests.envs.test_linear_bandit import draw
from tests.helpers import final_regret, sweep


def ridge(x, theta):
    return 3 * abs(x @ theta)


@pytest.mark.parametrize(
    ("env", "formula"),
    [
        (mlr.NonlinearBandit(), lambda z: 0.25 + 0.5 * z**2),
        (mlr.NonlinearBandit(reward="cosine"), lambda z: 0.5 + 0.25 * np.cos(3 * z)),
        (mlr.FunctionBandit(ridge, mean_range=(0, 3)), lambda z: 3 * abs(z)),
    ],
    ids=["square", "cosine", "function"],
)
def test_it_follows_its_definition(key, env, formula):
    state, scenes, rewards, regrets = draw(env, key, 200)
    features, theta = scenes.observation.features, getattr(state, "theta", state)
    np.testing.assert_allclose(np.linalg.norm(features, axis=-1), 1, rtol=1e-6)
    np.testing.assert_allclose(scenes.means, formula(features @ theta), atol=1e-5)
    np.testing.assert_allclose(abs(rewards - scenes.means[:, 0]), 0.1, atol=1e-5)
    np.testing.assert_allclose(regrets, scenes.means.max(axis=1) - scenes.means[:, 0], atol=1e-6)
    low, high = env.spec(1).reward_range
    assert low <= rewards.min() < rewards.max() <= high


def test_a_new_environment_sees_the_current_values_that_its_function_reads():
    slope = [0.2]

    def mean(x, theta):
        return 0.5 + slope[0] * x @ theta

    def regret():
        return final_regret(sweep(mlr.Uniform(), mlr.FunctionBandit(mean), rounds=5, seeds=1)[0])[0]

    assert regret() > 0
    slope[0] = 0.0
    assert regret() == 0
