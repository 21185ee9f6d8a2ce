"""The most likely utility in a finite class."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.numerics import as_float, choose, einsum, float_dtype
from mlr_jax.core.status import Code, first_fault
from mlr_jax.models.finite import Tallies
from mlr_jax.preferences.learner import Beliefs, Comparison, Learner


class FiniteLearner(Learner):
    """For `Finite`. A variance is the squared width D of the class, or of the class of its gaps."""

    def init(self, key: Array) -> Tallies:
        count = len(self.model.parameters)
        return Tallies(jnp.zeros(count, float_dtype()), jnp.full((count, count), as_float(self.recipe.prior)))

    def believe(self, state: Tallies, inputs: Array) -> Beliefs:
        values = jax.vmap(self.model.evaluate)(inputs)
        mean, width = jax.vmap(state.estimate)(values)
        return Beliefs(mean, width**2, lambda i, j: state.estimate(values[i] - values[j]).width ** 2)

    def update(self, state: Tallies, comparison: Comparison, step: Array) -> tuple[Tallies, Array]:
        values, likelihood = jax.vmap(self.model.evaluate)(comparison.inputs), self.likelihood
        losses = state.losses + jax.vmap(likelihood.loss, (1, None))(values, comparison.outcome)
        best = values[:, losses.argmin()]
        contrasts, _, weights = (
            likelihood.expand(best, comparison.outcome) if self.recipe.slope else likelihood.design()
        )
        gaps = einsum("rk,kf->rf", contrasts, values)
        distances = einsum("r,rfg->fg", weights, (gaps[:, :, None] - gaps[:, None, :]) ** 2)
        finite = jnp.isfinite(values).all()
        learned = Tallies(losses - losses.min(), state.distances + distances)
        code = first_fault((comparison.useful & ~finite, Code.FIT_FAILED))
        return choose(comparison.useful & finite, learned, state), code
