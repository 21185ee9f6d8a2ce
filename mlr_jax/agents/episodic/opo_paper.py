"""OPO with the constants of Theorem 4.12, on rewards rescaled to [0, 1]."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from mlr_jax.agents.episodic.policy_optimisation import PolicyOptimisation, exponential_weights
from mlr_jax.core.agent import AgentState
from mlr_jax.core.config import flag, real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.registry import register_as
from mlr_jax.transitions.choice import stage_model_field
from mlr_jax.transitions.stages import Confidence


@register_as("OPO.paper")
class PaperOPO(PolicyOptimisation):
    """OPO as the theorem states it. In usual runs its values stay at the clamp, so it plays myopically.

    Args:
        model: The class of each stage's kernel, as for `OPO`.
        ball: R, the radius of the class.
        delta: The failure probability p.
        beta_scale: A multiplier on the threshold beta of (4.4).
        step_size: Replaces the alpha of Lemma 4.10.
        share_stages: Whether all stages have one kernel.
    """

    model: Any = stage_model_field()
    ball: float = real(2.0, above=0)
    delta: float = real(0.05, above=0, below=1)
    beta_scale: float = real(1.0, at_least=0)
    step_size: float | None = real(None, at_least=0)
    share_stages: bool = flag(False)
    standardise = False

    def threshold(self, spec: MDPSpec) -> Array:
        """(4.4)."""
        horizon, log_delta = spec.horizon, jnp.log(self.delta)
        covering = (
            2 * horizon**2 * (self.stages(spec).log_cover(self.ball) + math.log(2 * horizon) - log_delta)
        )
        rounding = 4 * (horizon + horizon / 2 * jnp.sqrt(math.log(8 * spec.rounds**2 * horizon) - log_delta))
        return self.beta_scale * (covering + rounding)

    def confidence(self, spec: MDPSpec, k: ArrayLike) -> Confidence:
        return self.stages(spec).allow_for_ball(Confidence(jnp.sqrt(self.threshold(spec)), 1.0, self.ball))

    def policy(self, state: AgentState) -> Array:
        spec = state.spec
        alpha = math.sqrt(2 * math.log(spec.actions) / (spec.rounds * spec.horizon**2))
        return exponential_weights(state, alpha if self.step_size is None else self.step_size)
