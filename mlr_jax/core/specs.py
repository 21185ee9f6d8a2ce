"""Specs: what an agent is told about a problem, and the checks that its inputs must pass."""

import abc
import math
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import Config, as_number, checked, choice, flag, real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float, dot_rows, epsilon, is_traced
from mlr_jax.core.observations import Arms, Context, Observation, Point, Sample
from mlr_jax.core.status import Code, earliest, first_fault

LINKS = ("logistic", "thurstone")


class Spec(Config, abc.ABC):
    """What an agent knows of a problem before it starts. A subclass has the field `rounds`."""

    if TYPE_CHECKING:
        rounds = 0

    @property
    @abc.abstractmethod
    def kind(self) -> str:
        """The kind of feedback: "reward", "binary", "duel", "ranking" or "episode"."""

    @abc.abstractmethod
    def prepare(self, observation: Any) -> Any:
        """The observation with the library's dtypes. Raises on a wrong type or shape."""

    @abc.abstractmethod
    def screen(self, observation: Any, action: Any, feedback: Any) -> tuple[Any, Array]:
        """The round's data as an agent should learn it, and a status code.

        The data of a refused round is finite and has no weight.
        """


def expect_shape(name: str, value: Any, shape: tuple[int, ...], axes: str = "") -> Array:
    try:
        array = jnp.asarray(value)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or an array, got {type(value).__name__}") from None
    if array.shape != shape:
        wanted = f"{shape} = {axes} from the spec" if axes else f"{shape}"
        raise InputError(f"{name} must have shape {wanted}, got {array.shape}")
    return array


def expect_integers(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    array = expect_shape(name, value, shape)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise InputError(f"{name} must be an integer, got {array.dtype}")
    return array.astype(jnp.int32)


def accept_range(value: Any) -> tuple[float, float]:
    if np.shape(value) != (2,):
        raise InputError(f"must be a pair (low, high), got {value!r}")
    low, high = map(as_number, value)
    if not low < high:
        raise InputError(f"must have low < high, got {(low, high)}")
    return low, high


class BanditSpec(Spec):
    """A bandit problem.

    Args:
        arms: Arms in each round. Mask the unused ones if their number varies.
        dim: Length of a feature vector or context.
        rounds: The horizon.
        reward_range: Bounds on every reward. Infinite bounds suit agents that do not use them.
        feedback: "reward"; "binary" for rewards that are 0 or 1; or "duel", where the action is a
            pair and the feedback is 1 if the first arm won, 0 if it lost and 0.5 for a tie.
        context: Whether observations are a `Context` and not `Arms`.
        feature_norm: The typical length of a feature vector. Models size their priors by it.
        link: How a utility, or the gap between two, gives the chance of a 1: "logistic" or "thurstone".
    """

    arms: int = size()
    dim: int = size()
    rounds: int = size(10_000)
    reward_range: Any = checked((0.0, 1.0), accept_range, leaf=True)
    feedback: str = choice("reward", "binary", "duel")
    context: bool = flag(False)
    feature_norm: float = real(1.0, above=0)
    link: str = choice(*LINKS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.feedback != "reward" and not is_traced(self.reward_range) and self.reward_range != (0, 1):
            raise InputError(f"BanditSpec: {self.feedback} feedback needs reward_range=(0, 1)")

    @property
    def kind(self) -> str:
        return self.feedback

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (2,) if self.feedback == "duel" else ()

    @property
    def is_bounded(self) -> bool:
        return all(map(math.isfinite, self.reward_range))

    def prepare(self, observation: Any) -> Observation:
        if not isinstance(observation, Arms | Context):
            raise InputError("wrap the observation as mlr.Arms(features) or mlr.Context(x)")
        if isinstance(observation, Context) != self.context:
            raise InputError(
                f"this state is for {'Context' if self.context else 'Arms'} observations, got "
                f"{type(observation).__name__}; start from BanditSpec(..., context={not self.context})"
            )
        available = observation.available
        if available is not None:
            available = expect_shape("the mask", available, (self.arms,), "(arms,)")
            if available.dtype != bool:
                raise InputError(f"the mask must be boolean (True = may be played), got {available.dtype}")
        variances = observation.variances
        if variances is not None:
            variances = as_float(expect_shape("variances", variances, (self.arms,), "(arms,)"))
        if isinstance(observation, Context):
            x = expect_shape("x", observation.x, (self.dim,), "(dim,)")
            return Context(as_float(x), available, variances)
        features = expect_shape("features", observation.features, (self.arms, self.dim), "(arms, dim)")
        return Arms(as_float(features), available, variances)

    def screen(self, observation: Observation, action: Any, feedback: Any) -> tuple[Sample, Array]:
        action = expect_integers("the action", action, self.action_shape)
        feedback, allowed = self._read_feedback(feedback)
        available = jnp.asarray(True if observation.available is None else observation.available)
        playable = (action >= 0) & (action < self.arms)
        if observation.available is not None:
            playable &= available.at[action].get(mode="clip")
        x = observation.point(action).x
        # One cheap product shows a NaN or infinity in any arm.
        products = dot_rows(jnp.asarray(observation.features), x.reshape(-1, self.dim)[0])
        code = first_fault(
            (~available.any(), Code.NO_ARM_AVAILABLE),
            (~playable.all(), Code.INVALID_ACTION),
            ((available & ~jnp.isfinite(products)).any(), Code.NONFINITE_FEATURES),
            (~jnp.isfinite(feedback).all(), Code.NONFINITE_FEEDBACK),
            (~allowed, Code.FEEDBACK_OUT_OF_RANGE),
        )
        variance = None
        if observation.variances is not None:
            variance = jnp.asarray(observation.variances).at[action].get(mode="clip")
            valid = (jnp.isfinite(variance) & (variance >= 0)).all()
            code = earliest(code, first_fault((~valid, Code.INVALID_VARIANCE)))
            variance = jnp.where(code == Code.OK.value, variance, 0)
        ok = code == Code.OK.value
        point = Point(jnp.where(ok, x, 0), jnp.where(ok, action, 0))
        return Sample(point, jnp.where(ok, feedback, 0), as_float(ok), variance), code

    def _read_feedback(self, feedback: Any) -> tuple[Array, Array]:
        """The feedback as an array, and whether it is one that the problem can give."""
        feedback = as_float(expect_shape("the reward or feedback", feedback, ()))
        if self.feedback == "binary":
            return feedback, (feedback == 0) | (feedback == 1)
        low, high = self.reward_range
        # A reward computed to lie on a bound may round to just beyond it.
        slack = 2 * epsilon() * (jnp.nan_to_num(abs(low), posinf=0) + jnp.nan_to_num(abs(high), posinf=0))
        return feedback, (feedback >= low - slack) & (feedback <= high + slack)
