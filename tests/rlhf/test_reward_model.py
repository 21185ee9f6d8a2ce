import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special

import mlr_jax as mlr
from tests.reference import ndb as reference

PLAIN = mlr.Linear(intercept=False, rescale=False)


def comparisons(count, dim, strength=1.0, seed=0):
    """Pairs, their outcomes, and the true theta, which is a draw from the prior of ridge 1 / strength^2."""
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(2, count, dim)) / np.sqrt(dim)
    theta = strength * rng.normal(size=dim)
    return first, second, 1.0 * ((first - second) @ theta > rng.logistic(size=count)), theta


FIRST, SECOND, OUTCOMES, _ = comparisons(120, 4, strength=2)
POOL = np.random.default_rng(1).normal(size=(9, 4))
THETA = reference.fit(FIRST - SECOND, OUTCOMES, 0.5)
CURVATURE = reference.design(FIRST - SECOND, 0.5, reference.slope((FIRST - SECOND) @ THETA))


@pytest.fixture
def rewards():
    return mlr.RewardModel(PLAIN, ridge=0.5).fit(FIRST, SECOND, OUTCOMES)


def test_estimates_and_intervals_are_those_of_the_laplace_posterior(rewards):
    rows = POOL[:4] - POOL[4:8]
    margins = 1.644854 * reference.norms(rows, CURVATURE)
    estimate, low, high, _ = rewards.difference(POOL[:4], POOL[4:8], level=0.9)
    np.testing.assert_allclose([estimate, low, high], rows @ THETA + np.outer([0, -1, 1], margins), atol=5e-3)
    np.testing.assert_allclose(np.diff(rewards.reward(POOL)), np.diff(POOL @ THETA), atol=1e-3)
    chances = special.expit((FIRST - SECOND) @ THETA)
    np.testing.assert_allclose(rewards.win_probability(FIRST, SECOND), chances, atol=1e-3)
    expected = -np.log(np.where(OUTCOMES == 1, chances, 1 - chances)).mean()
    assert rewards.log_loss(FIRST, SECOND, OUTCOMES) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("bonus", [None, 8.0])
def test_a_batch_is_chosen_as_if_each_answer_were_in(rewards, bonus):
    groups, means, matrix = ["a", "b", "a", "a", "b", "b", "b", "a", "c"], POOL @ THETA, CURVATURE.copy()
    left = [pair for pair in itertools.combinations(range(9), 2) if groups[pair[0]] == groups[pair[1]]]
    if bonus is not None:
        best = {max((row for row in range(9) if groups[row] == name), key=means.__getitem__) for name in "ab"}
        left = [pair for pair in left if best & set(pair)]
    served = []
    for chosen in rewards.choose_pairs(POOL, 5, groups=groups, bonus=bonus):
        rows = np.array([POOL[one] - POOL[other] for one, other in left])
        gaps, widths = rows @ THETA, reference.norms(rows, matrix)
        turns = np.array([served.count(groups[one]) for one, _ in left])
        scores = (
            reference.slope(gaps) * widths**2 if bonus is None else bonus * widths - abs(gaps) - 1e6 * turns
        )
        at = scores.argmax()
        served.append(groups[chosen[0]])
        assert set(chosen) == set(left.pop(at))
        matrix += reference.slope(gaps[at]) * np.outer(rows[at], rows[at])


def test_only_candidates_are_chosen_and_each_once(rewards):
    chosen = rewards.choose_pairs(POOL, 2, candidates=[[0, 1], [1, 0], [5, 2]])
    assert sorted(chosen.tolist()) == [[0, 1], [5, 2]]


def test_intervals_cover_the_truth_at_768_dimensions():
    first, second, outcomes, theta = comparisons(2500, 768)
    rewards = mlr.RewardModel(ridge=1.0).fit(first[:2000], second[:2000], outcomes[:2000])
    _, low, high, _ = rewards.difference(first[2000:], second[2000:])
    truth = (first - second)[2000:] @ theta
    assert 0.92 < ((low < truth) & (truth < high)).mean() < 0.98
    assert rewards.log_loss(first[2000:], second[2000:], outcomes[2000:]) < np.log(2) - 0.02
    assert len({tuple(pair) for pair in rewards.choose_pairs(first[:200], 30).tolist()}) == 30


