import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from mlr_jax.kernels.branches import refit_is_due
from mlr_jax.kernels.likelihoods import PlackettLuce, WinOrLoss

LIKELIHOODS = [WinOrLoss(1, "logistic"), WinOrLoss(2, "thurstone"), PlackettLuce(4, 1), PlackettLuce(4, 3)]


@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=str)
def test_the_expansion_is_the_losss_gradient_and_hessian(likelihood, x64):
    derivatives = jax.jit(
        lambda *data: [
            jax.grad(likelihood.loss)(*data),
            jax.hessian(likelihood.loss)(*data),
            likelihood.expand(*data),
        ]
    )

    @given(st.lists(st.floats(-7, 7), min_size=likelihood.arms, max_size=likelihood.arms), st.floats(0, 1))
    def check(utilities, outcome):
        gradient, hessian, (contrasts, score, curvature) = jax.device_get(
            derivatives(np.array(utilities), outcome)
        )
        np.testing.assert_allclose(-score @ contrasts, gradient, atol=1e-6)
        np.testing.assert_allclose((contrasts.T * curvature) @ contrasts, hessian, atol=1e-6)

    check()


def test_a_huge_surprise_keeps_its_digits_in_float32():
    for gap in (-5.0, -9.0, -300.0):
        _, score, curvature = WinOrLoss(1, "thurstone").expand(np.float32([gap]), np.float32(1))
        slope = np.sqrt(2 / np.pi) / special.erfcx(-gap / np.sqrt(2))
        np.testing.assert_allclose([score[0], curvature[0]], [slope, slope * (slope + gap)], rtol=1e-3)


def test_growing_gaps_keep_the_total_work_of_refits_linear():
    rounds = np.arange(1, 100_001, dtype=np.int32)
    due = rounds[np.asarray(refit_is_due(rounds, None))]
    assert (np.diff(due) <= np.maximum(1, due[:-1] / 16)).all()
    assert due.sum() < 35 * 100_000
