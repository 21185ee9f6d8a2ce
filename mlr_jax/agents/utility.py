"""What dueling and binary agents share: a latent utility, learned through a link."""

import abc
from typing import Any

import jax
from jaxtyping import Array, Float

from mlr_jax.core.agent import Agent, AgentState
from mlr_jax.core.config import choice, part, real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.model import Model
from mlr_jax.core.observations import Observation
from mlr_jax.core.specs import BanditSpec
from mlr_jax.models.linear import Linear
from mlr_jax.models.neural import Neural
from mlr_jax.preferences.learner import Beliefs, Learner, Recipe
from mlr_jax.preferences.selection import learner_for


class UtilityAgent(Agent):
    """A concrete agent joins a rule, which implements `decide`, to a variant, which gives the `recipe`."""

    model: Model = part(Model, Linear(intercept=False, rescale=False))
    ridge: float = real(1.0, above=0)
    widths: str | None = choice(None, "full", "diagonal")
    refit_every: int | None = size(None)

    def recipe(self) -> Recipe:
        return Recipe(self.ridge, self.ridge)

    @abc.abstractmethod
    def multiplier(self, spec: BanditSpec) -> Any:
        """What the rule multiplies a V^-1 norm by."""

    @abc.abstractmethod
    def beliefs(self, state: AgentState, observation: Observation) -> Beliefs: ...

    @jax.jit
    def utilities(self, state: AgentState, observation: Observation) -> Float[Array, "arms"]:
        """Each arm's estimated utility. Duels fix it only up to a constant."""
        return self.beliefs(state, state.spec.prepare(observation)).mean

    def learner(self, spec: BanditSpec) -> Learner:
        widths, every = self.widths, self.refit_every
        if isinstance(self.model, Neural):
            widths, every = widths or self.model.widths, every or self.model.refit_every
        recipe = self.recipe().replace(diagonal=widths == "diagonal", refit_every=every)
        learner = learner_for(self.model, spec, recipe)
        if (recipe.diagonal or every) and not hasattr(learner, "refit"):
            raise InputError(f"widths and refit_every do not apply to a {type(self.model).__name__}")
        return learner

    def has_own_parameters(self, spec: BanditSpec) -> bool:
        """Whether each arm has parameters of its own."""
        return spec.context or getattr(self.model, "per_arm", False)
