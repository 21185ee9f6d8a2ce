"""AdaptiveUCB, and the comparators that it is measured against."""

import hypothesis
import hypothesis.strategies as st
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import mlr_jax as mlr
from benchmarks.lotteries import Lotteries
from mlr_jax.kernels import noise_shape
from mlr_jax.kernels.argmax import draw_arm, inverse_gap_weights
from tests.helpers import assert_same_tree, constants_of, final_regret, learn_all, sweep, unit_rows
from tests.reference import contextual as reference

VARYING = mlr.LinearBandit(dim=3, arms=4, noise=0.2, heteroscedastic=True)


def replay_beside(twin, agent, env, rounds):
    """Check every round's scores and chances."""
    for played in map(jax.device_get, mlr.replay(agent, env, rounds=rounds)):
        features, action = played.scene.observation.features, played.decision.action
        scores, probs = twin.choose(features)
        np.testing.assert_allclose(played.decision.scores, scores, rtol=1e-7)
        np.testing.assert_allclose(played.decision.probs, probs, rtol=1e-6)
        twin.learn(features[action], played.feedback, played.scene.variances[action])


@pytest.mark.parametrize(
    ("agent", "twin"),
    [
        (mlr.AdaptiveUCB(caution=0.02), reference.AdaptiveUCB),
        (mlr.WeightedOFUL(alpha=0.02, gamma=0.2), reference.WeightedOFUL),
        (mlr.WeightedOFUL.paper(bonus=0.01, ridge=0.5), reference.PaperWeightedOFUL),
        (mlr.SquareCB(gamma=3.0), reference.SquareCB),
        (mlr.SquareCB.paper(), reference.SquareCB),
    ],
    ids=lambda value: mlr.to_expression(value)[:18],
)
def test_it_matches_its_transcription(agent, twin, x64):
    replay_beside(twin(3, 200, **constants_of(agent)), agent, VARYING, 200)


def test_adaptive_ucb_matches_its_transcription_under_rare_large_noise(x64):
    agent = mlr.AdaptiveUCB()
    twin = reference.AdaptiveUCB(3, 300, **constants_of(agent))
    replay_beside(twin, agent, mlr.LinearBandit(dim=3, arms=4, noise=0.02, noise_kind="spikes"), 300)
    assert twin.heavy_rounds >= 10


def test_save_matches_its_transcription_through_every_layer(x64):
    agent = mlr.SAVE.paper(bonus=1e-4, ridge=0.5, layers=2, threshold=0.7)
    twin = reference.SAVE(3, 400, **constants_of(agent))
    replay_beside(twin, agent, VARYING, 400)
    assert min(map(len, twin.data.values())) >= 10
    assert twin.greedy_rounds >= 10


def bell(row, x, reward):
    return jax.scipy.stats.norm.logpdf(reward, row[:3] @ x, row[3])


@pytest.mark.parametrize("log_prob", [None, bell], ids=["bernoulli", "gaussian"])
def test_dist_ucb_matches_its_transcription(log_prob, x64):
    rng = np.random.default_rng(0)
    thetas = np.column_stack([np.full(30, 0.5), 0.25 * unit_rows(rng, 30, 2)]) * np.sqrt(2)
    spreads = rng.uniform(0.1, 0.3, 30)
    model = mlr.Finite(np.column_stack([thetas, spreads]), lambda row, x: row[:3] @ x)

    def likelihoods(x, reward):
        if log_prob:
            return stats.norm.pdf(reward, thetas @ x, spreads)
        return (thetas @ x) ** reward * (1 - thetas @ x) ** (1 - reward)

    twin = reference.DistUCB(lambda x: thetas @ x, likelihoods, 30, 150, bonus=0.2, delta=0.05)
    replay_beside(twin, mlr.DistUCB(model, log_prob, bonus=0.2), VARYING, 150)
    assert twin.kept.sum() < 20


def test_a_reward_that_no_candidate_allows_is_refused(key):
    agent, arms = mlr.DistUCB(mlr.Finite([[0.0, 0.5], [0.0, 0.7]])), mlr.Arms(np.eye(2))
    start = agent.init(key, mlr.BanditSpec(2, 2, feedback="binary"))
    after, _ = agent.update(key, start, arms, 0, 1.0)
    assert_same_tree(after.learned, start.learned)
    with pytest.raises(mlr.StepError, match="no candidate"):
        mlr.check(after)


