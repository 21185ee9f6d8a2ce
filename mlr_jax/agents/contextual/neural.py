"""The UCB and Thompson rules over a trained network."""

from mlr_jax.agents.contextual.thompson import LinTS
from mlr_jax.agents.contextual.ucb import LinUCB
from mlr_jax.core.config import part, real
from mlr_jax.core.model import Model
from mlr_jax.core.registry import register
from mlr_jax.models.neural import Neural


@register
class NeuralUCB(LinUCB):
    """Play the largest f(x) + bonus sqrt(g' V^-1 g), where g is the network's gradient (Zhou, Li and Gu).

    Args:
        bonus: The multiplier of the width, in the rewards' units.
        ridge: What V starts from, and the penalty on the distance from the initial weights.
        model: The network, its training and its V.
    """

    bonus: float = real(0.3, at_least=0)
    ridge: float = real(0.1, above=0)
    model: Model = part(Model, Neural())


@register
class NeuralTS(LinTS):
    """Draw each arm's score from N(f(x), bonus^2 g' V^-1 g), and play the largest (Zhang, Zhou, Li and Gu).

    Args:
        bonus: The multiplier of the width, in the rewards' units.
        ridge: What V starts from, and the penalty on the distance from the initial weights.
        model: The network, its training and its V.
    """

    bonus: float = real(0.15, at_least=0)
    ridge: float = real(0.1, above=0)
    model: Model = part(Model, Neural())
