"""What the rules with one ridge regression on the rewards share."""

from typing import TYPE_CHECKING, Any, ClassVar, cast

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.config import part, real
from mlr_jax.core.model import Model, Units
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Sample
from mlr_jax.core.specs import BanditSpec
from mlr_jax.models.linear import Linear


class OneRegression(Agent):
    """A subclass declares `model` and `ridge`, in the places that suit its arguments."""

    units: ClassVar[Any] = staticmethod(lambda spec: Units())
    if TYPE_CHECKING:
        model, ridge = cast(Model, None), 0.0

    def start(self, key: Array, spec: BanditSpec) -> Any:
        return self.model.init(key, spec, as_float(self.ridge)[None], self.units(spec))

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Any, Info, Array]:
        target = self.units(state.spec).to_target(sample.feedback)
        fit, code = self.model.update(state.learned, sample.point, target, sample.weight, jnp.int32(0), step)
        return fit, {}, code


class SingleRegression(OneRegression):
    """The arguments of UCB and Thompson sampling, which use the rewards as they come."""

    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    model: Model = part(Model, Linear(intercept=False, rescale=False))
