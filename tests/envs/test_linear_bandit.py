import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr


def draw(env, key, rounds=40_000):
    """The instance, and the scenes, rewards and regrets of always playing arm 0."""
    state = env.init(key, env.spec(rounds))

    def one_round(step):
        observe_key, respond_key = jax.random.split(jax.random.fold_in(key, step + 2))
        scene = env.observe(observe_key, state, step)
        _, reward, metrics = env.respond(respond_key, state, scene, 0)
        return scene, reward, metrics["regret"]

    return jax.device_get((state, *jax.jit(jax.vmap(one_round))(jnp.arange(rounds))))


def test_it_follows_its_definition(key):
    state, scenes, _, regrets = draw(
        mlr.LinearBandit(dim=5, arms=3, noise=0.2, heteroscedastic=True), key, 50
    )
    features = scenes.observation.features * np.sqrt(2)
    np.testing.assert_allclose(features[..., 0], 1, rtol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(features[..., 1:], axis=-1), 1, rtol=1e-6)
    assert np.linalg.norm(state.theta[1:]) == pytest.approx(1)
    np.testing.assert_allclose(scenes.means, 0.5 + 0.25 * features[..., 1:] @ state.theta[1:], atol=1e-6)
    spreads = 0.2 * features[..., 1:] @ state.noise_direction[1:]
    np.testing.assert_allclose(scenes.variances, spreads**2, atol=1e-7)
    np.testing.assert_allclose(regrets, scenes.means.max(axis=1) - scenes.means[:, 0], atol=1e-7)


@pytest.mark.parametrize("kind", ["two-point", "gaussian", "spikes"])
def test_noise_has_the_stated_variance_jumps_in_mid_run_and_stays_in_range(key, kind):
    env = mlr.LinearBandit(dim=2, arms=2, noise=0.2, noise_kind=kind, noise_jump=3, scale=10, shift=-4)
    _, scenes, rewards, _ = draw(env, key, 200_000)
    noise = rewards - scenes.means[:, 0]
    np.testing.assert_allclose(
        [half.std() for half in np.split(noise, 2)], [2, 6], rtol=0.05 if kind == "spikes" else 0.007
    )
    assert abs(noise.mean()) < 0.04
    low, high = env.spec(10).reward_range
    np.testing.assert_allclose([rewards.min(), rewards.max()], [low, high], atol=0.005 * (high - low))
    assert low - 1e-4 <= rewards.min() < rewards.max() <= high + 1e-4


@pytest.mark.parametrize("fixed", [True, False])
def test_arms_are_fresh_unless_fixed(key, fixed):
    features = draw(mlr.LinearBandit(fixed_arms=fixed), key, 2)[1].observation.features
    assert np.array_equal(features[0], features[1]) == fixed


@pytest.mark.parametrize("kind", ["two-point", "gaussian", "spikes"])
def test_x64_does_not_change_the_draws(key, kind):
    narrow = draw(mlr.LinearBandit(noise_kind=kind), key, 300)[2]
    with jax.enable_x64(True):
        wide = draw(mlr.LinearBandit(noise_kind=kind), key, 300)[2]
    assert wide.dtype == np.float64
    np.testing.assert_allclose(narrow, wide, atol=1e-6)
