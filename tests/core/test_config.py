import jax
import numpy as np
import pytest

import mlr_jax as mlr


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mlr.LinUCB(bonus=-1), "LinUCB: bonus must be at least 0, got -1"),
        (lambda: mlr.LinUCB(bonus=float("nan")), "bonus must be finite"),
        (lambda: mlr.LinUCB(ridge=1e-60), "within float32's range"),
        (lambda: mlr.LinUCB(bonus="1"), "must be a number"),
        (lambda: mlr.LinUCB(bonus=[1, 2]), "use mlr.grid"),
        (lambda: mlr.UCBMLR(model="linear"), "model must be a Model"),
        (lambda: mlr.UCBMLR(levels=2.5), "levels must be a whole number"),
        (lambda: mlr.Neural(optimizer="adamw"), "must be an optax optimiser"),
        (lambda: mlr.Neural(features=0), "features must be from 1"),
        (lambda: mlr.parse("MLP(widths=[16, 16])"), "round brackets"),
        (lambda: mlr.LinearBandit(dim=1), "dim must be from 2"),
        (lambda: mlr.LinearBandit(fixed_arms="False"), "must be one of False, True"),
        (lambda: mlr.LinearBandit(noise_kind="cauchy"), "'two-point', 'gaussian', 'spikes'"),
        (lambda: mlr.BanditSpec(2, 2, reward_range=(1, 0)), "low < high"),
        (lambda: mlr.BanditSpec(2, 2, reward_range=(0, 2), feedback="duel"), r"needs reward_range=\(0, 1\)"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(mlr.InputError, match=message):
        build()


def test_every_spelling_of_a_number_gives_the_same_leaf():
    for value in (2, np.float32(2), np.int64(2), jax.numpy.asarray(2.0)):
        assert repr(mlr.LinUCB(bonus=value).bonus) == "2.0"


def test_an_agent_can_be_built_from_tracers_and_mapped(key):
    def first_score(bonus):
        agent = mlr.LinUCB(bonus=bonus, ridge=4)
        return agent.select(key, agent.init(key, mlr.BanditSpec(2, 2)), mlr.Arms(np.eye(2))).scores[0]

    np.testing.assert_allclose(jax.vmap(first_score)(np.array([1.0, 3.0])), [0.5, 1.5])


def test_tree_operations_do_not_trip_the_constructors_checks():
    assert jax.tree.map(lambda leaf: 0, mlr.LinUCB()).ridge == 0
