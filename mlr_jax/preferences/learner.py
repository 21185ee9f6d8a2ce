"""The protocol between an exploration rule and a model that learns a utility from comparisons."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import earliest, first_fault
from mlr_jax.kernels.likelihoods import Likelihood


class Comparison(NamedTuple):
    """One round's arms and outcome. It is `accepted` unless refused, and `useful` unless a self-duel too."""

    inputs: Float[Array, "arms dim"]
    outcome: Float[Array, ""]
    accepted: Bool[Array, ""]
    useful: Bool[Array, ""]


class Beliefs(NamedTuple):
    """What is known of some points' utilities. A variance is a squared V^-1 norm.

    Attributes:
        mean: The estimates.
        variance: That of each point's features.
        gap_variance: `gap_variance(i, j)` is that of the difference between two points' features.
        whitened: Rows whose inner products are the covariances, if the model has finitely many features.
    """

    mean: Float[Array, "points"]
    variance: Float[Array, "points"]
    gap_variance: Callable[[Array, Array], Array]
    whitened: Float[Array, "points features"] | None = None

    @classmethod
    def of_whitened(cls, mean: Array, whitened: Array) -> "Beliefs":
        def gap_variance(first: Array, second: Array) -> Array:
            return ((whitened[first] - whitened[second]) ** 2).sum()

        return cls(mean, (whitened**2).sum(axis=1), gap_variance, whitened)

    @classmethod
    def of_independent(cls, mean: Array, variance: Array) -> "Beliefs":
        return cls(mean, variance, lambda i, j: jnp.where(i == j, 0, variance[i] + variance[j]))

    def variance_against(self, anchor: Array) -> Float[Array, "points"]:
        points = jnp.arange(self.mean.size, dtype=jnp.int32)
        return jnp.where(points == anchor, 0, jax.vmap(self.gap_variance, (0, None))(points, anchor))


class Recipe(struct.PyTreeNode):
    """What a variant of an algorithm asks of the fit and of V.

    Attributes:
        ridge: The fit minimises the loss plus ridge |theta|^2 / 2.
        prior: V starts as this times I.
        slope: Whether V weights each comparison by the link's slope, and so is the loss's curvature.
        diagonal: Whether only V's diagonal is kept.
        refit_every: Rounds between refits, or None for gaps that grow.
        network_form: How a network is scaled and penalised; see `NetworkLearner`.
    """

    ridge: Any
    prior: Any
    slope: bool = struct.field(pytree_node=False, default=False)
    diagonal: bool = struct.field(pytree_node=False, default=False)
    refit_every: int | None = struct.field(pytree_node=False, default=None)
    network_form: str = struct.field(pytree_node=False, default="practical")


class Learner(struct.PyTreeNode, abc.ABC):
    """A model put to learning one utility function. It holds settings, and its state is kept apart."""

    model: Any
    spec: BanditSpec
    recipe: Recipe
    likelihood: Likelihood = struct.field(pytree_node=False)

    @abc.abstractmethod
    def init(self, key: Array) -> Any: ...

    @abc.abstractmethod
    def believe(self, state: Any, inputs: Float[Array, "points dim"]) -> Beliefs: ...

    @abc.abstractmethod
    def update(self, state: Any, comparison: Comparison, step: Array) -> tuple[Any, Array]:
        """The new state and a status code. A comparison that is not accepted must change nothing."""

    def fit_all(
        self, key: Array, state: Any, inputs: Float[Array, "arms rounds dim"], outcomes: Array, count: Array
    ) -> tuple[Any, Array]:
        """Learn from the first `count` comparisons of a log alone. `state` is a warm start, or None."""

        def add(step: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            comparison = Comparison(inputs[:, step], outcomes[step], jnp.bool_(True), jnp.bool_(True))
            state, code = self.update(carry[0], comparison, step)
            return state, earliest(carry[1], code)

        return jax.lax.fori_loop(jnp.int32(0), count, add, (self.init(key), first_fault()))
