"""Batched and delayed feedback, and warm starts, against plain loops."""

import jax
import numpy as np
import pytest

import mlr_jax as mlr
from tests.helpers import final_regret, sweep, unit_rows
from tests.sweep.toy_envs import Constant, OneStepMDP

ENV = mlr.LinearBandit(dim=3, arms=4)
PROBES = {
    "features": lambda played: played.scene.observation.features,
    "reward": lambda played: played.feedback,
    "scores": lambda played: played.decision.scores,
}


def linucb_scores(features, rows, rewards):
    inverse = np.linalg.inv(np.eye(3) + rows.T @ rows)
    return features @ inverse @ rows.T @ rewards + np.sqrt(np.sum(features @ inverse * features, axis=1))


def random_log(rounds):
    rng = np.random.default_rng(0)
    return mlr.Log(
        mlr.Arms(unit_rows(rng, rounds, 4, 3)), rng.integers(4, size=rounds), rng.uniform(size=rounds)
    )


@pytest.mark.parametrize(
    ("batch", "delay", "logged"), [(4, 0, 0), (1, 3, 0), (3, 5, 7), (50, 50, 0), (1, 0, 7)]
)
def test_each_choice_uses_exactly_the_feedback_that_has_arrived(batch, delay, logged):
    log = random_log(logged)
    options = {"batch": batch, "delay": delay, "warm_start": log if logged else 0}
    (trial,) = sweep(mlr.LinUCB(), ENV, rounds=30, seeds=2, workers=1, probes=PROBES, actions=True, **options)
    features, reward, scores, action = (trial.probes[name][1] for name in (*PROBES, "action"))
    rows = np.concatenate([log.observations.features, features])[
        np.arange(logged + 30), [*log.actions, *action]
    ]
    rewards = np.concatenate([log.feedback, reward])
    for step in range(30):
        known = logged + max(0, step // batch * batch - delay)
        np.testing.assert_allclose(
            scores[step], linucb_scores(features[step], rows[:known], rewards[:known]), atol=1e-5
        )
    replayed = mlr.replay(mlr.LinUCB(), ENV, rounds=30, seed_id=1, **options)
    assert [played.decision.action for played in replayed] == action.tolist()


def test_a_warm_start_of_uniform_play_teaches_costs_nothing_and_leaves_the_draws_alone():
    options = {"rounds": 50, "seeds": 16, "probes": PROBES, "states": True}
    (cold,), (warm,) = (sweep(mlr.LinUCB(bonus=0), ENV, warm_start=logged, **options) for logged in (0, 500))
    np.testing.assert_allclose(warm.probes["features"], cold.probes["features"], atol=1e-6)
    assert (warm.states.status.updates == 550).all()
    assert final_regret(warm).mean() < 0.1 * final_regret(cold).mean()


def test_a_warm_start_takes_other_rows_of_a_table_than_the_run():
    env = mlr.TableBandit(np.eye(10), np.arange(10) % 2)
    options = {
        "seeds": 4,
        "warm_start": 6,
        "probes": {"row": lambda played: played.scene.observation.x[:10].argmax()},
    }
    rows = sweep(mlr.Uniform(), env, rounds=4, **options)[0].probes["row"]
    assert all(len(set(own)) == 4 for own in rows.tolist())
    with pytest.raises(mlr.InputError, match=r"10 rows, fewer than 11 rounds.*warm start's 6"):
        sweep(mlr.Uniform(), env, rounds=5, **options)


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        (mlr.LinDBUCB(), mlr.DuelingBandit(dim=2)),
        (mlr.UCRLVTR(), mlr.RiverSwim(3, 4)),
        (mlr.WeightedOFUL(), ENV),
    ],
    ids=["duel", "episode", "told variances"],
)
def test_every_kind_of_feedback_can_wait(agent, env):
    (trial,) = sweep(agent, env, rounds=20, seeds=2, batch=3, delay=2, warm_start=5, states=True)
    assert not trial.failed.any()
    assert trial.states.status.updates.tolist() == [5 + 18 - 2] * 2


def test_a_failure_is_dated_by_its_own_round():
    with pytest.warns(mlr.FailedSeedsWarning, match="round 3"):
        # The environment's round 5 follows 2 logged rounds and 3 played ones.
        sweep(mlr.LinUCB(), Constant(broken_share=1), rounds=10, seeds=1, delay=2, warm_start=2)


def test_a_log_can_come_from_a_recorded_sweep():
    env, probes = mlr.RiverSwim(3, 6), {"episode": lambda played: played.feedback}
    (source,) = sweep(mlr.Uniform(), env, rounds=300, seeds=1, actions=True, probes=probes)
    log = jax.tree.map(lambda leaf: leaf[0], mlr.Log(None, source.probes["action"], source.probes["episode"]))
    cold, warm = (sweep(mlr.PSRL(), env, rounds=10, seeds=8, warm_start=each)[0] for each in (0, log))
    assert final_regret(warm).mean() < 0.2 * final_regret(cold).mean()


LOG = random_log(3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": 0}, "batch must be from 1"),
        ({"delay": -1}, "delay must be from 0"),
        ({"delay": 1, "diagnostics": True}, "diagnostics"),
        ({"warm_start": [1, 2]}, "number of rounds or an mlr.Log"),
        ({"warm_start": LOG.replace(actions=[0, 1])}, r"one number of rounds, got \[2, 3\]"),
        ({"warm_start": LOG.replace(feedback=[0, np.nan, 1])}, "round 1 of the log is refused.*NaN"),
        ({"warm_start": LOG.replace(observations=[mlr.Arms(np.eye(3))] * 3)}, "arrays of numbers"),
        ({"warm_start": LOG.replace(observations=mlr.Arms(np.ones((3, 4, 2))))}, "of the log, features must"),
        ({"warm_start": 2, "envs": OneStepMDP()}, "in hindsight"),
        ({"delay": 10**8, "rounds": 10**9, "memory_gib": 1}, "smaller grid, problem or delay"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(mlr.InputError, match=message):
        sweep(**{"agents": mlr.Uniform(), "envs": ENV, "rounds": 5, "seeds": 1} | options)
