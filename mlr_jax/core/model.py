"""The protocol of a model: a function class with a weighted fit and a width."""

import abc
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.config import Config
from mlr_jax.core.errors import InputError
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.specs import BanditSpec


class Estimate(NamedTuple):
    """Each level's prediction f_hat(x) and width D(x). The level is the last axis."""

    mean: Float[Array, "*arms levels"]
    width: Float[Array, "*arms levels"]


class Complexity(NamedTuple):
    """What a theorem needs to know about a class, at the scale 1 / rounds.

    Attributes:
        eluder: The eluder dimension.
        log_cover: The logarithm of the covering number.
        ridge_per_lambda: The ridge that makes the model's width D of (3.1), divided by lambda.
    """

    eluder: float
    log_cover: float
    ridge_per_lambda: float = 1.0

    @classmethod
    def of_ball(cls, parameters: int, norm: float, longest_features: float, rounds: int) -> "Complexity":
        """A linear class whose parameter has at most this norm. Both measures are of order p log(B T)."""
        order = parameters * math.log1p(2 * norm * longest_features * rounds)
        return cls(eluder=order, log_cover=order, ridge_per_lambda=1 / (2 * norm) ** 2)


class Units(NamedTuple):
    """How an agent rescales what it regresses. A class whose functions have units of their own needs this."""

    offset: Any = 0.0
    scale: Any = 1.0

    def to_target(self, value: Array) -> Array:
        return (value - self.offset) / self.scale

    def to_reward(self, target: Array) -> Array:
        return self.offset + self.scale * target


class Model(Config, abc.ABC):
    """A bank of independent weighted regressions over one function class, one for each level.

    Level l minimises the sum over its samples of weight^2 (f(x) - target)^2. Rules with one
    regression use a bank of one level.
    """

    @abc.abstractmethod
    def init(
        self, key: Array, spec: BanditSpec, ridge: Float[Array, "levels"], units: Units = Units()
    ) -> Any:
        """An empty bank with one level for each ridge."""

    @abc.abstractmethod
    def predict_at(self, state: Any, point: Point) -> Estimate:
        """Estimates of shape [levels] at one arm."""

    @abc.abstractmethod
    def update(
        self, state: Any, point: Point, target: Array, weight: Array, level: Array, step: Array
    ) -> tuple[Any, Array]:
        """The bank with a sample added to one level (counted from 0), and a status code.

        A weight of 0 must leave the state as it was, and a code other than OK means that the sample was
        not learned. `step` is the round, for models that refit on a schedule.
        """

    def predict(self, state: Any, observation: Observation, arms: int) -> Estimate:
        """Estimates of shape [arms, levels]. Override it if arms can share work."""
        points = jax.vmap(observation.point)(jnp.arange(arms, dtype=jnp.int32))
        return jax.vmap(self.predict_at, (None, 0))(state, points)

    def perturb(self, key: Array, state: Any, observation: Observation, arms: int) -> Estimate:
        """Like `predict`, but `width` is a zero-mean Gaussian draw with the width as its spread.

        The draws are independent across arms unless the model knows their covariance.
        """
        mean, width = self.predict(state, observation, arms)
        return Estimate(mean, width * jax.random.normal(key, width.shape, jnp.float32).astype(width.dtype))

    def complexity(self, spec: BanditSpec) -> Complexity:
        """The class's size, for agents that use a theorem's constants."""
        raise InputError(
            f"this {type(self).__name__} has no stated complexity, which a theorem's constants need; "
            "use a model of fixed size"
        )
