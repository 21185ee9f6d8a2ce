"""Thompson sampling from one regression."""

import jax
from jaxtyping import Array

from mlr_jax.agents.contextual.single_regression import SingleRegression
from mlr_jax.core.agent import AgentState
from mlr_jax.core.config import real
from mlr_jax.core.observations import Decision, Observation
from mlr_jax.core.registry import register
from mlr_jax.kernels.argmax import masked_argmax


@register
class LinTS(SingleRegression):
    """Draw one theta from N(theta_hat, bonus^2 V^-1) and play the largest x' theta (Agrawal and Goyal).

    Args:
        bonus: The spread of the draw. The noise's standard deviation gives the Gaussian posterior.
        ridge: The penalty on theta's squared length.
        model: The function class that gives the mean and the draw.
    """

    bonus: float = real(0.25, at_least=0)

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        draw_key, tie_key = jax.random.split(key)
        mean, deviation = self.model.perturb(draw_key, state.learned, observation, state.spec.arms)
        scores = (mean + self.bonus * deviation)[:, 0]
        action, _ = masked_argmax(tie_key, scores, observation.available)
        return Decision(action, scores)
