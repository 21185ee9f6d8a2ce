"""DistUCB, of Wang, Oertell, Agarwal, Kallus and Sun (ICML 2024), in its exact form for a finite class."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import xlogy
from jaxtyping import Array, Float

from mlr_jax.agents.contextual.bounded import BoundedAgent, range_units
from mlr_jax.core.agent import Agent, AgentState, Info
from mlr_jax.core.config import function, part, real
from mlr_jax.core.model import Estimate
from mlr_jax.core.numerics import as_float, float_dtype
from mlr_jax.core.observations import Decision, Observation, Sample
from mlr_jax.core.registry import register, register_as
from mlr_jax.core.specs import BanditSpec, Spec, expect_shape
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.models.finite import Finite
from mlr_jax.models.groups import count_heads, head_of, over_arms, with_head


@register
class DistUCB(BoundedAgent):
    """Optimism over the candidate reward distributions whose likelihood is near the best.

    A candidate is kept while its log-likelihood is within `bonus` log(rounds x candidates / delta) of the
    largest. An arm's score is its largest mean among those kept.

    Args:
        model: The candidates' means.
        log_prob: `log_prob(row, x, reward)` gives a candidate's log density or log chance of a reward. By
            default a reward is taken as Bernoulli across its range, which is exact if it has two values.
        bonus: A multiplier on the threshold.
        delta: The failure probability.
    """

    model: Finite = part(Finite)
    log_prob: Callable[[Array, Array, Array], Array] | None = function(None)
    bonus: float = real(0.3, at_least=0)
    delta: float = real(0.05, above=0, below=1)
    scores_are_bounds = True

    @classmethod
    def paper(cls, *arguments: Any, **named: Any) -> "PaperDistUCB":
        """The algorithm with its theorem's threshold."""
        return PaperDistUCB(*arguments, **named)

    def validate(self, spec: Spec) -> None:
        (BoundedAgent if self.log_prob is None else Agent).validate(self, spec)

    def start(self, key: Array, spec: BanditSpec) -> Float[Array, "heads candidates"]:
        """Each candidate's log-likelihood less the largest."""
        return jnp.zeros((count_heads(spec), len(self.model.parameters)), float_dtype())

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        events = math.log(state.spec.rounds * len(self.model.parameters))
        kept = state.learned >= -self.bonus * (events - jnp.log(self.delta))

        def bound(kept: Array, x: Array) -> Estimate:
            largest = jnp.where(kept, self.model.evaluate(x), -jnp.inf).max(keepdims=True)
            return Estimate(largest, jnp.zeros_like(largest))

        scores = over_arms(bound, kept, observation).mean[:, 0]
        action, probs = masked_argmax(key, scores, observation.available)
        return Decision(action, scores, probs)

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Array, Info, Array]:
        old = head_of(state.learned, sample.point.arm)
        new = old + self._log_likelihoods(state.spec, sample.point.x, sample.feedback)
        failed = (sample.weight > 0) & ~jnp.isfinite(new.max())
        new = jnp.where((sample.weight > 0) & ~failed, new - new.max(), old)
        return (
            with_head(state.learned, sample.point.arm, new),
            {},
            first_fault((failed, Code.IMPOSSIBLE_REWARD)),
        )

    def _log_likelihoods(self, spec: BanditSpec, x: Array, reward: Array) -> Float[Array, "candidates"]:
        if (log_prob := self.log_prob) is None:
            units = range_units(spec, centre=0)
            outcome, chances = (
                jnp.clip(units.to_target(part), 0, 1) for part in (reward, self.model.evaluate(x))
            )
            return xlogy(outcome, chances) + xlogy(1 - outcome, 1 - chances)

        def one(row: Array) -> Array:
            return as_float(expect_shape("the value of log_prob", log_prob(row, x, reward), ()))

        return jax.vmap(one)(as_float(self.model.parameters))


@register_as("DistUCB.paper")
class PaperDistUCB(DistUCB):
    """DistUCB with its theorem's threshold. See `DistUCB`."""

    bonus: float = real(1.0, at_least=0)
