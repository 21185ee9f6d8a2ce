import jax
import numpy as np
import pytest

from mlr_jax.kernels.trigonometry import cos_and_sin


@pytest.mark.parametrize("reach", [1e-3, 4, 1000])
def test_the_error_is_a_few_roundings_of_the_angle(reach, dtype):
    angles = np.linspace(-reach, reach, 10_001, dtype=dtype)
    exact = np.cos(angles, dtype=float), np.sin(angles, dtype=float)
    errors = abs(np.array(jax.jit(cos_and_sin)(angles)) - exact)
    assert (errors < 4 * np.finfo(dtype).eps * np.maximum(1, abs(angles))).all()


def test_an_angle_that_is_not_finite_gives_nan():
    assert np.isnan(jax.jit(cos_and_sin)(np.float32([np.inf, np.nan]))).all()
