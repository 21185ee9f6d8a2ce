"""Neural dueling bandits (Verma, Dai, Lin, Jaillet and Low)."""

from mlr_jax.agents.dueling.challenger import OptimisticChallenger, SampledChallenger
from mlr_jax.agents.variants import Paper, Practical, Theory
from mlr_jax.core.registry import register, register_as


@register_as("NDBUCB.paper")
class PaperNDBUCB(Paper, OptimisticChallenger):
    __doc__ = Paper.__doc__


@register_as("NDBUCB.theory")
class TheoryNDBUCB(Theory, OptimisticChallenger):
    __doc__ = Theory.__doc__


@register
class NDBUCB(Practical, OptimisticChallenger):
    """Duel the greedy arm x_1 with the arm of largest h(x) + bonus sigma(x, x_1).

    V is weighted by the link's slope, and the constants are practical ones. `.paper()` is the variant of
    the paper's experiments, and `.theory()` that of its theorems.

    Args:
        model: The utility's class.
        ridge: The weight of the penalty on the parameters, and what V starts from. Utilities should
            be of the order of 1 / sqrt(ridge).
        widths: "full" or "diagonal" V. None leaves it to the model.
        refit_every: Rounds between refits. None leaves it to the model.
        bonus: nu, the multiplier of sigma.
    """

    paper = PaperNDBUCB
    theory = TheoryNDBUCB


@register_as("NDBTS.paper")
class PaperNDBTS(Paper, SampledChallenger):
    __doc__ = Paper.__doc__


@register_as("NDBTS.theory")
class TheoryNDBTS(Theory, SampledChallenger):
    __doc__ = Theory.__doc__


@register
class NDBTS(Practical, SampledChallenger):
    """Duel the greedy arm x_1 with the largest draw from N(h(x) - h(x_1), bonus^2 sigma(x, x_1)^2).

    The arguments are those of `NDBUCB`.
    """

    paper = PaperNDBTS
    theory = TheoryNDBTS
