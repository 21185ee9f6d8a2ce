"""The chance of a comparison's outcome, given the utilities of the arms in it."""

import abc
import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from jaxtyping import Array, Float

from mlr_jax.core.numerics import as_float


def win_probability(gap: Array, link: str) -> Array:
    """mu(gap): the logistic function (Bradley-Terry) or the normal distribution function (Thurstone)."""
    return jax.nn.sigmoid(gap) if link == "logistic" else norm.cdf(gap)


class Expansion(NamedTuple):
    """The loss to second order, as a sum of -score d + curvature d^2 / 2 over changes d of the contrasts."""

    contrasts: Float[Array, "rows arms"]
    score: Float[Array, "rows"]
    curvature: Float[Array, "rows"]


@dataclasses.dataclass(frozen=True)
class Likelihood(abc.ABC):
    arms: int

    @property
    def rows(self) -> int:
        return max(1, self.arms - 1)

    @abc.abstractmethod
    def loss(self, utilities: Float[Array, "arms"], outcome: Array) -> Array:
        """The negative log-likelihood."""

    @abc.abstractmethod
    def expand(self, utilities: Float[Array, "arms"], outcome: Array) -> Expansion: ...

    @abc.abstractmethod
    def design(self) -> Expansion:
        """The papers' weights in V, which depend on neither the fit nor the outcome."""


@dataclasses.dataclass(frozen=True)
class WinOrLoss(Likelihood):
    """A duel of two arms, or binary feedback on one. The outcome is the first arm's share of a win."""

    link: str

    def loss(self, utilities: Array, outcome: Array) -> Array:
        gap = self._gap(utilities)
        if self.link == "logistic":
            return jax.nn.softplus(gap) - outcome * gap
        return -outcome * norm.logcdf(gap) - (1 - outcome) * norm.logcdf(-gap)

    def expand(self, utilities: Array, outcome: Array) -> Expansion:
        gap = self._gap(utilities)
        if self.link == "logistic":
            win, loss = jax.nn.sigmoid(gap), jax.nn.sigmoid(-gap)
            score, curvature = outcome * loss - (1 - outcome) * win, win * loss
        else:
            (rise, bend_if_won), (fall, bend_if_lost) = _normal_slopes(gap), _normal_slopes(-gap)
            score = outcome * rise - (1 - outcome) * fall
            curvature = outcome * bend_if_won + (1 - outcome) * bend_if_lost
        return Expansion(self.design().contrasts, score[None], curvature[None])

    def design(self) -> Expansion:
        return Expansion(as_float([[1, -1][: self.arms]]), as_float([0]), as_float([1]))

    def _gap(self, utilities: Array) -> Array:
        return utilities[0] - utilities[1] if self.arms == 2 else utilities[0]


def _normal_slopes(gap: Array) -> tuple[Array, Array]:
    """The first derivative of log Phi, and minus the second."""
    near, far = jnp.maximum(gap, -8), jnp.maximum(-gap, 8)
    # Far below 0 the direct formula cancels, and a continued fraction does not.
    tail = 1 / (far + 2 / (far + 3 / (far + 4 / (far + 5 / (far + 6 / far)))))
    slope = jnp.where(gap < -8, far + tail, norm.pdf(near) / norm.cdf(near))
    return slope, slope * jnp.where(gap < -8, tail, slope + gap)


@dataclasses.dataclass(frozen=True)
class PlackettLuce(Likelihood):
    """Arms in finishing order, of which only the first `ranked` places are known. The outcome is unused.

    Contrast j is arm j against the softmax average of the arms after it. These contrasts make the
    Hessian of every stage diagonal at once.
    """

    ranked: int

    def loss(self, utilities: Array, outcome: Array) -> Array:
        return (jax.lax.cumlogsumexp(utilities, reverse=True) - utilities)[: self.ranked].sum()

    def expand(self, utilities: Array, outcome: Array) -> Expansion:
        row, arm = np.ogrid[: self.rows, : self.arms]
        remaining = jax.lax.cumlogsumexp(utilities, reverse=True)
        later = jnp.exp(jnp.where(arm > row, utilities[None, :] - remaining[1:, None], -jnp.inf))
        gaps = utilities[:-1] - remaining[1:]
        win, loss = jax.nn.sigmoid(gaps), jax.nn.sigmoid(-gaps)
        # The chance, summed over the stages so far, that a stage's winner is not among the arms before j.
        stages = (arm <= row) & (arm < self.ranked)
        reach = jnp.exp(jnp.where(stages, remaining[:-1, None] - remaining[None, :], -jnp.inf)).sum(axis=1)
        score = jnp.where(row[:, 0] < self.ranked, loss, 0)
        return Expansion(as_float(arm == row) - later, score, reach * win * loss)

    def design(self) -> Expansion:
        """Four times the Hessian at equal utilities, which is z z' for two arms."""
        contrasts, score, curvature = self.expand(as_float(np.zeros(self.arms)), as_float(0))
        return Expansion(contrasts, 0 * score, 4 * curvature)
