"""The protocol of OPO's models, which fit a kernel for each stage, and its form for finitely many states."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, choose
from mlr_jax.transitions.protocol import Steps, TransitionModel, unweighted


class Confidence(NamedTuple):
    """A confidence set's size.

    Attributes:
        root: The square root of the threshold on the squared distance from the fit.
        ridge: For the linear classes.
        ball: For a trained network, how far its weights may move.
    """

    root: ArrayLike
    ridge: ArrayLike
    ball: ArrayLike


class Samples(NamedTuple):
    """One sample for each stage but the last, whose next value is 0.

    `states` and `next_states` are as in a `Trajectory`, and `kernels` says which kernel each sample is for.
    """

    kernels: Int32[Array, "stages"]
    states: Array
    actions: Int32[Array, "stages"]
    next_states: Array
    active: Bool[Array, "stages"]
    functions: Float[Array, "stages states"]

    def targets(self, spec: MDPSpec) -> Float[Array, "stages"]:
        return (spec.grid.shares(spec.position(self.next_states)) * self.functions).sum(axis=1)


# From a kernel's number and a function of the next state to an upper bound on its expectation.
Optimist = Callable[[Array, Float[Array, "states"]], Float[Array, "actions states"]]


class StageModel(abc.ABC):
    """Value-targeted regressions for `count` kernels of one class. It is built while tracing."""

    def __init__(self, model: Any, spec: MDPSpec, count: int) -> None:
        self.model, self.spec, self.count = model, spec, count

    @abc.abstractmethod
    def init(self, key: Array, confidence: Confidence) -> Any: ...

    @abc.abstractmethod
    def optimist(self, state: Any, confidence: Confidence) -> Optimist: ...

    @abc.abstractmethod
    def learn(self, state: Any, samples: Samples, confidence: Confidence, clock: Array) -> tuple[Any, Array]:
        """The new state and a status code. If no sample is active, nothing may change."""

    @abc.abstractmethod
    def log_cover(self, ball: ArrayLike) -> Any:
        """The logarithm of the class's covering number, at the scale 1 / (episodes x horizon)."""

    def validate(self) -> None:  # noqa: B027
        """Raise if the class does not fit the problem."""

    def allow_for_ball(self, confidence: Confidence) -> Confidence:
        """The paper's set is an ellipsoid cut by the ball. A ridge's ellipsoid must be wider than it."""
        return confidence._replace(root=confidence.root + 2 * jnp.sqrt(confidence.ridge) * confidence.ball)

    def cover_of_ball(self, parameters: int, ball: ArrayLike) -> Array:
        return parameters * jnp.log1p(2 * as_float(ball) * float(self.spec.rounds * self.spec.horizon))


class FiniteStages(StageModel):
    """Any of ML-VTR's classes of kernels, with one level."""

    model: TransitionModel

    def validate(self) -> None:
        self.model.validate(self.spec)

    def init(self, key: Array, confidence: Confidence) -> Any:
        ridges = jnp.full((self.count, 1), as_float(confidence.ridge / self.model.norm(self.spec) ** 2))
        return jax.vmap(lambda ridge: self.model.init(key, self.spec, ridge))(ridges)

    def optimist(self, state: Any, confidence: Confidence) -> Optimist:
        def bound(kernel: Array, function: Array) -> Array:
            own = jax.tree.map(lambda leaf: leaf[kernel], state)
            mean, width = self.model.predict(own, self.spec, function)
            return mean[0] + confidence.root * width[0]

        return bound

    def learn(self, state: Any, samples: Samples, confidence: Confidence, clock: Array) -> tuple[Any, Array]:
        steps = Steps(*samples[1:-1], samples.functions[:, None])
        steps = jax.tree.map(lambda part: part.reshape(self.count, -1, *part.shape[1:]), steps)

        def learn(own: Any, steps: Steps) -> Any:
            return self.model.learn(own, self.spec, steps, unweighted, None, clock)

        learned, _, codes = jax.vmap(learn)(state, steps)
        return choose(samples.active.any() & ~codes.any(), learned, state), codes.max()

    def log_cover(self, ball: ArrayLike) -> Any:
        return self.model.complexity(self.spec).log_cover