def test_weighted_oful_asks_for_the_variances_and_refuses_a_bad_one(key):
    agent = mlr.WeightedOFUL()
    start = agent.init(key, mlr.BanditSpec(2, 2))
    with pytest.raises(mlr.InputError, match="must be told the true variances"):
        agent.update(key, start, mlr.Arms(np.eye(2)), 0, 1.0)
    for variance in (-0.1, np.nan, np.inf):
        arms = mlr.Arms(np.eye(2), variances=np.array([variance, 0.1]))
        mlr.check(agent.update(key, start, arms, 1, 1.0)[0])
        after, _ = agent.update(key, start, arms, 0, 1.0)
        assert_same_tree(after.learned, start.learned)
        assert after.status.code == mlr.Code.INVALID_VARIANCE


def test_no_other_agent_is_told_the_variances():
    (played,) = mlr.replay(mlr.AdaptiveUCB(), VARYING, rounds=1)
    assert played.scene.observation.variances is None


@hypothesis.given(
    st.lists(st.sampled_from([0.0, 0.1, 0.5, 1.0, np.nan]), min_size=5, max_size=5), st.floats(0, 1e6)
)
def test_inverse_gap_weights_are_chances_that_follow_the_scores(scores, gamma):
    scores = np.float32(scores)
    probs, playable = np.asarray(jax.jit(inverse_gap_weights)(scores, gamma, None)), ~np.isnan(scores)
    assert probs.sum() == pytest.approx(int(playable.any()), abs=1e-6)
    assert (probs[playable] > 0).all()
    assert (np.diff(probs[playable][scores[playable].argsort()]) >= -1e-6).all()


def test_arms_are_drawn_with_their_chances(key):
    probs = jnp.array([0, 0.1, 0.6, 0, 0.3, 0])
    drawn = jax.jit(jax.vmap(draw_arm, (0, None)))(jax.random.split(key, 20_000), probs)
    np.testing.assert_allclose(np.bincount(drawn, minlength=6) / 20_000, probs, rtol=0.06)


@hypothesis.given(st.integers(0, 1000), st.floats(-0.9, 50))
def test_a_stretch_is_a_rank_one_change_of_the_noises_form(seed, growth):
    rng = np.random.default_rng(seed)
    factor, z = np.float32(rng.normal(size=(4, 4))), np.float32(unit_rows(rng, 4))
    projection, value = jax.jit(noise_shape.project)(factor, z)
    after, form = jax.jit(noise_shape.stretch)(factor, projection, value, growth / value), factor @ factor.T
    expected = form + growth / value * np.outer(form @ z, form @ z)
    np.testing.assert_allclose(after @ after.T, expected, rtol=1e-3, atol=1e-3)


def test_rewards_at_the_ranges_ends_are_censored_and_leave_the_noises_shape_alone(key, x64):
    agent, features = mlr.AdaptiveUCB(), unit_rows(np.random.default_rng(0), 60, 4, 3)
    state, twin = (
        agent.init(key, mlr.BanditSpec(4, 3, 40)),
        reference.AdaptiveUCB(3, 40, **constants_of(agent)),
    )
    for step, arms in enumerate(features):
        np.testing.assert_allclose(
            agent.select(key, state, mlr.Arms(arms)).scores, twin.choose(arms)[0], rtol=1e-7
        )
        assert np.array_equal(state.learned.shape[0], np.eye(4)) == (step <= 45)
        reward = 0.5 if step == 45 else float(arms[0, 0] > 0)
        state, _ = agent.update(key, state, mlr.Arms(arms), 0, reward)
        twin.learn(arms[0], reward, None)
    assert twin.censored >= 5


def test_scores_and_the_variance_are_in_the_rewards_units(x64):
    envs = VARYING, VARYING.replace(scale=30, shift=-7)
    plain, changed = (list(mlr.replay(mlr.AdaptiveUCB(), env, rounds=200))[-1] for env in envs)
    np.testing.assert_allclose(changed.decision.scores, 30 * plain.decision.scores - 7, rtol=1e-7)
    assert changed.diagnostics["variance"] == pytest.approx(900 * plain.diagnostics["variance"])


def test_it_learns_each_arms_variance_and_its_mean_under_skewed_noise(key):
    # The last arm is the best on average and the worst in most rounds.
    rng, arms = np.random.default_rng(0), np.arange(9000) % 3
    means, spreads = np.array([0.3, 0.35, 0.4]), np.array([0.03, 0.09, 0.15])
    rewards = means[arms] + spreads[arms] * np.where(rng.uniform(size=9000) < 0.1, 3, -1 / 3)
    agent, features = mlr.AdaptiveUCB(radius=0), np.eye(3)
    log = mlr.Arms(np.tile(features, (9000, 1, 1))), arms, rewards
    state = learn_all(agent, agent.init(key, mlr.BanditSpec(3, 3)), *log)
    np.testing.assert_allclose(agent.select(key, state, mlr.Arms(features)).scores, means, atol=0.01)
    variances = [agent.update(key, state, mlr.Arms(features), arm, 0.3)[1]["variance"] for arm in range(3)]
    np.testing.assert_allclose(np.sqrt(variances), spreads, atol=0.015)


