"""A fitted reward model: its estimates, its intervals, and the comparisons that it wants next."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.config import as_number
from mlr_jax.core.errors import InputError
from mlr_jax.kernels.likelihoods import win_probability
from mlr_jax.preferences.learner import Beliefs, Learner
from mlr_jax.rlhf.inputs import read_embeddings, read_outcomes, read_pairs
from mlr_jax.rlhf.queries import choose_pairs

_CHUNK = 256


class Difference(NamedTuple):
    """For each pair: the first's reward less the second's, an interval, and its standard deviation."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    deviation: np.ndarray


class Rewards(struct.PyTreeNode):
    """What `RewardModel.fit` returns. `ridge` is the one that it used."""

    learner: Learner
    state: Any
    ridge: float
    centre: np.ndarray

    def __repr__(self) -> str:
        return f"<Rewards of {self.learner.spec.dim}-dimensional embeddings, ridge {self.ridge:g}>"

    def reward(self, embeddings: Float[ArrayLike, "n dim"]) -> np.ndarray:
        """Each row's reward. Comparisons fix it only up to a constant."""
        return self._read(_means, read_embeddings("embeddings", embeddings, self.learner.spec.dim)[None])[0]

    def difference(self, first: ArrayLike, second: ArrayLike, level: float = 0.95) -> Difference:
        """Each pair's gap in reward, with the Laplace posterior's central interval at this level."""
        if not 0 < as_number(level) < 1:
            raise InputError(f"level must be between 0 and 1, got {level}")
        gap, variance = self._read(_gap_and_variance, read_pairs(first, second, self.learner.spec.dim))
        deviation = np.sqrt(variance)
        margin = statistics.NormalDist().inv_cdf((1 + level) / 2) * deviation
        return Difference(gap, gap - margin, gap + margin, deviation)

    def win_probability(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """The chance that the first wins, with a tie counted as half."""
        rewards = self._read(_means, read_pairs(first, second, self.learner.spec.dim))
        return np.asarray(win_probability(rewards[0] - rewards[1], self.learner.spec.link))

    def log_loss(self, first: ArrayLike, second: ArrayLike, outcomes: ArrayLike) -> float:
        """The mean negative log-likelihood. A guess of one half scores log 2."""
        rewards = self._read(_means, read_pairs(first, second, self.learner.spec.dim))
        outcomes = jnp.asarray(read_outcomes(outcomes, rewards.shape[1]))
        return float(
            np.asarray(self.learner.likelihood.loss(jnp.asarray(rewards), outcomes)).mean(dtype=float)
        )

    def choose_pairs(
        self,
        pool: Float[ArrayLike, "n dim"],
        count: int,
        *,
        groups: Any = None,
        candidates: ArrayLike | None = None,
        bonus: float | None = None,
    ) -> np.ndarray:
        """The next `count` different pairs to ask about, as rows of the pool, of shape [count, 2].

        Each is the one that would teach most, given that those before it will be answered too.

        Args:
            pool: Embeddings of the responses.
            count: The batch's size.
            groups: A label for each row, such as its prompt. Only rows of one group are paired.
            candidates: In place of groups, the pairs of rows that may be asked about.
            bonus: If given, use the paper's rule, which seeks good responses and not a good fit: pair a
                group's best with the rival whose lead plus `bonus` deviations is largest. Groups take turns.
        """
        pool = read_embeddings("pool", pool, self.learner.spec.dim)
        best_first = None if bonus is None else np.argsort(-self.reward(pool), kind="stable")
        return choose_pairs(
            self.learner, self.state, pool - self.centre, count, groups, candidates, bonus, best_first
        )

    def _read(self, reading: Callable[[Beliefs], Array], points: np.ndarray) -> np.ndarray:
        """`reading` of each column of points. Chunks of one size bound the memory, and compile once."""
        count = points.shape[1]
        padded = np.pad(points - self.centre, ((0, 0), (0, -count % _CHUNK), (0, 0)), mode="edge")
        chunks = np.split(padded, padded.shape[1] // _CHUNK, axis=1)
        return np.hstack([_read_chunk(reading, self.learner, self.state, chunk) for chunk in chunks])[
            :, :count
        ]


@partial(jax.jit, static_argnums=0)
def _read_chunk(reading: Callable[[Beliefs], Array], learner: Learner, state: Any, points: Array) -> Array:
    return reading(learner.believe(state, points.reshape(-1, points.shape[-1])))


def _means(beliefs: Beliefs) -> Array:
    return beliefs.mean.reshape(-1, _CHUNK)


def _gap_and_variance(beliefs: Beliefs) -> Array:
    first, second = jnp.arange(2 * _CHUNK, dtype=jnp.int32).reshape(2, _CHUNK)
    return jnp.stack(
        [beliefs.mean[first] - beliefs.mean[second], jax.vmap(beliefs.gap_variance)(first, second)]
    )
