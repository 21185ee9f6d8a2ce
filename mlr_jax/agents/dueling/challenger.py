"""The NDB rules: a greedy first arm, and an optimistic or sampled challenger."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.agents.dueling.duelist import Duelist
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.environment import Scene
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Decision, Observation
from mlr_jax.kernels.argmax import next_in_slate
from mlr_jax.kernels.draws import standard_normal
from mlr_jax.preferences.pending import Pending


class Challenger(Duelist):
    """The decision's scores are the second arm's.

    A slate of more than two is our extension: each further arm is chosen in the same way, after V has
    been given the duels of the first arm with the challengers so far.
    """

    accepts: ClassVar[tuple[str, ...]] = ("duel", "ranking")

    @abc.abstractmethod
    def score(self, key: Array, mean: Array, first: Array, spread: Array) -> Array:
        """Each arm's score as a challenger, where `spread` is nu sigma(x, x_1)."""

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        spec, beliefs = state.spec, self.beliefs(state, observation)
        slate, repeats = (spec.slate, spec.repeats) if spec.kind == "ranking" else (2, True)
        first_key, second_key, later_key = jax.random.split(key, 3)

        def challenge(key: Array, variance: Array, shown: Array) -> tuple[Array, Array, Array]:
            draw_key, tie_key = jax.random.split(key)
            scores = self.score(draw_key, beliefs.mean, first, self.multiplier(spec) * jnp.sqrt(variance))
            return *next_in_slate(tie_key, scores, observation.available, shown, repeats), scores

        def add_arm(carry: Any, turn: tuple[Array, Array]) -> tuple[Any, Array]:
            (last, shown, variance, pending), (slot, key) = carry, turn
            gap = beliefs.mean[last] - beliefs.mean[first]
            weight = jax.nn.sigmoid(gap) * jax.nn.sigmoid(-gap) if self.recipe().slope else as_float(1)
            pending = pending.add(slot, beliefs, last, first, weight)
            variance = jnp.maximum(variance - (pending.rows[slot] - pending.rows[slot, first]) ** 2, 0)
            arm, shown, _ = challenge(key, variance, shown)
            return (arm, shown, variance, pending), arm

        nothing = jnp.zeros(spec.arms, bool)
        first, shown = next_in_slate(first_key, beliefs.mean, observation.available, nothing, repeats)  # (2)
        variance = beliefs.variance_against(first)
        second, shown, scores = challenge(second_key, variance, shown)
        action = jnp.stack([first, second])
        if slate > 2:
            turns = jnp.arange(slate - 2, dtype=jnp.int32), jax.random.split(later_key, slate - 2)
            _, others = jax.lax.scan(
                add_arm, (second, shown, variance, Pending.room_for(slate - 2, beliefs)), turns
            )
            action = jnp.concatenate([action, others])
        return Decision(action, scores)


class OptimisticChallenger(Challenger):
    def score(self, key: Array, mean: Array, first: Array, spread: Array) -> Array:
        return mean + spread  # (3)

    def audit(self, decision: Decision, info: Info, scene: Scene) -> Info:
        """Whether no arm's true lead over the first is above its bound, as in Theorem 1."""
        if scene.means is None or decision.scores is None:
            return {}
        first = decision.action[0]
        return scene.audit_upper_bounds(decision.scores - decision.scores[first] + scene.means[first])


class SampledChallenger(Challenger):
    def score(self, key: Array, mean: Array, first: Array, spread: Array) -> Array:
        return mean - mean[first] + spread * standard_normal(key, mean.size)