def test_validation_finds_the_ridge_that_suits_the_data():
    ridges = [mlr.RewardModel().fit(*comparisons(1000, 30, strength)[:3]).ridge for strength in (0.05, 1, 4)]
    assert ridges[0] >= 16
    assert 1 / 4 <= ridges[1] <= 4
    assert ridges[2] <= 1 / 4


def test_an_offset_changes_nothing_and_a_huge_idle_column_little():
    first, second, outcomes, _ = comparisons(1000, 30, strength=2)
    plain, shifted, stretched = (
        mlr.RewardModel()
        .fit(change(first), change(second), outcomes)
        .difference(change(first), change(second))
        for change in (lambda x: x, lambda x: x + 50, lambda x: x * np.append(100, np.ones(29)))
    )
    np.testing.assert_allclose(shifted, plain, atol=2e-3)
    assert np.corrcoef(stretched.estimate, plain.estimate)[0, 1] > 0.99


def test_foregone_conclusions_are_not_asked_about_under_the_thurstone_link():
    rewards = mlr.RewardModel(PLAIN, ridge=0.5, link="thurstone").fit(FIRST, SECOND, OUTCOMES)
    pool = 3 * np.random.default_rng(2).normal(size=(30, 4))
    chances = rewards.win_probability(*pool[rewards.choose_pairs(pool, 10).T])
    assert abs(chances - 0.5).max() < 0.49


def test_a_log_of_chosen_and_rejected_vectors_in_a_frame_is_read(rewards):
    won = OUTCOMES[:, None] == 1
    log = pd.DataFrame(
        {"chosen": list(np.where(won, FIRST, SECOND)), "rejected": list(np.where(won, SECOND, FIRST))}
    )
    refitted = mlr.RewardModel(PLAIN, ridge=0.5).fit(log["chosen"], log["rejected"], 1)
    np.testing.assert_allclose(refitted.reward(POOL), rewards.reward(POOL), atol=1e-4)


def test_holding_out_whole_groups_stops_a_fit_that_only_memorises():
    first, second, outcomes, _ = comparisons(40, 60, strength=0)
    repeated, groups = (
        (np.repeat(column, 10, axis=0) for column in (first, second, outcomes)),
        np.arange(400) // 10,
    )
    repeated = list(repeated)
    assert mlr.RewardModel().fit(*repeated).ridge < 1 < mlr.RewardModel().fit(*repeated, groups=groups).ridge


def test_a_network_learns_a_reward_that_is_not_linear():
    first, second, *_ = comparisons(1500, 3)
    outcomes = 1.0 * (
        6 * (first[:, 0] ** 2 - second[:, 0] ** 2) > np.random.default_rng(1).logistic(size=1500)
    )
    rewards = mlr.RewardModel(mlr.Neural(), steps=400).fit(first[:1000], second[:1000], outcomes[:1000])
    assert rewards.log_loss(first[1000:], second[1000:], outcomes[1000:]) < 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: mlr.RewardModel().fit(FIRST, SECOND, 2 * OUTCOMES - 1), r"is -1, outside \[0, 1\]"),
        (lambda _: mlr.RewardModel().fit(FIRST, SECOND, np.full(120, np.nan)), "outcome 0 is nan"),
        (lambda _: mlr.RewardModel().fit(FIRST, SECOND[1:], OUTCOMES), "the same shape"),
        (lambda _: mlr.RewardModel().fit(FIRST, SECOND, OUTCOMES, groups=[1] * 120), "at least 2 groups"),
        (lambda _: mlr.RewardModel().fit(*np.ones((2, 1, 30_000)), [1]), "above the limit"),
        (lambda rewards: rewards.difference(pd.DataFrame(POOL), pd.DataFrame(POOL).iloc[:, ::-1]), "orders"),
        (lambda rewards: rewards.reward(POOL[:, :3]), r"shape \(n, 4\)"),
        (lambda rewards: rewards.reward(POOL * np.inf), "row 0 of embeddings"),
        (lambda rewards: rewards.difference(POOL, POOL, level=95), "between 0 and 1"),
        (lambda rewards: rewards.choose_pairs(POOL, 37), "only 36 pairs"),
        (lambda rewards: rewards.choose_pairs(POOL, 1, candidates=[[0, 9]]), "from 0 to 8"),
        (lambda rewards: rewards.choose_pairs(np.ones((5000, 4)), 1), "above the limit"),
    ],
)
def test_bad_input_is_named(call, message, rewards):
    with pytest.raises(mlr.InputError, match=message):
        call(rewards)
