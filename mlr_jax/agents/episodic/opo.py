"""OPO with practical constants, and the greedy planner that shows what its exponential weights are for."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from mlr_jax.agents.episodic.opo_paper import PaperOPO
from mlr_jax.agents.episodic.planning import episode_number
from mlr_jax.agents.episodic.policy_optimisation import PolicyOptimisation, exponential_weights
from mlr_jax.core.agent import AgentState
from mlr_jax.core.config import flag, real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, fold
from mlr_jax.core.registry import register
from mlr_jax.kernels.bellman import share_best
from mlr_jax.transitions.choice import stage_model_field
from mlr_jax.transitions.stages import Confidence


class Practical(PolicyOptimisation):
    model: Any = stage_model_field()
    bonus: float = real(0.06, at_least=0)
    ridge: float = real(0.01, above=0)
    ball: float = real(2.0, above=0)
    share_stages: bool = flag(False)

    def confidence(self, spec: MDPSpec, k: ArrayLike) -> Confidence:
        return Confidence(self.bonus * jnp.sqrt(jnp.log(2 + as_float(k))), self.ridge, self.ball)


@register
class OPO(Practical):
    """Optimistic policy optimisation: exponential weights on optimistic Q, for adversarial rewards.

    The constants are practical ones, with no theorem; `OPO.paper()` has the theorem's.

    Args:
        model: The class of each stage's kernel: `Linear`, `Kernel`, `NTK` or `Neural`, or for finitely many
            states any of ML-VTR's. None means `Kernel()` for continuous states, and otherwise `Linear()`.
        bonus: The confidence radius in episode k is this times sqrt(log(2 + k)), for V of range 1.
        ridge: That of the classes that are linear in their parameters.
        ball: R, how far a `Neural` model's weights may move from their start.
        share_stages: Whether all stages have one kernel.
        step_size: Episode k's policy is the softmax of the sum of the earlier Q, times this over sqrt(k).
    """

    step_size: float = real(4.0, at_least=0)

    @classmethod
    def paper(cls, **arguments: Any) -> PaperOPO:
        """The algorithm with the constants of Theorem 4.12. See `PaperOPO` for the arguments."""
        return PaperOPO(**arguments)

    def policy(self, state: AgentState) -> Array:
        return exponential_weights(state, self.step_size / jnp.sqrt(episode_number(state)))


@register
class GreedyPlanner(Practical):
    """Plays the optimistic best policy for the last episode's rewards. The arguments are `OPO`'s."""

    def state_values(self, q: Array, probs: Array) -> Array:
        return fold(jnp.maximum, q)

    def policy(self, state: AgentState) -> Array:
        return share_best(state.learned.q)
