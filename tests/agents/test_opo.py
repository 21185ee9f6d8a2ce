import math

import jax
import numpy as np
import pytest

import mlr_jax as mlr
from tests.helpers import assert_same_tree, final_regret, sweep
from tests.reference import opo as reference
from tests.reference.episodic import one_hot_features

RIVER = mlr.ContinuousRiver(horizon=4, step=0.4, spread=0.15, switch_every=3, nodes=12)
CHAIN = mlr.AdversarialMDP(mlr.RiverSwim(3, 4), mlr.Drifting(7))
MIXTURE = mlr.RandomMixtureMDP(states=5, actions=2, dim=3, horizon=4)


def features_of(env):
    spec = env.spec(1)
    if spec.box is not None:
        return reference.KernelFeatures(12, 2, rank=4)
    if spec.features is None:
        return reference.FiniteFeatures(one_hot_features(3, 2))
    return reference.FiniteFeatures(np.einsum("sakt,sakd->satd", np.eye(5)[spec.successors], spec.features))


def check_against(twin, agent, env):
    """Checks the policy and Q of 30 episodes, and that most of the last Q is not clamped."""
    q = np.zeros_like(twin.total)
    for played in map(jax.device_get, mlr.replay(agent, env, rounds=30)):
        np.testing.assert_allclose(played.decision.action.table, twin.policy(), atol=1e-6)
        np.testing.assert_allclose(played.decision.scores, q, atol=1e-6)
        episode = played.feedback
        rewards = env.spec(1).rewards if episode.reward_function is None else episode.reward_function
        q = twin.learn(episode.states, episode.actions, rewards)
    assert ((q - rewards)[:-1] < np.arange(3, 0, -1)[:, None, None] - 1e-3).mean() > 0.5


@pytest.mark.parametrize(
    ("env", "share_stages"),
    [(RIVER, False), (RIVER, True), (CHAIN, False), (MIXTURE, True)],
    ids=["kernel", "shared kernel", "table", "shared mixture"],
)
def test_the_default_matches_the_transcription(env, share_stages, x64):
    constants = {"bonus": 0.1, "ridge": 0.05, "step_size": 2, "share_stages": share_stages}
    agent = mlr.OPO(mlr.Kernel(features=16) if env is RIVER else mlr.Linear(), **constants)
    check_against(reference.OPO(features_of(env), 2, 4, **constants), agent, env)


@pytest.mark.parametrize("env", [RIVER, MIXTURE], ids=["kernel", "mixture"])
def test_the_papers_algorithm_matches_the_transcription(env, x64):
    # The parameters, and the bound on the features' length times the ball's radius.
    model, count, reach = (mlr.Kernel(features=16), 32, 0.1) if env is RIVER else (mlr.Linear(), 3, 3**0.5)
    twin = reference.PaperOPO(
        features_of(env), 2, 4, 30, count * math.log(1 + 2 * reach * 120), beta_scale=3e-5
    )
    twin.ball = 0.1
    check_against(twin, mlr.OPO.paper(model=model, ball=0.1, beta_scale=3e-5), env)


def test_optimism_holds_at_a_useful_threshold_and_not_at_a_small_one():
    """Lemma 4.11: Q_h is at least r + P V_h+1."""
    transitions, rewards, *_ = mlr.RiverSwim(3, 4).tables()
    agents = [mlr.OPO.paper(ball=ball, step_size=0.05, beta_scale=ball / 250) for ball in (0.3, 1e-3)]
    probes = {"q": lambda played: played.state.learned.q.mT}
    wide, narrow = sweep(agents, mlr.RiverSwim(3, 4), rounds=1000, seeds=4, probes=probes, actions=True)

    def margins(trial):
        q, values = trial.probes["q"], (trial.probes["q"] * trial.probes["action"].table).sum(axis=-1)
        return q[:, :, :-1] - rewards - np.einsum("sat,nkht->nkhsa", transitions, values[:, :, 1:])

    assert margins(wide).min() > -1e-5
    assert ((wide.probes["q"] - rewards)[:, :, :-1] < np.arange(3, 0, -1)[:, None, None] - 1e-3).mean() > 0.5
    assert (margins(narrow) < -1e-3).any(axis=(2, 3, 4)).mean() > 0.5


@pytest.mark.optimised
def test_the_kernel_version_learns_the_river_and_needs_both_its_halves():
    envs = [mlr.ContinuousRiver(), mlr.ContinuousRiver(switch_every=50)]
    fixed, switching = (final_regret(trial).mean() for trial in sweep(mlr.OPO(), envs, rounds=2000, seeds=2))
    assert fixed < 0.05 * 4470  # uniform play's regrets, which tests/envs checks
    assert switching < 0.05 * 2034

    agents = mlr.grid(mlr.OPO(), bonus=[mlr.OPO().bonus, 0])
    with_bonus, without = map(final_regret, sweep(agents, mlr.ContinuousLock(), rounds=600, seeds=4))
    assert with_bonus.mean() < without.mean() / 2

    reacting = mlr.ContinuousRiver(adversary=mlr.Reacting())
    trials = sweep([mlr.OPO(), mlr.GreedyPlanner()], reacting, rounds=2000, seeds=2, stride=500)
    ours, greedy = (np.diff(trial.metrics["regret"].mean(axis=0), prepend=0) for trial in trials)
    assert ours[3] < ours[0] / 2
    assert greedy[3] > 0.8 * greedy[0]


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("model", "env"),
    [
        (mlr.NTK(network=mlr.SineNetwork()), mlr.ContinuousRiver()),
        (mlr.Neural(mlr.MLP((16,))), mlr.ContinuousRiver()),
        (mlr.NTK(), mlr.Navigation(nodes=10)),
    ],
    ids=["sines", "trained", "two dimensions"],
)
def test_the_network_versions_learn(model, env):
    (trial,) = sweep(mlr.OPO(model), env, rounds=400, seeds=1, stride=100)
    quarters = np.diff(trial.metrics["regret"][0], prepend=0)
    assert quarters[3] < quarters[0] / 4


