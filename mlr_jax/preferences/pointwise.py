"""An approximate way to learn from comparisons with any model, through its least-squares fit alone."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Arms, Point
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import earliest, first_fault
from mlr_jax.preferences.learner import Beliefs, Comparison, Learner
from mlr_jax.preferences.rows import newton_rows

# What a model that needs bounds is told of the utilities. A gap of 5 is a chance of 0.993.
_UTILITY_RANGE = (-5.0, 5.0)


class PointwiseLearner(Learner):
    """Each arm of a comparison becomes a sample: one Newton step on its own utility, with the others held.

    Samples are never revised and their errors count as independent, so this is not the maximum-likelihood
    fit. Its widths are always weighted by the link's slope.
    """

    def init(self, key: Array) -> Any:
        samples = self.spec.rounds * self.likelihood.arms
        spec = BanditSpec(1, self.spec.dim, samples, _UTILITY_RANGE, feature_norm=self.spec.feature_norm)
        return self.model.init(key, spec, as_float(self.recipe.prior)[None])

    def believe(self, state: Any, inputs: Array) -> Beliefs:
        mean, width = self.model.predict(state, Arms(inputs), len(inputs))
        return Beliefs.of_independent(mean[:, 0], width[:, 0] ** 2)

    def update(self, state: Any, comparison: Comparison, step: Array) -> tuple[Any, Array]:
        inputs, outcome, _, useful = comparison
        utilities = self.believe(state, inputs).mean[:, None]
        rows = newton_rows(self.likelihood, None, useful[None], outcome[None], utilities, 0 * utilities, True)
        curvatures = (rows.weights[..., 0] ** 2).sum(axis=0)
        scores = (rows.weights[..., 0] * rows.targets).sum(axis=0)
        targets = jnp.where(curvatures > 0, utilities[:, 0] + scores / curvatures, 0)

        def add(carry: tuple[Any, Array], sample: tuple[Array, ...]) -> tuple[Any, None]:
            x, target, weight = sample
            state, code = self.model.update(
                carry[0], Point(x, jnp.int32(0)), target, weight, jnp.int32(0), step
            )
            return (state, earliest(carry[1], code)), None

        return jax.lax.scan(add, (state, first_fault()), (inputs, targets, jnp.sqrt(curvatures)))[0]
