import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlr_jax as mlr
from tests.helpers import sweep
from tests.reference import episodic as reference

P = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [0.2, 0.8]]])
R = np.array([[0, 0.1], [1, 0.5]])


@pytest.mark.parametrize(("states", "value"), [(3, 5.724564), (4, 5.660391), (5, 5.601349)])
def test_river_swims_optimal_values(states, value):
    assert mlr.RiverSwim(states).optimal_value() == pytest.approx(value, abs=5e-7)


def test_only_the_first_action_matters_in_the_wide_tree():
    transitions, rewards, *_ = mlr.WideTree(leaves=3).tables()
    np.testing.assert_allclose(reference.optimal_q(transitions, rewards, 2)[0, 0], [0, 1])
    groups = transitions[1:3].reshape(4, 15) > 0
    assert groups.sum(axis=1).tolist() == [3] * 4
    assert groups.sum(axis=0).tolist() == [0] * 3 + [1] * 12


@pytest.mark.parametrize("shared", [True, False])
def test_the_hard_mixture_has_its_closed_form_value(shared):
    env, best = mlr.HardMixtureMDP(dim=3, horizon=6, gap=0.02, shared=shared), 1 / 6 + 2 * 0.02
    assert env.optimal_value() == pytest.approx(
        sum((1 - best) ** (h - 1) * best * (6 - h) for h in range(1, 7))
    )
    jumps = env.tables(jax.random.key(1)).transitions[:6, :, -1]
    np.testing.assert_allclose(np.sort(jumps), np.tile(1 / 6 + np.array([-0.04, 0, 0, 0.04]), (6, 1)))
    assert (len(set(jumps.argmax(axis=1))) == 1) == shared


@pytest.mark.parametrize(
    "env",
    [mlr.HardMixtureMDP(), mlr.HardMixtureMDP(shared=False), mlr.RandomMixtureMDP()],
    ids=mlr.to_expression,
)
def test_a_mixtures_features_and_norm_describe_its_kernel(env):
    spec, transitions = env.spec(1), env.tables().transitions
    features = np.einsum("sakt,sakd->satd", np.eye(spec.states)[spec.successors], spec.features)
    theta = np.linalg.lstsq(features.reshape(transitions.size, -1), transitions.ravel())[0]
    np.testing.assert_allclose(features @ theta, transitions, atol=1e-9)
    np.testing.assert_allclose(transitions.sum(axis=2), 1)
    assert np.linalg.norm(theta) <= spec.weight_bound + 1e-6


def test_the_total_variance_grows_from_0_with_the_randomness():
    envs = mlr.grid(mlr.RandomMixtureMDP(), randomness=[0, 0.1, 1])
    none, some, most = (
        t.metrics["total_variance"][:, -1] for t in sweep(mlr.Uniform(), envs, rounds=50, seeds=8)
    )
    assert not none.any()
    assert 0 < some.mean() < most.mean() / 2


def random_mdp(seed, states, successors):
    rng = np.random.default_rng(seed)
    slots = rng.integers(states, size=(states, 3, successors)) if successors else None
    chances = rng.dirichlet(np.ones(successors or states), (states, 3))
    chances *= chances >= np.median(chances, axis=2, keepdims=True)
    chances /= chances.sum(axis=2, keepdims=True)
    env = mlr.FiniteMDP(
        chances, rng.uniform(size=(4, states, 3)), 4, rng.dirichlet(np.ones(states)), successors=slots
    )
    dense = np.einsum("sak,sakt->sat", chances, np.eye(states)[slots]) if successors else chances
    return env, dense, rng.dirichlet(np.ones(3), (4, states))


@jax.jit
def play(env, spec, table, keys):
    state = env.init(keys[0], spec)
    return jax.vmap(lambda key: env.respond(key, state, None, mlr.Policy(table))[1:])(keys)