@pytest.mark.optimised
def test_it_beats_a_fixed_bonus_holds_no_wrong_arm_and_follows_a_jump_in_the_noise():
    fixed = mlr.LinearBandit(fixed_arms=True)
    envs = [fixed.replace(noise=0.025), fixed, fixed.replace(noise=0.025, noise_jump=10)]
    quiet, usual, jumping = (
        trial.metrics["regret"]
        for trial in sweep(mlr.AdaptiveUCB(), envs, rounds=10_000, seeds=128, stride=2500)
    )
    # Uniform play loses 1,550, LinUCB(0.5) 17 on the quiet problem, and LinUCB(0.1, 0.01) 390 at noise 0.25.
    assert quiet[:, -1].mean() < 2.8
    assert usual[:, -1].max() < 155
    assert jumping[:, -1].mean() < 30


def test_a_better_arm_that_was_never_played_is_tried(key):
    agent, arms = mlr.AdaptiveUCB(), mlr.Arms(np.eye(2))
    log = mlr.Arms(np.tile(np.eye(2), (2000, 1, 1))), np.zeros(2000, int), np.full(2000, 0.95)
    assert agent.select(key, learn_all(agent, agent.init(key, mlr.BanditSpec(2, 2)), *log), arms).action == 1


def test_a_sure_arm_does_not_hide_a_better_lottery():
    envs = [
        Lotteries((0.05, 0.04, 1.0), (1.0, 1.0, 0.2)),
        Lotteries((0.05, 0.1, 1.0), (0.9, 0.5, 0.2)),
        Lotteries((0.3, 0.3, 1.0), (1.0, 1.0, 0.6), reward_range=(-1.0, 2.0)),
    ]
    for trial in sweep(mlr.AdaptiveUCB(), envs, rounds=2000, seeds=64):
        assert final_regret(trial).max() < 100  # holding the second best loses 300 or more


def test_with_caution_it_finds_a_lottery_that_gives_no_sign():
    env = Lotteries((0.3, 0.3, 0.9), (1.0, 1.0, 0.6), loss=0.1)
    assert final_regret(sweep(mlr.AdaptiveUCB(caution=1), env, rounds=2000, seeds=64)[0]).max() < 100


def test_refused_rounds_do_not_change_its_scores(key):
    agent, arms = mlr.AdaptiveUCB(), mlr.Arms(np.eye(2))
    states = [agent.update(key, agent.init(key, mlr.BanditSpec(2, 2)), arms, 0, 0.7)[0]]
    states.append(agent.update(key, states[0], arms, 0, np.nan)[0])
    assert_same_tree(*(agent.select(key, state, arms) for state in states))


@pytest.mark.parametrize(
    "agent", [mlr.SAVE.paper(bonus=0), mlr.WeightedOFUL.paper(bonus=0)], ids=["SAVE", "OFUL"]
)
def test_a_theorems_version_fits_a_line_through_zero_whatever_the_range(agent, key):
    features, arms = np.array([[1], [-0.2]]), np.zeros(300, int)
    log = mlr.Arms(np.tile(features, (300, 1, 1)), variances=np.zeros((300, 2))), arms, np.full(300, -0.5)
    state = learn_all(agent, agent.init(key, mlr.BanditSpec(2, 1, 300, (-1, 1))), *log)
    scores = agent.select(key, state, mlr.Arms(features)).scores
    assert -0.5 < scores[0] < 0.1 < scores[1] < 0.2


def test_with_no_noise_it_stays_finite_and_stops_losing():
    (trial,) = sweep(mlr.AdaptiveUCB(), VARYING.replace(noise=0), rounds=2000, seeds=4, stride=1000)
    assert not trial.failed.any()
    assert (final_regret(trial) - trial.metrics["regret"][:, 0]).max() < 0.01


@pytest.mark.parametrize("name", ["AdaptiveUCB", "SAVE", "SquareCB", "WeightedOFUL.paper"])
def test_it_needs_a_finite_range(name, key):
    with pytest.raises(mlr.InputError, match=f"{name} needs a finite reward_range"):
        mlr.parse(name)[0].init(key, mlr.BanditSpec(2, 2, reward_range=(0, np.inf)))


def test_a_bound_that_is_the_mean_up_to_rounding_holds():
    means = jnp.array([0.3, -0.7])
    scene = mlr.Scene(mlr.Arms(np.eye(2)), means)
    assert scene.audit_upper_bounds(np.nextafter(means, np.float32(-1)))["mean_bound_held"]
    assert not scene.audit_upper_bounds(means - 1e-5)["mean_bound_held"]
