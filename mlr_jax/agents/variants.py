"""The fits and constants that go with the dueling and binary rules (Verma, Dai, Lin, Jaillet and Low)."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.agents.utility import UtilityAgent
from mlr_jax.core.config import part, real
from mlr_jax.core.errors import InputError
from mlr_jax.core.model import Model
from mlr_jax.core.numerics import float_dtype
from mlr_jax.core.specs import BanditSpec
from mlr_jax.models.networks import MLP
from mlr_jax.models.neural import Neural
from mlr_jax.preferences.dimension import log_determinant
from mlr_jax.preferences.learner import Recipe
from mlr_jax.preferences.refitting import RefittingLearner

# The paper gives the network. It names no optimiser and refits in every round, so the rest is our choice.
_PAPER_NETWORK = Neural(MLP((50, 50), "relu"), learning_rate=0.01, steps=50, batch=None, features=None)
_PRACTICAL_NETWORK = Neural(
    MLP((24,), "softabs"), learning_rate=0.08, refit_every=None, steps=30, features=256
)


class Laplace(UtilityAgent):
    """V is the curvature of the penalised loss, so a V^-1 norm is a posterior standard deviation."""

    bonus: float = real(1.0, at_least=0)

    def recipe(self) -> Recipe:
        return Recipe(self.ridge, self.ridge, slope=True)

    def multiplier(self, spec: BanditSpec) -> Any:
        return self.bonus


class Practical(Laplace):
    model: Model = part(Model, _PRACTICAL_NETWORK)
    ridge: float = real(0.02, above=0)


class Textbook(UtilityAgent):
    """V = (ridge / kappa) I + sum(z z'), and sigma is sqrt(ridge / kappa) times the V^-1 norm."""

    bonus: float = real(1.0, at_least=0)
    kappa: float = real(1.0, above=0)

    def recipe(self) -> Recipe:
        return Recipe(self.ridge, self.ridge / self.kappa)

    def multiplier(self, spec: BanditSpec) -> Any:
        return self.bonus * jnp.sqrt(self.ridge / self.kappa)


class Paper(Textbook):
    """The variant of the paper's experiments (appendix D).

    Features are the unscaled gradients at the current weights, and the penalty is ridge |theta|^2.

    Args:
        model: The utility's class. The default is the paper's network, with our choice of training.
        ridge: lambda.
        widths: "full" or "diagonal" V. None leaves it to the model.
        refit_every: Rounds between refits. None leaves it to the model (20); the paper has 1.
        bonus: nu.
        kappa: The link's least slope, for which the paper's experiments give no value.
    """

    model: Model = part(Model, _PAPER_NETWORK)

    def recipe(self) -> Recipe:
        return Recipe(2 * self.ridge, self.ridge / self.kappa, network_form="paper")


class Theory(UtilityAgent):
    """The variant of the paper's theorems (sections 3 and 5).

    Features are the gradients at the initial weights over sqrt(width), and the fit minimises (1) or (6).
    The theorems hold only with the problem's own effective dimension, kappa and norm.

    Args:
        model: The utility's class.
        ridge: lambda.
        widths: "full" or "diagonal" V. None leaves it to the model.
        refit_every: Rounds between refits. None leaves it to the model (20); the paper has 1.
        effective_dimension: That of (4) or (8). `for_contexts` computes it.
        kappa: The link's least slope over the utilities, or their gaps, that occur.
        norm: B, a bound on the utility's norm in the kernel's space.
        delta: The probability that the bounds fail.
    """

    model: Model = part(Model, _PAPER_NETWORK)
    effective_dimension: float = real(100.0, at_least=0)
    kappa: float = real(0.1, above=0)
    norm: float = real(1.0, at_least=0)
    delta: float = real(0.05, above=0, below=1)

    @property
    def nu(self) -> Array:
        beta = jnp.sqrt(self.effective_dimension + 2 * jnp.log(1 / self.delta)) / self.kappa
        return (beta + self.norm * jnp.sqrt(self.ridge / self.kappa) + 1) * jnp.sqrt(self.kappa / self.ridge)

    def for_contexts(self, contexts: Float[ArrayLike, "rounds arms dim"], seed: int = 0) -> Self:
        """A copy with the effective dimension of these arms. `seed` draws the initial weights."""
        contexts = np.asarray(contexts, float_dtype())
        if contexts.ndim != 3 or contexts.size == 0 or not np.isfinite(contexts).all():
            raise InputError(f"contexts must be finite, with shape (rounds, arms, dim); got {contexts.shape}")
        rounds, arms, dim = contexts.shape
        length = math.sqrt(dim * np.square(contexts).mean(dtype=float)) or 1
        spec = BanditSpec(arms, dim, rounds * arms, feedback=self.accepts[0], feature_norm=length)
        learner = self.replace(widths="full").learner(spec)
        if not isinstance(learner, RefittingLearner) or self.has_own_parameters(spec):
            raise InputError(
                "the effective dimension needs features, a kernel or a network that all arms share"
            )
        return self.replace(effective_dimension=log_determinant(learner, jax.random.key(seed), contexts))

    def recipe(self) -> Recipe:
        return Recipe(self.ridge, self.ridge / self.kappa, network_form="theory")

    def multiplier(self, spec: BanditSpec) -> Any:
        return self.nu * jnp.sqrt(self.ridge / self.kappa)
