"""The NDB rules with a linear utility, which are that paper's baselines."""

from mlr_jax.agents.dueling.challenger import OptimisticChallenger, SampledChallenger
from mlr_jax.agents.variants import Textbook
from mlr_jax.core.registry import register


@register
class LinDBUCB(Textbook, OptimisticChallenger):
    """Duel the greedy arm x_1 with the largest x' theta + bonus sqrt(ridge / kappa) |x - x_1| in V^-1.

    Here theta minimises the loss plus ridge |theta|^2 / 2, and V = (ridge / kappa) I + sum(z z').

    Args:
        model: The utility's class.
        ridge: lambda.
        widths: "full" or "diagonal" V. None leaves it to the model.
        refit_every: Rounds between exact fits, with online Newton steps in between. With None the gaps
            start at 1 and grow with the rounds.
        bonus: nu.
        kappa: The link's least slope. At 1 it leaves the scale to the bonus.
    """


@register
class LinDBTS(Textbook, SampledChallenger):
    """As `LinDBUCB`, but each challenger's score is its own Gaussian draw with that bonus as spread."""
