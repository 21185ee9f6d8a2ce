"""UCRL-VTR: "Model-Based Reinforcement Learning with Value-Targeted Regression" (Ayoub et al., 2020)."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.episodic.planning import remaining
from mlr_jax.agents.episodic.value_targeted import UpperBound, ValueTargeted
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import flag, real
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Units
from mlr_jax.core.numerics import as_float
from mlr_jax.core.registry import register, register_as
from mlr_jax.kernels.bellman import Plan
from mlr_jax.kernels.summation import RunningSum
from mlr_jax.transitions.choice import model_field
from mlr_jax.transitions.protocol import Steps, unweighted


class Regression(NamedTuple):
    bank: Any
    information: RunningSum  # log det M - d log(ridge)


@register
class UCRLVTR(ValueTargeted):
    """Optimistic planning over one unweighted value-targeted regression.

    The radius at stage h is sqrt(lambda) B + bonus (R_h / 2) sqrt(2 log K + log det(M / lambda)). R_h is
    the most reward that remains, in units of max_reward, and K is the number of episodes.

    Args:
        bonus: A multiplier on the radius's statistical term. The prior's share stays whole.
        ridge: lambda. For a mixture it is lambda B^2, except in `.paper()`.
        model: The class of kernels. `Linear()` is the mixture of the spec's features, or else a table.
        standardise: Whether to regress V less its mean and over its range, as `MLVTR` does.
    """

    bonus: float = real(0.03, at_least=0)
    ridge: float = real(1.0, above=0)
    model: Any = model_field()
    standardise: bool = flag(False)

    @classmethod
    def paper(cls, **arguments: Any) -> "PaperUCRLVTR":
        """The algorithm with the constants of its authors' experiments."""
        return PaperUCRLVTR(**arguments)

    def value_unit(self, spec: MDPSpec) -> Any:
        return spec.max_reward

    def start_model(self, key: Array, spec: MDPSpec) -> Regression:
        bank = self.kernels(spec).init(key, spec, self.scaled_ridge(spec, self.ridge)[None])
        return Regression(bank, RunningSum(as_float(0), as_float(0)))

    def upper_bound(self, state: AgentState) -> UpperBound:
        spec, kernels, (bank, information) = state.spec, self.kernels(state.spec), state.learned.model
        predict = kernels.predictor(bank, spec)
        prior = jnp.sqrt(self.scaled_ridge(spec, self.ridge) * kernels.blocks(spec)) * kernels.norm(spec)
        deviations = self.bonus * jnp.sqrt(2 * jnp.log(as_float(spec.rounds)) + information.value)

        def bound(stage: Array, function: Array) -> Array:
            span = 1 if self.standardise else remaining(spec, stage) / spec.max_reward
            mean, width = predict(function)
            return mean[0] + (prior + span / 2 * deviations) * width[0]

        return bound

    def regress(self, state: AgentState, steps: Steps, units: Units, step: Array) -> tuple[Any, Info, Array]:
        bank, information = state.learned.model
        bank, placed, code = self.kernels(state.spec).learn(bank, state.spec, steps, unweighted, None, step)
        gain = jnp.log1p((placed.weights.ravel() * placed.before.width.ravel()) ** 2).sum()
        return Regression(bank, information.add(gain)), {}, code


@register_as("UCRLVTR.paper")
class PaperUCRLVTR(UCRLVTR):
    """UCRL-VTR with its authors' constants, and their Q of 0 in the first episode. See `UCRLVTR`."""

    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    literal_ridge = True

    def plan(self, key: Array, state: AgentState) -> Plan:
        return Plan(*(jnp.where(state.status.updates == 0, 0, part) for part in super().plan(key, state)))
