import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlr_jax.kernels import adalevel
from tests.reference import ucb_mlr as reference

ALPHA, LEVELS = 2**-6, 6
SCALES = ALPHA * 2.0 ** np.arange(1, LEVELS + 1)
magnitudes = st.floats(-9, 2).map(lambda power: 2.0**power)
cases = {
    "widths": st.lists(magnitudes | st.just(0.0), min_size=LEVELS, max_size=LEVELS).map(np.array),
    "noise": magnitudes | st.just(0.0),
    "gamma": st.sampled_from([0.01, 0.25, 1.0, 8.0]),
}
jitted = jax.jit(adalevel, static_argnames="drop")


def assign(widths, noise, gamma, drop=True):
    with jax.enable_x64(True):
        level, weight = jitted(widths, noise, SCALES, gamma, drop=drop)
    return int(level), float(weight)


@settings(max_examples=400)
@given(**cases)
def test_property_1(widths, noise, gamma):
    level, weight = assign(widths, noise, gamma)
    noise = min(noise, SCALES[-1])
    if level == 0:
        assert weight == 0
        assert widths[0] <= 2 * ALPHA / gamma
        return
    scale, width = SCALES[level - 1], widths[level - 1]
    assert noise <= scale
    if weight < 1:
        assert weight == pytest.approx(scale / (gamma * width))
        assert level == LEVELS or widths[level] <= 2 * scale / gamma
    else:
        assert weight == 1
        assert width <= scale / gamma * (1 + 1e-12)
        assert noise > scale / 2 or width == pytest.approx(scale / gamma)


@given(**cases)
def test_it_matches_the_transcription(widths, noise, gamma):
    expected = reference.adalevel(dict(enumerate(widths, 1)), noise, ALPHA, gamma)
    assert assign(widths, noise, gamma) == pytest.approx(expected)


@given(**cases)
def test_keeping_every_sample_keeps_both_inequalities(widths, noise, gamma):
    level, weight = assign(widths, noise, gamma, drop=False)
    assert level >= 1
    assert 0 < weight <= 1
    assert weight * widths[level - 1] <= SCALES[level - 1] / gamma * (1 + 1e-12)
    assert weight * min(noise, SCALES[-1]) <= SCALES[level - 1]
