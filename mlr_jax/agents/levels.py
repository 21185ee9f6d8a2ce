"""The constants of a bank of levels, which UCB-MLR and ML-VTR share."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.model import Complexity
from mlr_jax.core.numerics import as_float
from mlr_jax.kernels.adalevel import adalevel


class Levels(NamedTuple):
    """One bank's constants in one round."""

    scales: Float[Array, "levels"]  # 2^l alpha
    ridges: Float[Array, "levels"]
    radii: Float[Array, "levels"]  # what multiplies D in a confidence bound
    gamma: ArrayLike
    drop: bool

    def assign(self, widths: Array, noise: Array) -> tuple[Array, Array]:
        return adalevel(widths, noise, self.scales, self.gamma, self.drop)


def theorem_levels(
    complexity: Complexity,
    alpha: float,
    gamma: ArrayLike | None,
    beta_scale: ArrayLike,
    log_events: Array,
    cover_share: Array,
) -> Levels:
    """The constants of (B.1) to (B.5), or of (C.1) to (C.4).

    Args:
        complexity: That of the function class.
        alpha: Half the lowest scale.
        gamma: Replaces the theorem's, unless it is None.
        beta_scale: Multiplies all of beta but the prior's share.
        log_events: What iota / 16 holds besides the log covering number.
        cover_share: The term under beta's last root, over lambda.
    """
    gamma = math.sqrt(complexity.log_cover) if gamma is None else gamma
    penalty = alpha**2 * complexity.log_cover  # lambda
    count = max(1, math.ceil(math.log2(1 / alpha)))
    scales = as_float(alpha * 2.0 ** np.arange(1, count + 1))
    iota = 16 * (complexity.log_cover + log_events)
    cover_error = jnp.sqrt(cover_share * max(penalty, 1))  # epsilon is no finer than the model's cover
    statistical = scales * (3 * jnp.sqrt(iota) + 2 * iota / gamma) + cover_error
    beta = beta_scale * statistical + math.sqrt(penalty)
    radii = jnp.sqrt(beta**2 + penalty)  # Lemma B.1
    return Levels(
        scales, jnp.full_like(scales, penalty * complexity.ridge_per_lambda), radii, gamma, drop=True
    )
