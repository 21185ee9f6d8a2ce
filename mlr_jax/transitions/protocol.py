"""The protocol of a class of kernels, seen through the predictions f(s, a, V) = [P V](s, a)."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from mlr_jax.core.config import Config
from mlr_jax.core.errors import InputError
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Complexity, Estimate
from mlr_jax.core.numerics import as_float


class Steps(NamedTuple):
    """An episode's samples. Each step gives one for each function of the next state that is regressed."""

    states: Int32[Array, "horizon"]
    actions: Int32[Array, "horizon"]
    next_states: Int32[Array, "horizon"]
    active: Bool[Array, "horizon"]
    functions: Float[Array, "horizon functions states"]

    @property
    def targets(self) -> Float[Array, "horizon functions"]:
        return jnp.take_along_axis(self.functions, self.next_states[:, None, None], 2, mode="clip")[..., 0]


class Placed(NamedTuple):
    """Where each sample went, with every level's estimate at it as the step began."""

    levels: Int32[Array, "horizon functions"]  # from 1, with 0 for a sample that was dropped
    weights: Float[Array, "horizon functions"]
    before: Estimate  # [horizon, functions, levels]


# From a sample's widths and its entry of `hints` to its level, counted from 1, and its weight.
Place = Callable[[Float[Array, "levels"], Any], tuple[Array, Array]]
Predictor = Callable[[Float[Array, "states"]], Estimate]


class TransitionModel(Config, abc.ABC):
    """A bank of weighted value-targeted regressions over one class of kernels, one for each level."""

    @abc.abstractmethod
    def init(self, key: Array, spec: MDPSpec, ridges: Float[Array, "levels"]) -> Any:
        """An empty bank."""

    @abc.abstractmethod
    def predictor(self, state: Any, spec: MDPSpec) -> Predictor:
        """The map from V to estimates of P V, of shape [levels, actions, states]. A plan calls it often."""

    def predict(self, state: Any, spec: MDPSpec, values: Float[Array, "states"]) -> Estimate:
        """For a single function, which does not repay what a `predictor` prepares."""
        return self.predictor(state, spec)(values)

    @abc.abstractmethod
    def predict_at(self, state: Any, spec: MDPSpec, steps: Steps) -> Estimate:
        """Estimates of shape [horizon, functions, levels]."""

    @abc.abstractmethod
    def learn(
        self, state: Any, spec: MDPSpec, steps: Steps, place: Place, hints: Any, clock: Array
    ) -> tuple[Any, Placed, Array]:
        """Add the active steps in order. `hints` has leading axes [horizon, functions].

        Returns the bank, where the samples went, and a status code. `clock` is the episode.
        """

    def validate(self, spec: MDPSpec) -> None:
        """Raise if the class does not fit this problem."""

    def norm(self, spec: MDPSpec) -> Any:
        """A bound on the length of the parameters that one prediction reads."""
        return 1.0

    def blocks(self, spec: MDPSpec) -> int:
        """The number of separate sets of such parameters."""
        return 1

    def complexity(self, spec: MDPSpec) -> Complexity:
        """The class's size, for agents that use a theorem's constants."""
        raise InputError(f"{type(self).__name__} has no stated complexity, which a theorem's constants need")


def unweighted(widths: Array, hint: None) -> tuple[Array, Array]:
    return jnp.int32(1), as_float(1)


def place_active(place: Place, widths: Array, hints: Any, active: Array) -> tuple[Array, Array]:
    """Levels and weights for all of one step's samples. A step that is not active gets 0 for both."""
    levels, weights = jax.vmap(place)(widths, hints)
    return jnp.where(active, levels, 0), jnp.where(active, weights, 0)
