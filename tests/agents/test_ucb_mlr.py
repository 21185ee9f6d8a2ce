import jax
import numpy as np
import pytest

import mlr_jax as mlr
from tests.helpers import final_regret, learn_all, sweep, unit_rows
from tests.reference import ucb_mlr as reference

INFO = ("variance_bound", "level", "weight", "second_level", "second_weight")
# The classes that the theorem's reference implements. LinearBandit's features hold a constant.
CLASSES = {"model": mlr.Linear(intercept=False), "second_moment": mlr.Linear(intercept=False, degree=2)}


def replay_against(expected, agent, env, rounds=500):
    """Check every score and every update, and return the levels that each bank filled."""
    filled = set(), set()
    for played in mlr.replay(agent, env, rounds=rounds):
        features, scores = np.asarray(played.scene.observation.features), np.asarray(played.decision.scores)
        np.testing.assert_allclose(scores, [expected.score(x) for x in features], rtol=1e-8)
        action = int(played.decision.action)
        assert scores[action] == pytest.approx(scores.max(), rel=1e-12)
        info = [played.diagnostics[name].item() for name in INFO]
        np.testing.assert_allclose(info, expected.update(features[action], float(played.feedback)), rtol=1e-7)
        filled[0].add(info[1])
        filled[1].add(info[3])
    return filled


def test_the_papers_algorithm_matches_the_transcription_on_three_levels(x64):
    constants = {"alpha": 2**-9, "gamma": 0.3, "beta_scale": 1e-5}
    agent, env = mlr.UCBMLR.paper(**CLASSES, **constants), mlr.LinearBandit(dim=3, arms=4, noise=0.02)
    mean_levels, second_levels = replay_against(reference.PaperUCBMLR(3, 500, **constants), agent, env)
    assert len(mean_levels - {0}) >= 3
    assert len(second_levels - {0}) >= 3


def test_the_theorems_own_constants_match_the_transcription(x64):
    agent, expected = mlr.UCBMLR.paper(**CLASSES), reference.PaperUCBMLR(2, 10**6)
    spec = mlr.BanditSpec(arms=2, dim=2, rounds=10**6)
    # The scores sit at their cap here, so compare the bonuses beneath it.
    for bank, levels, size in zip((expected.f, expected.g), agent.levels_at(spec, 77), (2, 4), strict=True):
        x = np.eye(size)[0]
        bonuses = [bonus for _, bonus in bank.estimates(x, 77)]
        assert len(bonuses) >= 3
        np.testing.assert_allclose(levels.radii / np.sqrt(levels.ridges), bonuses, rtol=1e-10)
        assert levels.gamma == pytest.approx(bank.gamma)


def test_the_theorems_constants_follow_the_classes_and_the_arguments(x64):
    agent = mlr.UCBMLR.paper(model=mlr.Linear(norm=3), delta=0.01, c_v=1.5)
    spec, t = mlr.BanditSpec(arms=2, dim=2, rounds=10**6), 77
    # With an intercept F has 3 features of length up to sqrt(2), and G has 6 of length up to 2.
    banks = (3, 3, 2**0.5, 0.25), (6, 1, 2, 1.5**2 / 4)
    for levels, (parameters, norm, longest, variance) in zip(agent.levels_at(spec, t), banks, strict=True):
        log_cover = parameters * np.log(1 + 2 * norm * longest * 1e6)
        alpha, penalty = log_cover / 1e3, log_cover**3 / 1e6
        iota = 16 * (log_cover + np.log(2 * t**2 * (np.log(variance * t) + 2) * 2 / 0.01))
        beta = 2 * alpha * (3 * iota**0.5 + 2 * iota / log_cover**0.5) + penalty**0.5
        beta += (6 * t * max(penalty, 1) / 1e6) ** 0.5
        assert levels.radii[0] == pytest.approx((beta**2 + penalty) ** 0.5)
        assert levels.ridges[0] == pytest.approx(penalty / (4 * norm**2))
    assert agent.second_sample(None, None, 0.5, 0.2) == pytest.approx((0.25, 0.3))


def test_scores_and_the_variance_bound_are_in_the_rewards_units(x64):
    envs = mlr.LinearBandit(), mlr.LinearBandit(scale=30, shift=-7)
    plain, changed = (list(mlr.replay(mlr.UCBMLR(), env, rounds=60))[-1] for env in envs)
    np.testing.assert_allclose(changed.decision.scores, 30 * plain.decision.scores - 7, rtol=1e-9)
    assert changed.diagnostics["variance_bound"] == pytest.approx(900 * plain.diagnostics["variance_bound"])


def test_the_default_matches_the_transcription_on_three_levels(x64):
    agent = mlr.UCBMLR()
    expected = reference.PracticalUCBMLR(
        agent.radius, agent.variance_radius, agent.ridge, agent.gamma, agent.levels
    )
    mean_levels, second_levels = replay_against(expected, agent, mlr.LinearBandit(dim=4, arms=4, noise=0.02))
    assert len(mean_levels) >= 3
    assert len(second_levels) >= 3


