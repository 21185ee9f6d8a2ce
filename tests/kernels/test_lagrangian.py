import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from mlr_jax.kernels.lagrangian import largest_rise

rise = jax.jit(largest_rise, static_argnames="ratios")


def draw(seed, unseen=0):
    """A slope, the curvatures with some directions that no sample has seen, and a fit of length 1."""
    rng = np.random.default_rng(seed)
    slope, centre = rng.normal(size=(2, 5))
    return (
        slope,
        np.r_[np.zeros(unseen), 10 ** rng.uniform(-1, 2, 5 - unseen)],
        centre / np.linalg.norm(centre),
    )


@given(st.integers(0, 1000), st.floats(0.01, 1))
def test_inside_a_large_ball_it_is_the_ellipsoids_closed_form(seed, threshold):
    slope, curvatures, centre = draw(seed)
    closed_form = np.sqrt(threshold * (slope**2 / curvatures).sum())
    assert rise(slope[None], curvatures, centre, threshold, 10.0)[0] == pytest.approx(closed_form, rel=2e-4)


@pytest.mark.parametrize("unseen", [0, 2])
@pytest.mark.parametrize("radius", [1.0, 1.2])
def test_where_the_ball_binds_it_agrees_with_a_convex_solver(radius, unseen, x64):
    both_bind = 0
    for slope, curvatures, centre in (draw(seed, unseen) for seed in range(20)):

        def room(d, curvatures=curvatures, centre=centre):
            return [2 - curvatures @ d**2, radius**2 - (centre + d) @ (centre + d)]

        constraints = {"type": "ineq", "fun": room}
        best = optimize.minimize(
            (-slope).dot, -0.01 * centre, method="SLSQP", constraints=constraints, tol=1e-11
        )
        both_bind += max(room(best.x)) < 1e-5
        fine, coarse = (
            rise(slope[None], curvatures, centre, 2.0, radius, ratios)[0] for ratios in (4001, 33)
        )
        assert fine == pytest.approx(-best.fun, rel=1e-4)
        assert -best.fun - 1e-6 <= coarse <= -best.fun * 1.03
    assert both_bind >= 10
