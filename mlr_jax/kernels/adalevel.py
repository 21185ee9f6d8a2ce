"""AdaLevel: Algorithm 2 of "Multi-Level Regression for Nonlinear Contextual Bandits and RL"."""

import chex
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int32


def adalevel(
    widths: Float[Array, "levels"],
    noise: ArrayLike,
    scales: Float[Array, "levels"],
    gamma: ArrayLike,
    drop: bool = True,
) -> tuple[Int32[Array, ""], Float[Array, ""]]:
    """Give a sample a level l and a weight w with w D_l <= s_l / gamma and w sigma_bar <= s_l.

    Levels count from 1. Level 0, with weight 0, means that the sample is dropped.

    Args:
        widths: D_l at the sample, for each level.
        noise: sigma_bar. It is capped at the top scale, so that a level always exists.
        scales: s_l = 2^l alpha, increasing.
        gamma: How small a width, relative to its level's scale, counts as certain.
        drop: Whether to drop a sample that is certain at every level, as the paper does. If not, it
            joins the lowest level that its noise allows.
    """
    chex.assert_equal_shape([widths, scales])
    chex.assert_rank(widths, 1)
    levels = jnp.arange(1, scales.size + 1, dtype=jnp.int32)
    uncertain = jnp.where(gamma * widths > scales, levels, 0).max()  # line 1
    quiet = jnp.where(noise <= scales, levels, scales.size).min()  # line 8
    level = jnp.where(drop & (uncertain == 0), 0, jnp.maximum(uncertain, quiet))
    # Line 6. Above the uncertain level the ratio is at least 1, which gives line 9.
    weights = jnp.minimum(1, scales / (gamma * widths))
    return level, jnp.where(levels == level, weights, 0).max()


def level_index(level: Array) -> Array:
    """A level's place in its bank. Level 0 has weight 0, so any place will do for it."""
    return jnp.maximum(level - 1, 0)
