import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mlr_jax.kernels import masked_argmax

jitted = jax.jit(masked_argmax)


@given(
    scores=st.lists(st.sampled_from([-np.inf, -3, -1, 0, 2, np.inf, np.nan]), min_size=5, max_size=5),
    available=st.lists(st.booleans(), min_size=5, max_size=5),
    seed=st.integers(0, 100),
)
def test_it_picks_a_best_playable_arm(scores, available, seed):
    scores, available = np.array(scores, np.float32), np.array(available)
    action, probs = jitted(jax.random.key(seed), scores, available)
    playable = available & ~np.isnan(scores)
    best = playable & (scores == scores[playable].max(initial=-np.inf))
    assert best[action] if best.any() else action == -1
    np.testing.assert_allclose(probs, best / max(1, best.sum()))


def test_rounding_does_not_break_a_tie_but_a_real_gap_does(key):
    assert jitted(key, np.array([1, 1 + 2e-7, 1 - 1e-5], np.float32))[1].tolist() == [0.5, 0.5, 0]
