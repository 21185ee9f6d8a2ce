"""UCRL-WVTR, of Huang, Zhong, Wang and Yang (AISTATS 2024)."""

from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.episodic.value_targeted import UpperBound, ValueTargeted
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import real, size
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Units
from mlr_jax.core.registry import register, register_as
from mlr_jax.transitions.choice import model_field
from mlr_jax.transitions.protocol import Steps


@register
class UCRLWVTR(ValueTargeted):
    """Weighted value-targeted regression, where the fit of each power of V weights that of the one below.

    Regression m predicts V^(2^m), for returns rescaled to [0, 1]. The plan uses regression 0.

    Args:
        bonus: beta, the confidence radius.
        ridge: lambda. For a mixture it is lambda B^2, except in `.paper()`.
        model: The class of kernels. `Linear()` is the mixture of the spec's features, or else a table.
        alpha: The least standard deviation that a sample is given.
        gamma: A sample's variance is at least gamma^2 times its width.
        moments: M, the number of regressions.
    """

    bonus: float = real(0.6, at_least=0)
    ridge: float = real(0.3, above=0)
    model: Any = model_field()
    alpha: float = real(0.01, above=0)
    gamma: float = real(0.5, at_least=0)
    moments: int = size(4, at_most=24)

    @classmethod
    def paper(cls, **arguments: Any) -> "PaperUCRLWVTR":
        """The algorithm with the constants of its authors' experiments."""
        return PaperUCRLWVTR(**arguments)

    def start_model(self, key: Array, spec: MDPSpec) -> Any:
        ridges = jnp.full((self.moments, 1), self.scaled_ridge(spec, self.ridge))
        return jax.vmap(lambda ridge: self.kernels(spec).init(key, spec, ridge))(ridges)

    def upper_bound(self, state: AgentState) -> UpperBound:
        predict = self.kernels(state.spec).predictor(
            jax.tree.map(itemgetter(0), state.learned.model), state.spec
        )

        def bound(stage: Array, function: Array) -> Array:
            mean, width = predict(function)
            return mean[0] + self.bonus * width[0]

        return bound

    def regress(self, state: AgentState, steps: Steps, units: Units, step: Array) -> tuple[Any, Info, Array]:
        spec, banks, kernels = state.spec, state.learned.model, self.kernels(state.spec)
        powers = jnp.stack([steps.functions ** (2**m) for m in range(self.moments)])
        f = jax.vmap(lambda bank, own: kernels.predict_at(bank, spec, steps._replace(functions=own)))(
            banks, powers
        )
        mean, bonus = jnp.clip(f.mean[..., 0], 0, 1), self.bonus * f.width[..., 0]
        error = jnp.minimum(1, 2 * bonus[:-1]) + jnp.minimum(1, bonus[1:])
        variances = jnp.concatenate([mean[1:] - mean[:-1] ** 2 + error, jnp.ones_like(mean[:1])])

        def place(widths: Array, variance: Array) -> tuple[Array, Array]:
            floor = jnp.maximum(self.alpha**2, self.gamma**2 * widths[0])
            return jnp.int32(1), jax.lax.rsqrt(jnp.maximum(variance, floor))

        def learn(bank: Any, own: Array, variances: Array) -> Any:
            return kernels.learn(bank, spec, steps._replace(functions=own), place, variances, step)

        banks, placed, codes = jax.vmap(learn)(banks, powers, variances)
        return banks, {"weight": placed.weights[0, :, 0]}, codes.max()


@register_as("UCRLWVTR.paper")
class PaperUCRLWVTR(UCRLWVTR):
    """UCRL-WVTR with the constants of its authors' experiments. See `UCRLWVTR`."""

    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    literal_ridge = True
