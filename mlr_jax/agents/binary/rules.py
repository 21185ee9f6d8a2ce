"""The rules for binary feedback, which act on the utility and not on the chance that it gives."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.utility import UtilityAgent
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.observations import Decision, Observation, Sample
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.kernels.draws import standard_normal
from mlr_jax.models.groups import stack
from mlr_jax.preferences.learner import Beliefs, Comparison


class BinaryAgent(UtilityAgent):
    """Arms with their own parameters each have a whole learner, stacked on a leading axis."""

    accepts: ClassVar[tuple[str, ...]] = ("binary",)

    def start(self, key: Array, spec: BanditSpec) -> Any:
        state = self.learner(spec).init(key)
        return stack(state, spec.arms) if self.has_own_parameters(spec) else state

    def beliefs(self, state: AgentState, observation: Observation) -> Beliefs:
        spec, learner = state.spec, self.learner(state.spec)
        features = jnp.broadcast_to(jnp.asarray(observation.features), (spec.arms, spec.dim))
        if not self.has_own_parameters(spec):
            return learner.believe(state.learned, features)
        mean, variance = jax.vmap(lambda own, x: learner.believe(own, x[None])[:2])(state.learned, features)
        return Beliefs.of_independent(mean[:, 0], variance[:, 0])

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Any, Info, Array]:
        spec, accepted = state.spec, sample.weight > 0

        def update(own: Any, played: Array) -> tuple[Any, Array]:
            comparison = Comparison(sample.point.x[None], sample.feedback, accepted, accepted & played)
            return self.learner(spec).update(own, comparison, step)

        if self.has_own_parameters(spec):
            played = jnp.arange(spec.arms, dtype=jnp.int32) == sample.point.arm
            learned, codes = jax.vmap(update)(state.learned, played)
        else:
            learned, codes = update(state.learned, accepted)
        return learned, {}, codes.max()


class OptimisticArm(BinaryAgent):
    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        beliefs = self.beliefs(state, observation)
        scores = beliefs.mean + self.multiplier(state.spec) * jnp.sqrt(beliefs.variance)  # (7)
        action, probs = masked_argmax(key, scores, observation.available)
        return Decision(action, scores, probs)


class SampledArm(BinaryAgent):
    def deviation(self, key: Array, beliefs: Beliefs) -> Array:
        return jnp.sqrt(beliefs.variance) * standard_normal(key, beliefs.mean.size)

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        draw_key, tie_key = jax.random.split(key)
        beliefs = self.beliefs(state, observation)
        scores = beliefs.mean + self.multiplier(state.spec) * self.deviation(draw_key, beliefs)
        action, _ = masked_argmax(tie_key, scores, observation.available)
        return Decision(action, scores)
