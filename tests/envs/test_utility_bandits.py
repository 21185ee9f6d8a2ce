import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import mlr_jax as mlr
from tests.helpers import final_regret, sweep

UTILITIES = np.array([0.5, -0.4, 1.2, 0.0, 2.0], np.float32)
WINES = "acid;colour;quality\n1,5;red;5\n2,5;white;6,5\n0,5;red;3\n3,5;white;8\n"


def answers(env, action, count=40_000):
    scene = mlr.Scene(None, jnp.asarray(UTILITIES))
    respond = jax.vmap(lambda key: env.respond(key, None, scene, jnp.array(action))[1:])
    feedback, metrics = respond(jax.random.split(jax.random.key(0), count))
    return np.asarray(feedback), {name: float(values[0]) for name, values in metrics.items()}


@pytest.mark.parametrize(
    ("env", "utility"),
    [
        (mlr.DuelingBandit(), lambda z: 10 * z**2),
        (mlr.DuelingBandit("cosine"), lambda z: np.cos(3 * z)),
        (mlr.DuelingBandit("cosine", scale=5, frequency=1), lambda z: 5 * np.cos(z)),
        (mlr.RankingBandit("linear"), lambda z: z),
        (mlr.BinaryBandit(scale=2), lambda z: special.expit(2 * z**2)),
        (mlr.BinaryBandit("linear", link="thurstone"), special.ndtr),
    ],
)
def test_means_are_the_papers_functions_of_uniform_features(env, utility, key):
    theta = env.init(key, env.spec(10))
    scenes = jax.vmap(lambda key: env.observe(key, theta, 0))(jax.random.split(key, 2000))
    features = np.asarray(scenes.observation.features)
    np.testing.assert_allclose(scenes.means, utility(features @ np.asarray(theta)), atol=1e-4)
    np.testing.assert_allclose(np.quantile(features, [0, 0.25, 0.5, 1]), [-1, -0.5, 0, 1], atol=0.02)


@pytest.mark.parametrize(("link", "chance"), [("logistic", special.expit), ("thurstone", special.ndtr)])
@pytest.mark.parametrize("ties", [0, 0.6])
def test_a_duel_has_the_links_mean_and_both_regrets(link, chance, ties):
    outcomes, regrets = answers(mlr.DuelingBandit(link=link, ties=ties), [0, 1])
    assert set(outcomes) <= {0, 0.5, 1}
    assert outcomes.mean() == pytest.approx(chance(0.9), abs=0.01)
    assert (outcomes == 0.5).mean() == pytest.approx(2 * ties * chance(-0.9), abs=0.01)
    assert regrets == pytest.approx({"regret": 2 - 0.05, "weak_regret": 1.5})


def test_a_ranking_is_plackett_luce_and_its_regret_is_against_the_best_slate():
    places, regrets = answers(mlr.RankingBandit(ranked=2), [2, 0, 1])
    weights = np.exp(UTILITIES[[2, 0, 1]])
    for first, second in itertools.permutations(range(3), 2):
        expected = weights[first] / weights.sum() * weights[second] / (weights.sum() - weights[first])
        assert (places == [first, second]).all(axis=1).mean() == pytest.approx(expected, abs=0.01)
    assert regrets == pytest.approx({"regret": 2.4 / 3, "weak_regret": 0.8})
    assert answers(mlr.RankingBandit(), [0, 4, 2], 1)[1] == {"regret": 0, "weak_regret": 0}
    assert answers(mlr.RankingBandit(repeats=True), [4, 4, 2], 1)[1]["regret"] == pytest.approx(0.8 / 3)


def test_binary_feedback_has_the_arms_chance_and_regret_in_chances(key):
    env = mlr.BinaryBandit("linear")
    scene = env.observe(key, jnp.ones(5), 0)
    _, clicks, metrics = jax.vmap(lambda key: env.respond(key, None, scene, 1))(jax.random.split(key, 40_000))
    np.testing.assert_allclose(clicks.mean(), scene.means[1], atol=0.01)
    np.testing.assert_allclose(metrics["regret"], scene.means.max() - scene.means[1], atol=1e-6)


def test_slates_are_learned_and_random_ones_have_no_repeats():
    own, uniform = sweep(
        [mlr.LinDBUCB(), mlr.Uniform()], mlr.RankingBandit("linear"), rounds=300, seeds=4, actions=True
    )
    assert final_regret(own).mean() < 0.3 * final_regret(uniform).mean()
    assert (np.diff(np.sort(uniform.probes["action"])) > 0).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mlr.DuelingBandit(ties=1.5), "ties must be at most 1"),
        (lambda: mlr.DuelingBandit(frequency=2), "only to reward='cosine'"),
        (lambda: mlr.RankingBandit(slate=6).spec(5), "needs as many arms"),
        (lambda: mlr.RankingBandit(ranked=4).spec(5), "at most slate"),
    ],
)
def test_a_problem_that_makes_no_sense_is_refused(build, message):
    with pytest.raises(mlr.InputError, match=message):
        build()


def test_a_table_gives_its_rows_as_arms_and_hides_the_utility(tmp_path, key):
    (tmp_path / "wines.csv").write_text(WINES)
    env = mlr.DuelingTable(tmp_path / "wines.csv", "quality", arms=50, scale=2)
    scene = env.observe(key, None, 0)
    acid = np.asarray(scene.observation.features)[:, 0] * np.std([1.5, 2.5, 0.5, 3.5]) + 2
    assert scene.observation.features.shape == (50, 4)  # acid, two colours and a constant
    assert dict(zip(acid.round(1).tolist(), scene.means.tolist(), strict=True)) == {
        1.5: 5,
        2.5: 6.5,
        0.5: 3,
        3.5: 8,
    }
    outcomes, regrets = answers(env, [0, 1])
    assert outcomes.mean() == pytest.approx(special.expit(1.8), abs=0.01)
    assert regrets["weak_regret"] == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,q\n1,good\n2,bad\n", "must hold numbers"),
        ("x,q\n1,3\n2,\n3,4\n", "missing: row 3"),
        ("x,q\n1,3\n2,3\n", "the same in every row"),
        ("x,q\na,3\nb,4\nTotal,7\n", "row of totals"),
        ("x;q\n1;1,200\n2;3,400\n", "thousands or decimals"),
    ],
)
def test_a_utility_that_is_not_a_plain_number_is_refused(text, message, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(mlr.InputError, match=message):
        mlr.DuelingTable(tmp_path / "table.csv", "q")
