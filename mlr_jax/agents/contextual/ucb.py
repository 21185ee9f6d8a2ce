"""Upper confidence bounds from one regression."""

from jaxtyping import Array

from mlr_jax.agents.contextual.single_regression import SingleRegression
from mlr_jax.core.agent import AgentState
from mlr_jax.core.observations import Decision, Observation
from mlr_jax.core.registry import register
from mlr_jax.kernels.argmax import masked_argmax


@register
class LinUCB(SingleRegression):
    """The textbook rule: play the largest x' theta + bonus sqrt(x' V^-1 x).

    Here V = ridge I + sum(x x') and theta = V^-1 sum(y x). Rewards are used as they come.

    Args:
        bonus: The multiplier of the width, in the rewards' units.
        ridge: The penalty on theta's squared length.
        model: The function class that gives the mean and the width.
    """

    scores_are_bounds = True

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        mean, width = self.model.predict(state.learned, observation, state.spec.arms)
        scores = (mean + self.bonus * width)[:, 0]
        action, probs = masked_argmax(key, scores, observation.available)
        return Decision(action, scores, probs)
