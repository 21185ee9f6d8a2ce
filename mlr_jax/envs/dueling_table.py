"""Duels among the rows of a table."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.config import choice, real, size
from mlr_jax.core.environment import Metrics, Scene
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Arms
from mlr_jax.core.registry import register
from mlr_jax.core.specs import LINKS, BanditSpec
from mlr_jax.envs.comparisons import duel_outcome, regrets
from mlr_jax.envs.table_source import TableSource


@register
class DuelingTable(TableSource):
    """Each round's arms are random rows of a table, and one of its columns is their hidden utility.

    Rows are drawn with replacement, and encoded as in `TableBandit`. Regret is in the column's own units.

    Args:
        path: A file, a data frame or an array.
        label: The column of numbers that is the utility. Higher is better.
        arms: Rows in each round.
        scale: The first row wins with chance link(scale x its lead in utility).
        link: "logistic" or "thurstone".
        ties: The chance that two equal rows tie. The other arguments are those of `TableBandit`.
    """

    numeric_label: ClassVar[bool] = True

    arms: int = size(5)
    scale: float = real(1.0, above=0)
    link: str = choice(*LINKS)
    ties: float = real(0.0, at_least=0, at_most=1)

    def spec(self, rounds: int) -> BanditSpec:
        dim = self.contexts.shape[1]
        return BanditSpec(
            self.arms, dim, rounds, feedback="duel", feature_norm=self.feature_norm, link=self.link
        )

    def init(self, key: Array, spec: BanditSpec) -> None:
        return None

    def observe(self, key: Array, state: None, step: Array) -> Scene:
        rows = jax.random.randint(key, (self.arms,), 0, self.rows, jnp.int32)
        return Scene(Arms(as_float(self.contexts[rows])), as_float(self.answers[rows]))

    def respond(self, key: Array, state: None, scene: Scene, action: Array) -> tuple[None, Array, Metrics]:
        assert scene.means is not None
        first, second = scene.means[action]
        outcome = duel_outcome(key, self.scale * (first - second), self.link, self.ties)
        return state, outcome, regrets(scene.means, action)