@pytest.mark.parametrize(("states", "successors"), [(3, 0), (20, 0), (20, 4)])
def test_regret_variance_and_draws_match_the_tables(states, successors):
    keys = jax.random.split(jax.random.key(0), 4000)

    @given(st.integers(0, 5))
    def check(seed):
        env, transitions, table = random_mdp(seed, states, successors)
        episode, metrics = jax.device_get(play(env, env.spec(1), table, keys))
        optimal = np.append(
            reference.optimal_q(transitions, env.rewards, 4).max(axis=2), np.zeros((1, states)), 0
        )
        own, first = reference.policy_values(transitions, env.rewards, table), episode.states[:, 0]
        np.testing.assert_allclose(metrics["regret"], (optimal[0] - own)[first], atol=1e-5)

        steps = np.arange(4), episode.states[:, :-1], episode.actions
        variances = np.array([transitions @ later**2 - (transitions @ later) ** 2 for later in optimal[1:]])
        np.testing.assert_allclose(metrics["total_variance"], variances[steps].sum(axis=1), atol=1e-5)
        np.testing.assert_allclose(episode.rewards, env.rewards[steps], rtol=1e-6)
        assert transitions[*steps[1:], episode.states[:, 1:]].all()
        reach = env.start
        for stage in range(5):
            np.testing.assert_allclose(
                np.eye(states)[episode.states[:, stage]].mean(axis=0), reach, atol=0.03
            )
            reach = np.einsum("s,sa,sat->t", reach, table[stage % 4], transitions)

    check()


def test_the_optimal_value_is_the_best_of_all_policies():
    tables = (np.eye(2)[np.reshape(choice, (3, 2))] for choice in itertools.product(range(2), repeat=6))
    best = max(reference.policy_values(P, R, table)[1] for table in tables)
    assert mlr.FiniteMDP(P, R, 3, start=1).optimal_value() == pytest.approx(best)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": P * [[[1]], [[0.9]]]}, r"must sum to 1 .* row \[1, 0\] sums to 0.9"),
        (
            {"transitions": P + np.array([-0.1, 0.1])},
            r"no negative probability, but entry \[1, 0, 0\] is -0.1",
        ),
        ({"transitions": P * np.nan}, "transitions must be finite"),
        ({"transitions": np.ones((2, 2, 1))}, r"transitions must have shape .* \(2, 2, 2\)"),
        ({"transitions": np.full((1, 2, 2), 0.5)}, "use swapaxes"),
        ({"transitions": P[None]}, "transitions must have shape"),
        ({"transitions": [[[1], [0.5, 0.5]]]}, "rows differ in length"),
        ({"transitions": "P.npy"}, "must be a dense array of real numbers"),
        ({"rewards": -R}, r"between 0 and max_reward=1, but entry \[0, 1\] is -0.1"),
        ({"max_reward": 0.5}, r"between 0 and max_reward=0.5, but entry \[1, 0\] is 1"),
        ({"max_return": 2}, "an episode can collect 3"),
        ({"rewards": R[:1]}, "rewards must have shape"),
        ({"rewards": np.stack([R] * 4), "known_rewards": False}, "one reward for all stages"),
        ({"start": 2}, "start must be from 0 to 1"),
        ({"start": 0.5}, "start must be a whole number"),
        ({"start": [0.5, 0.4]}, "start must sum to 1"),
        ({"features": np.ones((2, 2, 2, 1))}, "no theta gives transitions"),
        ({"features": np.zeros((2, 2, 2, 1))}, "sum to 0 over the next states"),
        ({"successors": np.full((2, 2, 2), 2)}, "successors must be from 0 to 1"),
        ({"horizon": 10**9}, "above the limit"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(change, message):
    with pytest.raises(mlr.InputError, match=message):
        mlr.FiniteMDP(**{"transitions": P, "rewards": R, "horizon": 4} | change)


def test_a_gap_that_makes_a_probability_negative_is_refused():
    with pytest.raises(mlr.InputError, match="gap must be at most"):
        mlr.HardMixtureMDP(gap=0.04)


def test_a_drawn_instance_with_bad_tables_gives_no_regret():
    class Leaky(mlr.EpisodicEnvironment):
        start: int = mlr.size(1)

        def spec(self, rounds):
            return mlr.MDPSpec(2, 2, 3, rounds, rewards=R)

        def draw(self, key, spec):
            return mlr.Tables(P / 2, R, self.start if self.start == 1 else np.ones(self.start))

    with pytest.warns(mlr.FailedSeedsWarning):
        assert sweep(mlr.Uniform(), Leaky(), rounds=2, seeds=1)[0].failed.all()
    with pytest.raises(mlr.InputError, match="must sum to 1"):
        Leaky().optimal_value()
    with pytest.raises(mlr.InputError, match=r"start must have shape \(2,\)"):
        sweep(mlr.Uniform(), Leaky(3))
