"""Neural contextual bandits with binary feedback (Verma, Dai, Lin, Jaillet and Low)."""

from mlr_jax.agents.binary.rules import OptimisticArm, SampledArm
from mlr_jax.agents.variants import Paper, Practical, Theory
from mlr_jax.core.config import real
from mlr_jax.core.registry import register, register_as


@register_as("NCBFUCB.paper")
class PaperNCBFUCB(Paper, OptimisticArm):
    __doc__ = Paper.__doc__


@register_as("NCBFUCB.theory")
class TheoryNCBFUCB(Theory, OptimisticArm):
    __doc__ = Theory.__doc__


@register
class NCBFUCB(Practical, OptimisticArm):
    """Play the largest h(x) + bonus sigma(x), where the link of h(x) is the chance of a 1.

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

    bonus: float = real(0.6, at_least=0)

    paper = PaperNCBFUCB
    theory = TheoryNCBFUCB


@register_as("NCBFTS.paper")
class PaperNCBFTS(Paper, SampledArm):
    __doc__ = Paper.__doc__


@register_as("NCBFTS.theory")
class TheoryNCBFTS(Theory, SampledArm):
    __doc__ = Theory.__doc__


@register
class NCBFTS(Practical, SampledArm):
    """Play the largest draw from N(h(x), bonus^2 sigma(x)^2), where the link of h(x) is the chance of a 1.

    The arguments are those of `NCBFUCB`.
    """

    bonus: float = real(0.3, at_least=0)

    paper = PaperNCBFTS
    theory = TheoryNCBFTS
