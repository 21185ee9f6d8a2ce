"""What UCB and Thompson sampling share: one unweighted ridge regression on the rewards."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.config import part, real
from mlr_jax.core.model import Model
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Sample
from mlr_jax.core.specs import BanditSpec
from mlr_jax.models.linear import Linear


class SingleRegression(Agent):
    bonus: float = real(1.0, at_least=0)
    ridge: float = real(1.0, above=0)
    model: Model = part(Model, Linear(intercept=False, rescale=False))

    def start(self, key: Array, spec: BanditSpec) -> Any:
        return self.model.init(key, spec, as_float(self.ridge)[None])

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Any, Info, Array]:
        fit, code = self.model.update(
            state.learned, sample.point, sample.feedback, sample.weight, jnp.int32(0), step
        )
        return fit, {}, code
