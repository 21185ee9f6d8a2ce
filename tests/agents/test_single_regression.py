import jax
import numpy as np
import pytest

import mlr_jax as mlr
from tests.helpers import learn_all, unit_rows


def posterior(inputs, rewards, ridge):
    covariance = np.linalg.inv(ridge * np.eye(inputs.shape[1]) + inputs.T @ inputs)
    return covariance @ inputs.T @ rewards, covariance


def upper_bound(x, inputs, rewards, bonus, ridge):
    theta, covariance = posterior(inputs, rewards, ridge)
    return x @ theta + bonus * np.sqrt(x @ covariance @ x)


def test_linucb_is_the_textbook_rule(x64):
    inputs, rewards = np.zeros((0, 5)), np.zeros(0)
    for played in mlr.replay(mlr.LinUCB(bonus=0.7, ridge=0.3), mlr.LinearBandit(dim=5, arms=4), rounds=200):
        features = np.asarray(played.scene.observation.features)
        expected = [upper_bound(x, inputs, rewards, 0.7, 0.3) for x in features]
        np.testing.assert_allclose(played.decision.scores, expected, rtol=1e-10)
        assert expected[played.decision.action] == pytest.approx(max(expected))
        inputs = np.vstack([inputs, features[played.decision.action]])
        rewards = np.append(rewards, played.feedback)


@pytest.mark.parametrize("context", [True, False], ids=["Context", "Arms"])
def test_per_arm_parameters_are_separate_regressions(x64, key, context):
    rng = np.random.default_rng(0)
    features, actions, rewards = rng.normal(size=(60, 3, 4)), rng.integers(3, size=60), rng.uniform(size=60)
    if context:
        features[:] = features[:, :1]
    agent = mlr.LinUCB(model=mlr.Linear(intercept=False, per_arm=not context))
    log = mlr.Context(features[:, 0]) if context else mlr.Arms(features)
    state = learn_all(agent, agent.init(key, mlr.BanditSpec(3, 4, context=context)), log, actions, rewards)
    expected = [
        upper_bound(features[0, arm], features[actions == arm, arm], rewards[actions == arm], 1, 1)
        for arm in range(3)
    ]
    first = jax.tree.map(lambda leaf: leaf[0], log)
    np.testing.assert_allclose(agent.select(key, state, first).scores, expected, rtol=1e-10)


def test_lints_draws_one_theta_from_the_posterior(x64, key):
    rng = np.random.default_rng(0)
    features, rewards = unit_rows(rng, 20, 4, 2), rng.uniform(size=20)
    agent = mlr.LinTS(bonus=0.6, ridge=0.5)
    state = learn_all(
        agent, agent.init(key, mlr.BanditSpec(4, 2)), mlr.Arms(features), np.zeros(20, int), rewards
    )
    keys = jax.random.split(key, 40_000)
    scores = np.asarray(jax.vmap(lambda key: agent.select(key, state, mlr.Arms(features[0])).scores)(keys))
    theta, covariance = posterior(features[:, 0], rewards, 0.5)
    np.testing.assert_allclose(scores.mean(axis=0), features[0] @ theta, atol=0.004)
    np.testing.assert_allclose(np.cov(scores.T), 0.36 * features[0] @ covariance @ features[0].T, atol=0.001)


@pytest.mark.parametrize("agent", [mlr.LinUCB, mlr.LinTS, mlr.UCBMLR])
def test_zero_ridge_is_refused(agent):
    with pytest.raises(mlr.InputError, match="ridge must be greater than 0"):
        agent(ridge=0)


def test_features_too_large_for_float32_are_flagged_and_not_learned(key):
    agent = mlr.LinUCB()
    state = agent.init(key, mlr.BanditSpec(1, 2))
    after, _ = agent.update(key, state, mlr.Arms(np.array([[1e9, 1.0]])), 0, 0.5)
    np.testing.assert_array_equal(after.learned.bank.factor, state.learned.bank.factor)
    with pytest.raises(mlr.StepError, match="rescale the features"):
        mlr.check(after)
