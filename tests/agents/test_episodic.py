import math

import jax
import numpy as np
import pytest
from scipy import stats

import mlr_jax as mlr
from tests.helpers import assert_same_tree, constants_of, final_regret, river_kernels, sweep
from tests.reference import episodic as reference

RIVER = mlr.RiverSwim(states=3, horizon=6)
MIXTURE = mlr.RandomMixtureMDP(states=6, actions=2, dim=3, horizon=5)
# Samples reach the low levels only where the variance is low.
TABLE = mlr.FiniteMDP(*mlr.RandomMixtureMDP(4, 2, 3, randomness=0.1).tables()[:2], horizon=5, max_reward=1)


def problem_of(env, episodes, joint_norm=True):
    """The reference's arguments: dense features, rewards, horizon, episodes and B."""
    spec = env.spec(episodes)
    if spec.features is None:
        features = reference.one_hot_features(spec.states, spec.actions)
        norm = math.sqrt(spec.states * spec.actions) if joint_norm else 1
    else:
        features, norm = np.einsum("sakt,sakd->satd", np.eye(spec.states)[spec.successors], spec.features), 1
    return features, spec.rewards, spec.horizon, episodes, norm


def replay_beside(twin, agent, env, episodes, unit=1):
    """Checks Q in every episode. Yields the library's round, and what the twin's `learn` returned."""
    for played in map(jax.device_get, mlr.replay(agent, env, rounds=episodes)):
        np.testing.assert_allclose(played.decision.scores, unit * twin.plan(), rtol=1e-6, atol=1e-8)
        yield played, twin.learn(played.feedback.states, played.feedback.actions)


def check_levels(rounds, cap):
    """Checks every sample's level and weight, and that the run says something."""
    levels, uncapped = [], []
    for played, placed in rounds:
        for at, prefix in enumerate(["", "second_"]):
            np.testing.assert_array_equal(played.diagnostics[prefix + "level"], placed[:, at, 0])
            np.testing.assert_allclose(played.diagnostics[prefix + "weight"], placed[:, at, 1], rtol=1e-6)
        levels += placed[:-1, :, 0].ravel().tolist()  # the last stage's V is 0
        uncapped.append(played.decision.scores < cap)
    assert sum(levels.count(level) >= 10 for level in set(levels) - {0}) >= 3
    assert np.mean(uncapped) > 0.5


@pytest.mark.parametrize("env", [TABLE, MIXTURE], ids=["tabular", "mixture"])
def test_the_papers_algorithm_matches_the_transcription_on_three_levels(env, x64):
    constants = {"alpha": 2**-8, "gamma": 0.3, "beta_scale": 1e-6}
    features, rewards, horizon, *rest = problem_of(env, 50)
    twin = reference.PaperMLVTR(features, rewards / horizon, horizon, *rest, **constants)
    check_levels(replay_beside(twin, mlr.MLVTR.paper(**constants), env, 50, unit=horizon), horizon)


def test_the_theorems_own_constants_match_the_transcription(x64):
    spec = MIXTURE.spec(10**7)
    levels = mlr.MLVTR.paper().levels_at(spec, 7)
    twin = reference.PaperMLVTR(*problem_of(MIXTURE, 10**7))
    twin.k = 7
    assert len(twin.data) > 10
    np.testing.assert_allclose(levels.radii, [twin.beta(level) for level in twin.data])
    np.testing.assert_allclose(levels.ridges, twin.penalty / 4, rtol=1e-6)
    assert levels.gamma == pytest.approx(twin.gamma)


@pytest.mark.parametrize("env", [TABLE, MIXTURE], ids=["tabular", "mixture"])
def test_the_default_matches_the_transcription_on_three_levels(env, x64):
    agent = mlr.MLVTR(radius=0.1, prior=0.8, gamma=0.03)
    twin = reference.MLVTR(*problem_of(env, 50, joint_norm=False), **constants_of(agent))
    check_levels(replay_beside(twin, agent, env, 50), env.horizon)


