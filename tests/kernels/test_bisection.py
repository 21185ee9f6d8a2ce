from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.oracle_error import heuristic_ratios
from examples.oracle_classes import LOGISTIC, NETWORK, RADIUS, evaluate_ball, fit_ball
from mlr_jax.kernels import width_by_bisection
from tests.helpers import unit_rows

bracket = jax.jit(partial(width_by_bisection, fit_ball, evaluate_ball, span=2 * RADIUS, centre=0.5))


@given(
    seed=st.integers(0, 10_000),
    used=st.sampled_from([0, 1, 3, 20]),
    ridge=st.sampled_from([1e-3, 0.1, 10.0]),
    factor=st.sampled_from([2.0, 1.01]),
)
def test_the_bracket_holds_the_closed_form_of_a_ball(seed, used, ridge, factor):
    rng = np.random.default_rng(seed)
    inputs, x = unit_rows(rng, 20, 3), unit_rows(rng, 3) * rng.uniform(0.05, 1)
    weights = rng.uniform(size=20) * (np.arange(20) < used)
    gram = inputs.T @ (weights[:, None] ** 2 * inputs) + ridge / (4 * RADIUS**2) * np.eye(3)
    exact = x @ np.linalg.solve(gram, x)
    with jax.enable_x64(True):
        estimate, upper, _ = map(float, bracket(inputs, weights, x, ridge, factor=factor))
    assert estimate * (1 - 1e-6) <= exact <= upper
    assert upper == pytest.approx(factor * estimate)


def test_calls_grow_as_the_logarithm_of_the_precision(x64):
    rng = np.random.default_rng(0)
    problem = unit_rows(rng, 20, 3), np.ones(20), unit_rows(rng, 3), 0.1
    calls = [int(bracket(*problem, factor=1 + 2.0**-bits).calls) for bits in (4, 8, 12, 16)]
    assert np.diff(calls).tolist() == [4, 4, 4]


@pytest.mark.parametrize(("model", "size"), [(LOGISTIC, 1), (NETWORK, 2)], ids=["logistic", "network"])
def test_the_heuristic_is_near_brute_force_and_its_estimate_never_above(model, size):
    ratios = heuristic_ratios(model, dim=1, parameters=size, cases=5)
    assert ratios.max() <= model.factor * 1.1
    assert np.median(ratios) > 0.3
