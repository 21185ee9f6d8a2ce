"""What all dueling agents share: how a duel or a ranking is learned."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.agents.utility import UtilityAgent
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Observation, Point, Sample
from mlr_jax.core.specs import BanditSpec
from mlr_jax.preferences.learner import Beliefs, Comparison, Learner


class Duelist(UtilityAgent):
    accepts: ClassVar[tuple[str, ...]] = ("duel",)

    def start(self, key: Array, spec: BanditSpec) -> Any:
        return self._joint_learner(spec).init(key)

    def beliefs(self, state: AgentState, observation: Observation) -> Beliefs:
        spec = state.spec
        features = jnp.broadcast_to(jnp.asarray(observation.features), (spec.arms, spec.dim))
        inputs = self._inputs(spec, Point(features, jnp.arange(spec.arms, dtype=jnp.int32)))
        return self._joint_learner(spec).believe(state.learned, inputs)

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Any, Info, Array]:
        spec, arms = state.spec, sample.point.arm
        inputs, outcome = self._inputs(spec, sample.point), sample.feedback
        if spec.kind == "ranking":
            places = jnp.full(spec.slate, spec.ranked, jnp.int32)
            places = places.at[sample.feedback].set(jnp.arange(spec.ranked, dtype=jnp.int32))
            inputs, outcome = inputs[jnp.argsort(places)], as_float(1)
        accepted = sample.weight > 0
        comparison = Comparison(inputs, outcome, accepted, useful=accepted & (arms != arms[0]).any())
        learned, code = self._joint_learner(spec).update(state.learned, comparison, step)
        return learned, {}, code

    def _joint_learner(self, spec: BanditSpec) -> Learner:
        if not self.has_own_parameters(spec):
            return self.learner(spec)
        return self.learner(spec.replace(dim=spec.arms * (spec.dim + self._has_intercept)))

    def _inputs(self, spec: BanditSpec, points: Point) -> Float[Array, "points size"]:
        """A duel ties two arms' parameters together, so arms with their own get blocks of one long input."""
        if not self.has_own_parameters(spec):
            return points.x
        x = jnp.pad(points.x, ((0, 0), (0, int(self._has_intercept))), constant_values=spec.feature_norm)
        own = jax.nn.one_hot(points.arm, spec.arms, dtype=bool)
        return jnp.where(own[:, :, None], x[:, None, :], 0).reshape(len(x), -1)

    @property
    def _has_intercept(self) -> bool:
        return getattr(self.model, "intercept", True)