@pytest.mark.parametrize("env", [TABLE, MIXTURE], ids=["tabular", "mixture"])
def test_adaptive_vtr_matches_its_transcription(env, x64):
    agent = mlr.AdaptiveVTR()
    twin = reference.AdaptiveVTR(*problem_of(env, 50, joint_norm=False), **constants_of(agent))
    for played, weights in replay_beside(twin, agent, env, 50):
        np.testing.assert_allclose(played.diagnostics["weight"], weights, rtol=1e-6)
    assert np.ptp(played.diagnostics["variance"]) > 0


@pytest.mark.parametrize(
    ("agent", "twin", "env"),
    [
        (mlr.UCRLVTR(0.1, 0.2), reference.UCRLVTR, RIVER),
        (mlr.UCRLVTR(0.1, 0.2), reference.UCRLVTR, MIXTURE),
        (mlr.UCRLWVTR(0.3, 0.5, alpha=0.1, gamma=0.3, moments=3), reference.UCRLWVTR, RIVER),
        (mlr.UCRLAVE(1e-4, 0.3, layers=6, threshold=1), reference.UCRLAVE, MIXTURE),
        (mlr.UCBVI(0.5), reference.UCBVI, RIVER),
        (mlr.UCBVI.paper(bonus=0.01), reference.UCBVI, RIVER),
        (mlr.UCBVI.paper(bonus=0.002, kind="hoeffding"), reference.UCBVI, RIVER),
    ],
    ids=lambda value: mlr.to_expression(value)[:24],
)
def test_a_comparator_matches_its_transcription(agent, twin, env, x64):
    features, rewards, horizon, *rest = problem_of(env, 50)
    unit = horizon if twin in (reference.UCRLWVTR, reference.UCRLAVE) else 1
    twin = twin(features, rewards / unit, horizon, *rest, **constants_of(agent))
    *_, (last, _) = replay_beside(twin, agent, env, 50, unit)
    assert (last.decision.scores < horizon).mean() > 0.5


def test_q_stays_above_the_optimal_q_at_a_useful_radius_and_not_at_a_small_one():
    env = mlr.RiverSwim()
    optimal = reference.optimal_q(*env.tables()[:2], 20)
    agents, probes = mlr.grid(mlr.MLVTR(), radius=[2.5, 0.05]), {"q": lambda played: played.decision.scores}
    wide, narrow = sweep(agents, env, rounds=300, seeds=8, probes=probes, diagnostics=True)
    assert (wide.probes["q"] >= optimal - 1e-4).all()
    assert wide.probes["q_bound_held"].all()
    # Q is capped at the reward plus the best next value.
    best_next = np.roll(wide.probes["q"].max(axis=(3, 4)), -1, axis=2)[:, :, :-1, None, None]
    assert (wide.probes["q"][:, :, :-1] < best_next + env.spec(1).rewards - 1e-3).mean() > 0.5
    assert (narrow.probes["q"] < optimal - 1e-2).any(axis=(2, 3, 4)).mean() > 0.3
    assert narrow.probes["q_bound_held"].mean() < 0.7


@pytest.mark.optimised
def test_river_swim_regrets():
    agents = [mlr.AdaptiveVTR(), mlr.MLVTR(), mlr.UCRLVTR.paper()]
    adaptive, ours, authors = sweep(agents, mlr.RiverSwim(), rounds=10_000, seeds=4, stride=5000)
    assert final_regret(adaptive).max() < 140
    assert ours.metrics["regret"][:, 0].max() < 2000
    assert final_regret(authors).mean() == pytest.approx(45_000, rel=0.25)


@pytest.mark.optimised
@pytest.mark.parametrize(
    "env", [mlr.WideTree(), mlr.HardMixtureMDP(), mlr.RandomMixtureMDP()], ids=mlr.to_expression
)
def test_the_default_is_sublinear(env):
    regret = sweep(mlr.MLVTR(), env, rounds=4000, seeds=8, stride=1000)[0].metrics["regret"].mean(axis=0)
    assert regret[3] - regret[2] < regret[0] / 2


@pytest.mark.parametrize(
    "agent", [mlr.MLVTR(), mlr.UCRLVTR(), mlr.UCRLWVTR(), mlr.UCBVI(), mlr.PSRL()], ids=mlr.to_expression
)
def test_rewards_are_learned_in_their_own_units(agent):
    transitions, rewards, *_ = RIVER.tables()
    envs = [mlr.FiniteMDP(transitions, unit * rewards, 6, known_rewards=False) for unit in (1, 1024)]
    plain, scaled = (trial.metrics["regret"] for trial in sweep(agent, envs, rounds=600, seeds=4, stride=150))
    np.testing.assert_allclose(scaled, 1024 * plain, rtol=1e-5)
    assert (plain[:, 3] - plain[:, 2]).mean() < plain[:, 0].mean() / 2


