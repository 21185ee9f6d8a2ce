"""Generalised linear bandits."""

from typing import Any

from jaxtyping import Array

from mlr_jax.agents.binary.rules import OptimisticArm, SampledArm
from mlr_jax.agents.variants import Laplace
from mlr_jax.core.config import real
from mlr_jax.core.numerics import einsum
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels.draws import standard_normal
from mlr_jax.preferences.learner import Beliefs


@register
class GLMUCB(OptimisticArm):
    """Play the largest x' theta + bonus |x| in V^-1, where V = ridge I + sum(x x') (Li, Lu and Zhou).

    A penalty of ridge |theta|^2 / 2 on the maximum-likelihood fit takes the place of the paper's warm-up.

    Args:
        bonus: alpha. The other arguments are those of `LinDBUCB`.
    """

    bonus: float = real(1.0, at_least=0)

    def multiplier(self, spec: BanditSpec) -> Any:
        return self.bonus


@register
class GLMTS(Laplace, SampledArm):
    """Draw one theta from N(theta_hat, bonus^2 H^-1), where H is the loss's curvature (Kveton and others).

    Args:
        bonus: The spread of the draw; 1 is the Laplace posterior. The others are those of `LinDBUCB`.
    """

    def deviation(self, key: Array, beliefs: Beliefs) -> Array:
        if beliefs.whitened is None:
            return super().deviation(key, beliefs)
        return einsum("kp,p->k", beliefs.whitened, standard_normal(key, beliefs.whitened.shape[1]))
