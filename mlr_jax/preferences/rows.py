"""Comparisons as rows of a ridge regression, and the protocol of the forms that V can take."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from mlr_jax.kernels.likelihoods import Likelihood
from mlr_jax.preferences.learner import Beliefs

# This keeps a working response finite. It changes the path of Newton's method, and not where it ends.
_LEAST_CURVATURE = 1e-10
# One online step may move a contrast at most this far past 0.
_OVERSHOOT = 4


class Rows(NamedTuple):
    """Row r of comparison n regresses targets[r, n] on the sum over its arms of weights x features.

    A tangent is whatever stands for a point's features: the features themselves, the factors of a
    gradient, or the input of a kernel.
    """

    tangents: Any  # a pytree with leading axes [arms, n]
    weights: Float[Array, "rows arms n"]
    targets: Float[Array, "rows n"]

    def contrast(self, values: Float[Array, "arms n size"]) -> Float[Array, "rows*n size"]:
        return sum_of_products(self.weights[..., None], values[None], 1).reshape(-1, values.shape[-1])


def sum_of_products(weights: Array, values: Array, axis: int) -> Array:
    """The sum of their product along a short axis. Spelled out, it is many times faster than a reduction."""
    pairs = zip(jnp.unstack(weights, axis=axis), jnp.unstack(values, axis=axis), strict=True)
    return functools.reduce(jnp.add, (weight * value for weight, value in pairs))


def flat(tangents: Any) -> Any:
    """Tangents with their two leading axes joined."""
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), tangents)


def design_rows(likelihood: Likelihood, tangents: Any, used: Bool[Array, "n"]) -> Rows:
    contrasts, _, curvature = likelihood.design()
    weights = jnp.where(used[None, None, :], (jnp.sqrt(curvature)[:, None] * contrasts)[..., None], 0)
    return Rows(tangents, weights, jnp.zeros_like(weights[:, 0]))


def newton_rows(
    likelihood: Likelihood,
    tangents: Any,
    used: Bool[Array, "n"],
    outcomes: Float[Array, "n"],
    utilities: Float[Array, "arms n"],
    fitted: Float[Array, "arms n"],
    cautious: bool = False,
    least: float = _LEAST_CURVATURE,
) -> Rows:
    """Rows whose squared error is the loss, to second order about `utilities`.

    `fitted` is the part of the utilities that the regression accounts for. A `cautious` row has more
    weight if its outcome was a surprise, because the loss is nearly flat there and a step would overshoot.
    """
    contrasts, score, curvature = jax.vmap(likelihood.expand, (1, 0), -1)(utilities, outcomes)
    if cautious:
        gaps = sum_of_products(contrasts, utilities[None], 1)
        curvature = jnp.maximum(curvature, abs(score) / (abs(gaps) + _OVERSHOOT))
    root = jnp.sqrt(jnp.maximum(curvature, least))
    weights = jnp.where(used[None, None, :], root[:, None, :] * contrasts, 0)
    targets = sum_of_products(weights, fitted[None], 1) + score / root
    return Rows(tangents, weights, jnp.where(used[None, :], targets, 0))


@dataclasses.dataclass(frozen=True)
class Form(abc.ABC):
    """A way to keep V = ridge I + sum(z z') over rows z, and the regression on those rows."""

    ridge: Any

    @property
    def block(self) -> int:
        """Comparisons that `rebuild` takes at a time."""
        return 64

    @abc.abstractmethod
    def empty(self, one: Rows, capacity: int) -> Any:
        """The state for up to `capacity` comparisons that are shaped like `one`."""

    @abc.abstractmethod
    def add(self, state: Any, rows: Rows, wanted: Array) -> tuple[Any, Array]:
        """Add one comparison, whose weights are 0 unless it is wanted. Also says whether that was sound."""

    @abc.abstractmethod
    def rebuild(self, state: Any, rows_of: Callable[[Array, int], Rows], count: Array) -> tuple[Any, Array]:
        """Start again from `count` comparisons, which `rows_of(block, size)` gives a block at a time."""

    @abc.abstractmethod
    def believe(self, state: Any, tangents: Any) -> Beliefs: ...

    def must_rebuild(self, count: Array) -> Any:
        """Whether the comparison that makes this count cannot simply be added."""
        return False