def test_an_episode_from_a_log_needs_no_policy(key):
    agent = mlr.MLVTR()
    *_, before, played = mlr.replay(agent, RIVER, rounds=5)
    after, _ = agent.update(key, before.state, None, None, played.feedback)
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-5), after, played.state)


def test_psrl_draws_from_the_posterior(key):
    # With two steps and a reward only in state 1, Q at the start is the sampled chance of reaching it.
    agent, spec = mlr.PSRL(prior=0.3), mlr.MDPSpec(2, 1, 2, rewards=[[0], [1]])
    state = agent.init(key, spec)
    for states in ([0, 0, 1], [0, 0, 0], [0, 1, 1]):
        state, _ = agent.update(key, state, None, None, mlr.Episode.from_steps(states, [0, 0], states[:2], 2))
    chances = jax.vmap(lambda key: agent.select(key, state).scores[0, 0, 0])(jax.random.split(key, 5000))

    assert stats.kstest(np.asarray(chances), stats.beta(2.3, 3.3).cdf).pvalue > 0.01


def test_ombrl_follows_the_most_promising_kernel_that_is_likely_enough(x64):
    kernels, rewards = river_kernels(RIVER), RIVER.spec(1).rewards
    plans = np.array([reference.optimal_q(kernel, rewards, 6) for kernel in kernels])
    likelihoods, followed = np.zeros(len(kernels)), []
    for played in map(jax.device_get, mlr.replay(mlr.OMBRL.paper(mlr.Finite(kernels)), RIVER, rounds=40)):
        kept = likelihoods >= likelihoods.max() - 4 * np.log(40 * len(kernels) / 0.05)
        followed.append(np.where(kept, plans[:, 0, 0].max(axis=1), -1).argmax())
        np.testing.assert_allclose(played.decision.scores, plans[followed[-1]])
        states, actions = played.feedback.states, played.feedback.actions
        with np.errstate(divide="ignore"):
            likelihoods += np.log(kernels[:, states[:-1], actions, states[1:]]).sum(axis=1)
    assert (followed[0], followed[-1]) == (3, 0)


@pytest.mark.parametrize(
    ("agent", "spec"),
    [
        (mlr.OMBRL(mlr.Finite(river_kernels(RIVER))), RIVER.spec(5)),
        (mlr.MLVTR(), mlr.HardMixtureMDP(2, 6).spec(5)),
    ],
    ids=["kernels", "features"],
)
def test_a_transition_that_the_model_rules_out_is_refused(agent, spec, key):
    start = agent.init(key, spec)
    after, _ = agent.update(key, start, None, None, mlr.Episode.from_steps([0, 2], [0], [0], 6))
    assert_same_tree(after.learned, start.learned)
    with pytest.raises(mlr.StepError, match="rule out"):
        mlr.check(after)


def test_a_run_of_zero_rewards_does_not_hide_an_action_for_good(key):
    agent = mlr.MLVTR()
    state = agent.init(key, mlr.MDPSpec(1, 2, 1))
    for action, reward in [(1, 0)] * 4 + [(0, 0.5)] * 100:
        state, _ = agent.update(key, state, None, None, mlr.Episode.from_steps([0, 0], [action], [reward], 1))
    assert agent.select(key, state).action.probs(0, 0)[1] == 1


@pytest.mark.parametrize("agent", [mlr.MLVTR(), mlr.UCRLVTR(), mlr.UCRLWVTR()], ids=mlr.to_expression)
def test_the_features_scale_does_not_matter(agent):
    features, rewards, horizon, *_ = problem_of(MIXTURE, 1)
    envs = [
        mlr.FiniteMDP(MIXTURE.tables()[0], rewards, horizon, features=unit * features) for unit in (1, 2**-8)
    ]
    plain, scaled = map(final_regret, sweep(agent, envs, rounds=50, seeds=4))
    np.testing.assert_allclose(scaled, plain, rtol=1e-4)
