"""The protocol of an environment."""

import abc
from typing import Any

from flax import struct
from jaxtyping import Array, Float

from mlr_jax.core.config import Config
from mlr_jax.core.numerics import epsilon
from mlr_jax.core.specs import Spec

Metrics = dict[str, Array]

_ROUNDINGS = 8


class Scene(struct.PyTreeNode):
    """One round as the environment knows it. The agent sees only the observation.

    Attributes:
        observation: `Arms`, a `Context`, or None in an MDP.
        means: Each arm's true mean reward, where it is known.
        variances: Each arm's true reward variance, where it is known.
        private: Anything else that `respond` needs.
    """

    observation: Any
    means: Float[Array, "arms"] | None = None
    variances: Float[Array, "arms"] | None = None
    private: Any = None

    def audit_upper_bounds(self, bounds: Any) -> Metrics:
        """Whether every available arm's true mean is under its bound, if the means are known."""
        if self.means is None:
            return {}
        # A finite class's bound can be the true mean itself, computed in another order.
        broken = self.means - _ROUNDINGS * epsilon() * abs(self.means) > bounds
        if self.observation.available is not None:
            broken &= self.observation.available
        return {"mean_bound_held": ~broken.any()}


class Environment(Config, abc.ABC):
    """A problem, written for one seed and one round. All methods but `spec` run under jit."""

    @abc.abstractmethod
    def spec(self, rounds: int) -> Spec:
        """What the agent is told."""

    @abc.abstractmethod
    def init(self, key: Array, spec: Any) -> Any:
        """Draw this seed's instance. Returns the environment's state, a pytree of arrays."""

    @abc.abstractmethod
    def observe(self, key: Array, state: Any, step: Array) -> Scene:
        """Draw round `step`, counted from 0."""

    @abc.abstractmethod
    def respond(self, key: Array, state: Any, scene: Scene, action: Any) -> tuple[Any, Any, Metrics]:
        """The next state, the feedback, and this round's share of each metric, such as "regret"."""

    def totals(self, state: Any) -> Metrics:
        """Cumulative metrics that are not sums over rounds, such as regret in hindsight."""
        return {}
