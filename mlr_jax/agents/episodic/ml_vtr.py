"""ML-VTR with practical constants."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from mlr_jax.agents.episodic.ml_vtr_paper import PaperMLVTR
from mlr_jax.agents.episodic.multi_level import MultiLevelVTR
from mlr_jax.agents.levels import Levels
from mlr_jax.core.config import real, size
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, fold
from mlr_jax.core.registry import register
from mlr_jax.kernels.standardise import standardised
from mlr_jax.transitions.choice import model_field

_MAX_NOISE = 0.5  # the standard deviation of anything whose range is 1


@register
class MLVTR(MultiLevelVTR):
    """Multi-level value-targeted regression: optimistic model-based RL that adapts to the variance.

    V and its square are standardised to mean 0 and range 1, and both are regressed in one bank of levels.
    Level l has the bound f_hat_l + `radius` sqrt(log(2 + k)) s_l D_l in episode k, and the plan takes the
    least of these. The constants are practical ones, with no theorem; `MLVTR.paper()` has the theorem's.

    Args:
        model: The class of kernels. `Linear()` is the mixture of the spec's features, or else a table.
        radius: The confidence radius, in units of a level's scale and before its growth with k.
        prior: Before that growth, a level with no data has this share of the bonus that covers the class.
        gamma: AdaLevel's threshold. A smaller one sends samples to lower levels sooner.
        levels: The number of levels. The scales halve from 1/2.
    """

    model: Any = model_field()
    radius: float = real(0.8, at_least=1e-3)
    prior: float = real(1.0, above=0)
    gamma: float = real(0.5, above=0)
    levels: int = size(4, at_most=16)
    standardise = True

    @classmethod
    def paper(cls, **arguments: Any) -> PaperMLVTR:
        """The algorithm with the constants of Theorem 5.1. See `PaperMLVTR` for the arguments."""
        return PaperMLVTR(**arguments)

    def levels_at(self, spec: MDPSpec, k: ArrayLike) -> Levels:
        scales = as_float(2.0 ** np.arange(-self.levels, 0))
        radii = self.radius * scales
        # The ridge follows the radius. An empty level's bound would otherwise fall with it, and be the least.
        ridges = (radii / (self.prior * self.kernels(spec).norm(spec))) ** 2
        return Levels(scales, ridges, radii * jnp.sqrt(jnp.log(2 + as_float(k))), self.gamma, drop=False)

    def level_bounds(self, mean: Array, bonus: Array) -> Array:
        return mean + bonus

    def square(self, function: Array) -> Array:
        return standardised(function**2)[0]

    def noise_bounds(self, function: Array, mean: Array, bonus: Array) -> Array:
        # (5.2), with the least square in the mean's interval in place of f_hat^2 - 2 beta D.
        lower, upper = fold(jnp.maximum, mean - bonus, axis=1), fold(jnp.minimum, mean + bonus, axis=1)
        squares, reach = standardised(function**2)[1], fold(jnp.maximum, abs(function))
        nearest = jnp.clip(0, jnp.minimum(lower[0], upper[0]), jnp.maximum(lower[0], upper[0]))
        variance = jnp.minimum(squares.to_reward(upper[1]), reach**2) - nearest**2
        noise = jnp.sqrt(jnp.maximum(variance, 0))
        # Squaring multiplies a standard deviation by at most twice the largest size. That is c_v.
        second = 2 * reach * noise / jnp.where(squares.scale > 0, squares.scale, 1)
        return jnp.minimum(jnp.stack([noise, second]), _MAX_NOISE)
