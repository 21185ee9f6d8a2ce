"""Optimistic planning over a model that is fitted by value-targeted regression."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.agents.episodic.planning import OptimisticAgent
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Units
from mlr_jax.core.numerics import as_float
from mlr_jax.core.specs import Spec
from mlr_jax.core.trajectories import Trajectory
from mlr_jax.kernels.bellman import Plan
from mlr_jax.kernels.standardise import extremes, standardised
from mlr_jax.transitions.choice import kernels_of
from mlr_jax.transitions.protocol import Steps, TransitionModel

# From a stage and a rescaled V to an upper bound on its expectation.
UpperBound = Callable[[Array, Float[Array, "states"]], Float[Array, "actions states"]]


class ValueTargeted(OptimisticAgent):
    """A subclass works on V as `rescale` gives it: standardised, or else over a fixed unit."""

    standardise = False
    literal_ridge = False
    if TYPE_CHECKING:
        model = None  # each subclass declares this field, in the place that suits its arguments

    @abc.abstractmethod
    def upper_bound(self, state: AgentState) -> UpperBound:
        """This episode's optimistic P V."""

    @abc.abstractmethod
    def regress(self, state: AgentState, steps: Steps, units: Units, step: Array) -> tuple[Any, Info, Array]:
        """Learn from steps that hold one function each: the rescaled V of the next stage."""

    def kernels(self, spec: MDPSpec) -> TransitionModel:
        return kernels_of(self.model, spec)

    def scaled_ridge(self, spec: MDPSpec, ridge: Any) -> Array:
        """A ridge given for parameters of length 1, so that the features' scale does not matter."""
        return as_float(ridge if self.literal_ridge else ridge / self.kernels(spec).norm(spec) ** 2)

    def value_unit(self, spec: MDPSpec) -> Any:
        """What V is divided by, unless it is standardised."""
        return spec.return_bound

    def rescale(self, spec: MDPSpec, values: Array) -> tuple[Array, Units]:
        if self.standardise:
            return standardised(values)
        return values / self.value_unit(spec), Units(jnp.zeros((), values.dtype), self.value_unit(spec))

    def validate(self, spec: Spec) -> None:
        super().validate(spec)
        assert isinstance(spec, MDPSpec)
        self.kernels(spec).validate(spec)

    def plan(self, key: Array, state: AgentState) -> Plan:
        spec, upper_bound = state.spec, self.upper_bound(state)

        def future(stage: Array, values: Array) -> Array:
            function, units = self.rescale(spec, values)
            bound = units.to_reward(upper_bound(stage, function))
            return jnp.clip(bound, *extremes(values)) if self.standardise else bound

        return self.solve(state, self.rewards(key, state), future, lambda stage: spec.return_bound)

    def learn_model(
        self, key: Array, state: AgentState, episode: Trajectory, step: Array
    ) -> tuple[Any, Info, Array]:
        values = self.plan(key, state).values if episode.values is None else episode.values
        functions, units = jax.vmap(lambda values: self.rescale(state.spec, values))(values[1:])
        steps = Steps(
            episode.states, episode.actions, episode.next_states, episode.active, functions[:, None]
        )
        return self.regress(state, steps, units, step)
