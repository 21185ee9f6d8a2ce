import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mlr_jax as mlr
from tests.helpers import final_regret, sweep
from tests.reference.episodic import policy_values

P = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [0.7, 0.3]]])
GOALS = np.array([[[0.1, 0.4], [0, 0.1]], [[0, 0], [0.9, 0.2]]])


@pytest.mark.parametrize(
    "adversary", [mlr.Switching(2), mlr.Drifting(5), mlr.Reacting()], ids=mlr.to_expression
)
def test_regret_is_against_the_best_of_all_fixed_policies_at_every_episode(adversary):
    env = mlr.AdversarialMDP(mlr.FiniteMDP(P, GOALS[0], 3, start=[0.8, 0.2]), adversary, GOALS)
    probes = {"rewards": lambda played: played.feedback.reward_function}
    (trial,) = sweep(mlr.GreedyPlanner(), env, rounds=12, seeds=1, probes=probes, actions=True)
    rewards, played = trial.probes["rewards"][0], trial.probes["action"].table[0]
    assert len(np.unique(rewards, axis=0)) > 1

    def totals(tables):
        return np.cumsum([policy_values(P, *pair) @ [0.8, 0.2] for pair in zip(rewards, tables, strict=True)])

    fixed = (np.eye(2)[np.reshape(choice, (3, 2))] for choice in itertools.product(range(2), repeat=6))
    best = np.max([totals([table] * 12) for table in fixed], axis=0)
    np.testing.assert_allclose(trial.metrics["regret"][0], best - totals(played), atol=1e-5)


class Constant(mlr.Adversary):
    scale: float = mlr.real(1.0)
    count: int = mlr.size(2)

    def scales(self, memory, episode, goals):
        return [self.scale] * self.count


def test_a_scale_above_1_fails_its_seed():
    with pytest.warns(mlr.FailedSeedsWarning):
        assert sweep(mlr.Uniform(), mlr.AdversarialMDP(adversary=Constant(2)), rounds=2, seeds=1)[
            0
        ].failed.all()


def test_an_mdp_with_one_size_of_reward_has_one_goal():
    env = mlr.AdversarialMDP(mlr.WideTree(), mlr.Reacting())
    assert final_regret(sweep(mlr.Uniform(), env, rounds=10, seeds=1)[0]) == pytest.approx(5)


def test_the_adversaries_schedules():
    switching, drifting = (
        np.array([adversary.scales(None, np.int32(k), 2) for k in range(5)])
        for adversary in (mlr.Switching(2), mlr.Drifting(4))
    )
    assert switching.T.tolist() == [[1] * 5, [0, 0, 1, 1, 0]]
    np.testing.assert_allclose(drifting.T, [[1, 0.5, 0, 0.5, 1], [0, 0.5, 1, 0.5, 0]], atol=1e-6)


def test_uniform_plays_regret_on_the_river():
    envs = [mlr.ContinuousRiver(), mlr.ContinuousRiver(switch_every=50), mlr.ContinuousRiver(nodes=128)]
    fixed, switching, finer = (
        final_regret(t)[0] for t in sweep(mlr.Uniform(), envs, rounds=2000, seeds=1, stride=2000)
    )
    assert (fixed, switching) == pytest.approx((4470, 2034), rel=1e-3)
    assert finer == pytest.approx(fixed, rel=2e-3)


@pytest.mark.parametrize(
    "env",
    [mlr.ContinuousRiver(), mlr.ContinuousLock(), mlr.Navigation(), mlr.Navigation(3, 4)],
    ids=mlr.to_expression,
)
def test_the_quadrature_gives_the_mean_return_of_real_trajectories(env, key):
    spec, rng = env.spec(1), np.random.default_rng(0)
    logits = 2 * np.sin(
        3 * spec.box.points @ rng.normal(size=(spec.horizon, spec.grid.dim, spec.actions)) + 1
    )
    policy = mlr.Policy(jax.nn.softmax(logits + np.arange(spec.actions)), box=spec.box)

    @jax.jit
    def play(keys):
        state = env.init(key, spec)
        scene = env.observe(key, state, 0)
        return env.totals(env.respond(key, state, scene, policy)[0]), jax.vmap(
            lambda key: env.respond(key, state, scene, policy)[1].rewards.sum()
        )(keys)

    totals, returns = jax.tree.map(np.float64, play(jax.random.split(key, 20_000)))
    assert totals["value"] == pytest.approx(
        returns.mean(), abs=4 * stats.sem(returns) + 0.02 * returns.mean()
    )


def test_the_next_state_is_a_truncated_gaussian(key):
    env = mlr.ContinuousRiver(horizon=1)
    world, left = env.world(key, env.spec(1)), mlr.Policy(np.tile([1.0, 0], (1, 64, 1)), box=env.spec(1).box)
    reached = jax.vmap(lambda key: env.roll_out(key, world, left)[0][1, 0])(jax.random.split(key, 5000))
    assert stats.kstest(np.asarray(reached), stats.truncnorm(0, 1 / 0.08, scale=0.08).cdf).pvalue > 0.01


@given(st.lists(st.floats(0, 1), min_size=1, max_size=3))
def test_interpolation_and_quadrature_are_exact_for_multilinear_functions(position):
    box, position = mlr.Box([-2] * len(position), 3, nodes=4), np.array(position)
    values = (1 + box.points).prod(axis=1)
    assert box.grid.shares(position, np) @ values == pytest.approx((5 * position - 1).prod())
    assert box.grid.weights @ values == pytest.approx(1.5 ** len(position))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: mlr.Box(1, 0), "low < high"),
        (lambda: mlr.Box([0] * 4, 1), "one to three dimensions"),
        (lambda: mlr.Box([0, 0], [1, 1, 1]), "the same length"),
        (lambda: mlr.Policy(np.ones((1, 2, 1)), box=mlr.Box(0, 1, 2)).probs(0, 1.1), "must be in the box"),
        (lambda: mlr.ContinuousRiver(spread=0.001).spec(1), "the quadrature misses the noise"),
        (lambda: mlr.Navigation(3, nodes=100).spec(1), "above the limit"),
        (lambda: mlr.ContinuousRiver(switch_every=5, adversary=mlr.Drifting()), "not both"),
        (lambda: mlr.AdversarialMDP(mlr.RiverSwim(2), goals=0 * GOALS), "must pay somewhere"),
        (
            lambda: mlr.run(mlr.Uniform(), mlr.AdversarialMDP(adversary=Constant(count=1))),
            "scales must have shape",
        ),
        (lambda: mlr.AdversarialMDP(goals=GOALS), "goals must have shape"),
        (lambda: mlr.AdversarialMDP(mlr.RiverSwim(2), goals=-GOALS), "must not be negative"),
    ],
)
def test_bad_input_is_refused_with_the_cause(attempt, message):
    with pytest.raises(mlr.InputError, match=message):
        attempt()
