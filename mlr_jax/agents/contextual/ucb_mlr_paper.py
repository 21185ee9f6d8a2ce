"""UCB-MLR with the constants of Theorem 4.2 (appendix B), for R = 1."""

import math

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from mlr_jax.agents.contextual.multi_level import MAX_VARIANCE, MultiLevelUCB
from mlr_jax.agents.levels import Levels, theorem_levels
from mlr_jax.core.config import part, real
from mlr_jax.core.model import Estimate, Model
from mlr_jax.core.numerics import as_float
from mlr_jax.core.registry import register_as
from mlr_jax.core.specs import BanditSpec
from mlr_jax.models.linear import Linear


@register_as("UCBMLR.paper")
class PaperUCBMLR(MultiLevelUCB):
    """UCB-MLR as the theorem states it. At usual horizons its bonus is capped, so it does not explore.

    Args:
        model: The class F of mean rewards.
        second_moment: The class G that holds E[y^2 | x]. If F is linear, it is quadratic.
        delta: The failure probability of each level's confidence set.
        c_v: The constant of Assumption 3.2. The default is valid for all bounded rewards.
        beta_scale: A multiplier on beta's statistical terms. The prior's share, sqrt(lambda), stays whole.
        alpha: Replaces both banks' alpha of (B.9), and so sets the number of levels.
        gamma: Replaces both banks' gamma of (B.3).
    """

    second_moment: Model = part(Model, Linear(degree=2))
    delta: float = real(0.05, above=0, below=1)
    c_v: float = real(2.0, above=0)
    beta_scale: float = real(1.0, at_least=0)
    alpha: float | None = real(None, at_least=2**-24, leaf=False)
    gamma: float | None = real(None, above=0)

    @property
    def centre(self) -> float:
        return 0.0

    def levels_at(self, spec: BanditSpec, t: ArrayLike) -> tuple[Levels, Levels]:
        return (
            self._bank_levels(self.model, spec, as_float(t), MAX_VARIANCE),
            self._bank_levels(self.second_moment, spec, as_float(t), self.c_v**2 * MAX_VARIANCE),
        )

    def _bank_levels(self, model: Model, spec: BanditSpec, t: Array, variance_cap: float) -> Levels:
        complexity = model.complexity(spec)
        alpha = self.alpha or math.sqrt(complexity.eluder * complexity.log_cover / spec.rounds)  # (B.9)
        range_factor = 2  # log(R^2) + 2
        variance_factor = jnp.maximum(jnp.log(variance_cap * t) + 2, 1)
        log_events = jnp.log(2 * t**2 * variance_factor * range_factor / self.delta)
        return theorem_levels(complexity, alpha, self.gamma, self.beta_scale, log_events, 6 * t / spec.rounds)

    def upper_bounds(self, f: Estimate, levels: Levels) -> Array:
        return jnp.clip(f.mean, 0, 1) + jnp.minimum(1, levels.radii[None, :] * f.width)

    def variance_bound(
        self, f: Estimate, levels: Levels, g: Estimate | None, second_levels: Levels | None, two_valued: Array
    ) -> Array:
        assert g is not None
        assert second_levels is not None
        # (4.3), whose minimum over pairs of levels separates.
        second_moment = jnp.clip(g.mean, 0, 1) + jnp.minimum(1, second_levels.radii * g.width)
        less_squared_mean = jnp.minimum(1, 2 * levels.radii * f.width) - jnp.clip(f.mean, 0, 1) ** 2
        return jnp.clip(second_moment.min() + less_squared_mean.min(), 0, MAX_VARIANCE)

    def second_sample(self, f: Estimate, levels: Levels, reward: Array, noise: Array) -> tuple[Array, Array]:
        return reward**2, self.c_v * noise