def shares(trial):
    """How often the mean's and the variance's bounds held, and how often each was below its cap."""
    probes = trial.probes
    held = probes["mean_bound_held"].mean(), probes["variance_bound_held"].mean()
    return held, ((probes["score"] < 1).mean(), (probes["variance_bound"] < 0.2).mean())


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        (
            mlr.UCBMLR(radius=2, variance_radius=1, second_moment=mlr.Linear(degree=2)),
            mlr.UCBMLR(radius=0.05, variance_radius=0.001, second_moment=mlr.Linear(degree=2)),
        ),
        (
            mlr.UCBMLR.paper(**CLASSES, alpha=2**-9, gamma=1.0, beta_scale=7e-4),
            mlr.UCBMLR.paper(**CLASSES, alpha=2**-9, gamma=1.0, beta_scale=1e-6),
        ),
    ],
    ids=["default", "paper"],
)
def test_bounds_hold_at_a_useful_radius_and_break_at_a_small_one(wide, narrow):
    env = mlr.LinearBandit(dim=3, arms=8, noise=0.1, heteroscedastic=True)
    probes = {"score": lambda played: played.decision.scores.max()}
    result = sweep([wide, narrow], env, rounds=4000, seeds=16, diagnostics=True, probes=probes)
    held, uncapped = shares(result[0])
    assert min(held) == 1
    assert min(uncapped) > 0.7
    assert max(shares(result[1])[0]) < 0.95


def test_the_variance_bound_and_the_level_fall_with_the_noise():
    envs = mlr.grid(mlr.LinearBandit(), noise=[0.25, 0.1, 0.025])
    result = sweep(mlr.UCBMLR(), envs, rounds=3000, seeds=8, diagnostics=True)
    for name in ("variance_bound", "level"):
        loud, middling, quiet = (np.median(trial.probes[name]) for trial in result)
        assert loud > middling > quiet


def test_adapting_beats_the_capped_variance_bound_at_low_noise():
    env = mlr.LinearBandit(noise=0.025, fixed_arms=True)
    adaptive, capped = sweep([mlr.UCBMLR(), mlr.UCBMLR(adapt=False)], env, rounds=5000, seeds=16)
    assert final_regret(adaptive).mean() < 0.8 * final_regret(capped).mean()


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (1, -7), (1e-3, 5)])
def test_regret_follows_the_units_of_the_reward(x64, scale, shift):
    envs = [mlr.LinearBandit(), mlr.LinearBandit(scale=scale, shift=shift)]
    plain, changed = sweep(mlr.UCBMLR(), envs, rounds=1000, seeds=8)
    np.testing.assert_allclose(final_regret(changed), scale * final_regret(plain), rtol=1e-9)


def test_units_do_not_matter_in_float32_either():
    envs = [mlr.LinearBandit(), mlr.LinearBandit(scale=1000), mlr.LinearBandit(shift=-7)]
    plain, scaled, shifted = (
        final_regret(trial).mean() for trial in sweep(mlr.UCBMLR(), envs, rounds=1000, seeds=16)
    )
    assert scaled == pytest.approx(1000 * plain, rel=0.02)
    assert shifted == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize("feedback", ["binary", "reward"])
def test_the_variance_bound_suits_rewards_of_0_and_1(key, feedback):
    rng = np.random.default_rng(0)
    inputs = rng.uniform(0.02, 0.98, size=(6000, 1, 1))
    rewards = (rng.uniform(size=6000) < inputs[:, 0, 0]).astype(float)
    agent = mlr.UCBMLR()
    state = agent.init(key, mlr.BanditSpec(arms=1, dim=1, feedback=feedback))
    state = learn_all(agent, state, mlr.Arms(inputs), np.zeros(6000, int), rewards)
    for mean in (0.05, 0.5, 0.9):
        _, info = agent.update(key, state, mlr.Arms(np.array([[mean]])), 0, 1.0)
        assert info["variance_bound"] == pytest.approx(mean * (1 - mean), abs=0.025)


def test_features_without_a_constant_are_learned_although_rewards_are_centred(key):
    rng = np.random.default_rng(0)
    inputs, theta = abs(unit_rows(rng, 500, 2, 3)), np.array([0.1, 0.5, 0.2])
    agent = mlr.UCBMLR()
    state = agent.init(key, mlr.BanditSpec(arms=2, dim=3))
    state = learn_all(agent, state, mlr.Arms(inputs), np.zeros(500, int), inputs[:, 0] @ theta)
    scores = agent.select(key, state, mlr.Arms(inputs[0])).scores
    np.testing.assert_allclose(scores, inputs[0] @ theta, atol=0.03)


def test_the_default_is_small_at_dim_200_and_the_papers_is_refused(key):
    spec = mlr.BanditSpec(arms=8, dim=200)
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(mlr.UCBMLR().init(key, spec))) < 3 * 2**20
    with pytest.raises(mlr.InputError, match="GiB"):
        mlr.UCBMLR.paper().init(key, spec.replace(dim=300))


def test_an_unbounded_range_is_refused(key):
    with pytest.raises(mlr.InputError, match="finite reward_range"):
        mlr.UCBMLR().init(key, mlr.BanditSpec(arms=2, dim=2, reward_range=(0, np.inf)))