def test_a_trained_network_fits_its_samples_and_stays_in_its_ball(key):
    agent, env = mlr.OPO(mlr.Neural(mlr.MLP((8,)), learning_rate=0.02, refit_every=5)), RIVER
    for ball, is_binding in ((0.3, True), (50, False)):
        *_, played = mlr.replay(agent.replace(ball=ball), env, rounds=25)
        model = jax.device_get(played.state.learned.model)
        lengths = np.linalg.norm(model.theta, axis=1)
        assert lengths.max() <= ball * (1 + 1e-5)
        assert (lengths.min() > 0.99 * ball) == is_binding
        losses = np.einsum("kac,kacd,kad->k", model.tables, model.gram, model.tables)
        assert (losses < 2 * np.einsum("kac,kac->k", model.tables, model.moments)).all()


def test_each_stage_learns_its_own_kernel(key):
    # Action h reaches the paying state at stage h, and the other does not.
    agent, rng = mlr.OPO(), np.random.default_rng(0)
    state = agent.init(key, mlr.MDPSpec(2, 2, 3, 60, rewards=[[0, 0], [1, 1]]))
    for actions in rng.integers(2, size=(60, 3)):
        states = [0, *(actions == [0, 1, 0]).astype(int)]
        state, _ = agent.update(
            key, state, None, None, mlr.Episode.from_steps(states, actions, states[:3], 3)
        )
    policy = agent.select(key, state).action
    assert (policy.probs(0, 0)[0], policy.probs(1, 1)[1]) == pytest.approx((1, 1), abs=0.01)


def test_a_box_in_other_units_gives_the_same_policy(key):
    agent, policies = mlr.OPO(mlr.Kernel(features=16)), []
    episodes = [jax.device_get(played.feedback) for played in mlr.replay(agent, RIVER, rounds=5)]
    for low, high in ((0, 1), (-30, 10)):
        state = agent.init(key, mlr.MDPSpec(mlr.Box(low, high, 12), 2, 4, 5))
        for episode in episodes:
            state, _ = agent.update(
                key, state, None, None, episode.replace(states=low + (high - low) * episode.states)
            )
        mlr.check(state)
        policies.append(agent.select(key, state).action.probs(1, low + 0.37 * (high - low)))
    np.testing.assert_allclose(*policies, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [None, mlr.NTK(8, network=mlr.MLP((4,))), mlr.Neural(mlr.MLP((4,)), refit_every=1)],
    ids=mlr.to_expression,
)
def test_a_bad_continuous_episode_teaches_nothing(model, key):
    agent = mlr.OPO(model)
    *_, played = map(jax.device_get, mlr.replay(agent, RIVER, rounds=2))
    good = played.feedback
    for change, code in [
        ({"states": good.states + 1}, mlr.Code.INVALID_EPISODE),
        ({"states": good.states * np.nan}, mlr.Code.INVALID_EPISODE),
        ({"reward_function": good.reward_function + 1}, mlr.Code.REWARD_OUT_OF_RANGE),
        ({"reward_function": good.reward_function * np.nan}, mlr.Code.REWARD_OUT_OF_RANGE),
        ({"active": np.arange(4) < 2}, mlr.Code.INCONSISTENT_ENDING),
    ]:
        after, _ = agent.update(
            key, played.state, None, played.decision.action, good.replace(**change), np.int32(2)
        )
        assert after.status.code == code
        assert_same_tree(after.learned, played.state.learned)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: mlr.run(mlr.MLVTR(), RIVER), "MLVTR needs finitely many states"),
        (lambda: mlr.run(mlr.OPO(mlr.Tabular()), RIVER), "Tabular needs finitely many states"),
        (lambda: mlr.OPO(mlr.Kernel(exact=True)), "must have a fixed size"),
        (lambda: mlr.run(mlr.OPO(mlr.Kernel(features=10**6)), mlr.Navigation()), "above the limit"),
        (lambda: mlr.run(mlr.OPO(mlr.Neural()), mlr.RiverSwim(1000)), "above the limit"),
    ],
)
def test_a_model_that_does_not_suit_is_refused(attempt, message):
    with pytest.raises(mlr.InputError, match=message):
        attempt()


def test_continuous_states_need_their_rewards(key):
    agent = mlr.OPO(mlr.Linear())
    state = agent.init(key, mlr.MDPSpec(mlr.Box(0, 1, 4), 2, 2))
    with pytest.raises(mlr.InputError, match="give the rewards at the box's points"):
        agent.update(key, state, None, None, mlr.Episode.from_steps([0.1, 0.2, 0.3], [0, 1], [0, 0], 2))
