"""ML-VTR with the constants of Theorem 5.1 (appendix C), on returns rescaled to [0, 1]."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from mlr_jax.agents.episodic.multi_level import MultiLevelVTR
from mlr_jax.agents.levels import Levels, theorem_levels
from mlr_jax.core.config import real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, fold
from mlr_jax.core.registry import register_as
from mlr_jax.transitions.choice import model_field


@register_as("MLVTR.paper")
class PaperMLVTR(MultiLevelVTR):
    """ML-VTR as the theorem states it. At usual lengths of run its Q stays at the cap, so it plays at random.

    Args:
        model: The class of kernels.
        delta: The failure probability of each level's confidence set.
        c_v: The ratio of the standard deviations of V^2 and V. The default is valid for every V in [0, 1].
        beta_scale: A multiplier on beta's statistical terms. The prior's share, sqrt(lambda), stays whole.
        alpha: Replaces the alpha of (C.22), and so sets the number of levels.
        gamma: Replaces the gamma of (C.2).
    """

    model: Any = model_field()
    delta: float = real(0.05, above=0, below=1)
    c_v: float = real(2.0, above=0)
    beta_scale: float = real(1.0, at_least=0)
    alpha: float | None = real(None, at_least=2**-24, leaf=False)
    gamma: float | None = real(None, above=0)

    def levels_at(self, spec: MDPSpec, k: ArrayLike) -> Levels:
        complexity, steps = self.kernels(spec).complexity(spec), as_float(k) * spec.horizon
        all_steps = spec.rounds * spec.horizon
        alpha = self.alpha or complexity.eluder * complexity.log_cover / all_steps  # (C.22)
        log_events = jnp.log(16 * (jnp.log(2 * steps) + 2) / self.delta) + 2 * jnp.log(steps)
        return theorem_levels(
            complexity, alpha, self.gamma, self.beta_scale, log_events, 12 * steps / all_steps
        )

    def level_bounds(self, mean: Array, bonus: Array) -> Array:
        return jnp.clip(mean, 0, 1) + jnp.minimum(1, bonus)

    def square(self, function: Array) -> Array:
        return function**2

    def noise_bounds(self, function: Array, mean: Array, bonus: Array) -> Array:
        # (5.2), whose minimum over pairs of levels separates.
        second_moment = fold(jnp.minimum, self.level_bounds(mean[1], bonus[1]))
        less_squared_mean = fold(jnp.minimum, jnp.minimum(1, 2 * bonus[0]) - jnp.clip(mean[0], 0, 1) ** 2)
        noise = jnp.sqrt(jnp.clip(second_moment + less_squared_mean, 0, 1))
        return jnp.stack([noise, self.c_v * noise])
