"""UCB-MLR with practical constants."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from mlr_jax.agents.contextual.multi_level import MAX_VARIANCE, MultiLevelUCB
from mlr_jax.agents.contextual.ucb_mlr_paper import PaperUCBMLR
from mlr_jax.agents.levels import Levels
from mlr_jax.core.config import flag, real, size
from mlr_jax.core.model import Estimate
from mlr_jax.core.numerics import as_float
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec


@register
class UCBMLR(MultiLevelUCB):
    """Multi-level regression: a UCB rule that adapts to noise of unknown variance.

    Each sample joins the level whose scale s_l matches its noise and uncertainty. Level l has ridge
    `ridge` s_l^2 and the bound f_hat_l + `radius` sqrt(log(2 + t / dim)) s_l D_l in round t, and the
    score is the least of these bounds. A second bank regresses squared residuals to bound the variance.
    The constants are practical ones, with no theorem; `UCBMLR.paper()` has the theorem's.

    Args:
        model: The class F of mean rewards.
        second_moment: The class G that is fitted to the squared residuals.
        radius: The confidence radius, in units of a level's scale and before its growth with t.
        variance_radius: The second bank's radius, in units of a level's scale.
        ridge: The ridge, in units of a level's squared scale.
        gamma: AdaLevel's threshold. A smaller one sends samples to lower levels sooner.
        levels: The number of levels. The scales halve from 1/2 of the reward range.
        adapt: If False, the variance bound is held at its cap.
    """

    radius: float = real(0.33, at_least=0)
    variance_radius: float = real(0.3, above=0)
    ridge: float = real(0.4, above=0)
    gamma: float = real(0.125, above=0)
    levels: int = size(4, at_most=24)
    adapt: bool = flag(True)

    @classmethod
    def paper(cls, **arguments: Any) -> PaperUCBMLR:
        """The algorithm with the constants of Theorem 4.2. See `PaperUCBMLR` for the arguments."""
        return PaperUCBMLR(**arguments)

    @property
    def centre(self) -> float:
        return 0.5

    def levels_at(self, spec: BanditSpec, t: ArrayLike) -> tuple[Levels, Levels | None]:
        scales = as_float(2.0 ** np.arange(-self.levels, 0))
        # As in the theorem the radius grows without bound, so no arm stays ruled out by bad luck.
        growth = jnp.sqrt(jnp.log(2 + as_float(t) / spec.dim))
        # The levels do not depend on the horizon, so dropping samples would put a floor under the error.
        levels = Levels(scales, self.ridge * scales**2, self.radius * growth * scales, self.gamma, drop=False)
        # The mean of a 0/1 reward fixes its variance, so a second bank would add nothing.
        if spec.kind == "binary" or not self.adapt:
            return levels, None
        # With this ridge an empty level's bound stays above the largest variance, whatever the radius.
        radii = self.variance_radius * scales
        return levels, levels._replace(radii=radii, ridges=(radii / MAX_VARIANCE) ** 2)

    def upper_bounds(self, f: Estimate, levels: Levels) -> Array:
        return self.centre + f.mean + levels.radii[None, :] * f.width

    def variance_bound(
        self, f: Estimate, levels: Levels, g: Estimate | None, second_levels: Levels | None, two_valued: Array
    ) -> Array:
        if not self.adapt:
            return as_float(MAX_VARIANCE)
        # A reward in [0, 1] with mean m has variance at most m (1 - m), and exactly that if it is 0 or 1.
        lower, upper = _centred_interval(f, levels)
        bound = MAX_VARIANCE - jnp.clip(0, lower, upper) ** 2
        if g is None or second_levels is None:
            return bound
        # The second moment about any prediction is at least the variance.
        second_moment = jnp.maximum(g.mean, 0) + second_levels.radii * g.width
        return jnp.where(two_valued, bound, jnp.minimum(bound, second_moment.min()))

    def second_sample(self, f: Estimate, levels: Levels, reward: Array, noise: Array) -> tuple[Array, Array]:
        lower, upper = _centred_interval(f, levels)
        return (reward - self.centre - (lower + upper) / 2) ** 2, noise


def _centred_interval(f: Estimate, levels: Levels) -> tuple[Array, Array]:
    """Where all levels' intervals for the centred mean meet, or the gap between them if they do not."""
    lower = jnp.clip((f.mean - levels.radii * f.width).max(), -0.5, 0.5)
    upper = jnp.clip((f.mean + levels.radii * f.width).min(), -0.5, 0.5)
    return jnp.minimum(lower, upper), jnp.maximum(lower, upper)
