import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlr_jax as mlr
from mlr_jax import kernels
from tests.helpers import unit_rows
from tests.reference.ucb_mlr import Regression


@jax.jit
def fit(ridges, inputs, targets, weights, levels):
    bank = kernels.empty_bank(inputs.shape[1], ridges)
    return jax.lax.scan(
        lambda bank, row: kernels.add_sample(bank, *row), bank, (inputs, targets, weights, levels)
    )


def test_fit_levels_is_the_same_fit_and_shows_a_refused_sample():
    rows = np.eye(2), np.array([1.0, 2.0]), np.ones(2), np.array([1, 0])
    empty = kernels.empty_bank(2, jnp.array([1.0, 3.0]))
    np.testing.assert_allclose(kernels.fit_levels(empty, *rows).theta, [[0, 1], [0.25, 0]])
    assert np.isnan(kernels.fit_levels(empty, 1e9 * rows[0], *rows[1:]).theta).all()


def fit_one_level(inputs, targets):
    count = len(inputs)
    bank, taken = fit(jnp.ones(1), inputs, targets, np.ones(count), np.zeros(count, int))
    assert taken.all()
    return bank


@given(seed=st.integers(0, 10_000))
def test_each_level_solves_its_own_weighted_problem(seed):
    rng = np.random.default_rng(seed)
    ridges = 10 ** rng.uniform(-3, 1, size=3)
    rows = (
        rng.normal(size=(30, 4)),
        rng.normal(size=30),
        rng.choice([0, 0.1, 1, 3], 30),
        rng.integers(3, size=30),
    )
    expected = [Regression(ridge) for ridge in ridges]
    for *sample, level in zip(*rows, strict=True):
        expected[level].samples.append(sample)
    query = rng.normal(size=4)
    with jax.enable_x64(True):
        estimate = kernels.predict(fit(ridges, *rows)[0], query)
    np.testing.assert_allclose(np.transpose(estimate), [level.at(query) for level in expected], rtol=1e-8)


@pytest.mark.parametrize(
    "distort",
    [lambda x: 1e4 * x, lambda x: x * np.logspace(-4, 4, 8), lambda x: x + 1000],
    ids=["scale 1e4", "mixed scales", "offset 1000"],
)
@pytest.mark.parametrize("count", [20, 2000])
def test_float32_widths_are_within_one_percent_of_float64(distort, count):
    rng = np.random.default_rng(0)
    inputs, queries = (distort(rng.normal(size=(rows, 8))).astype(np.float32) for rows in (count, 50))
    widths = kernels.predict(fit_one_level(inputs, np.zeros(count)), queries).width[:, 0]
    root = np.linalg.qr(np.vstack([np.eye(8), inputs.astype(float)]), mode="r")
    assert widths.dtype == np.float32
    np.testing.assert_allclose(widths, np.linalg.norm(np.linalg.solve(root.T, queries.T), axis=0), rtol=0.01)


@pytest.mark.parametrize("count", [10_000, 10**6, 10**7])
@pytest.mark.optimised
def test_float32_stays_accurate_when_one_row_repeats_for_the_whole_horizon(key, count):
    rng = np.random.default_rng(0)
    point, targets = mlr.Point(unit_rows(rng, 8), 0), rng.choice([0.25, 0.75], size=count)
    model = mlr.Linear(intercept=False)
    bank = model.init(key, mlr.BanditSpec(arms=1, dim=8, rounds=count), jnp.ones(1))

    def add(bank, row):
        return model.update(bank, point, row[0], jnp.ones(()), 0, row[1])[0], None

    bank, _ = jax.lax.scan(add, bank, (targets, np.arange(count)))
    mean, width = model.predict_at(bank, point)
    assert width[0] == pytest.approx((1 + count) ** -0.5, rel=0.01)
    assert mean[0] == pytest.approx(targets.mean(), abs=0.1 * 0.25 * count**-0.5)
