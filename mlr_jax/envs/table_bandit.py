"""A labelled table as a contextual bandit."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int32

from mlr_jax.core.config import flag
from mlr_jax.core.environment import Metrics, Scene
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Context
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.envs.table_source import TableSource


class Deck(struct.PyTreeNode):
    """A Fisher-Yates shuffle in progress, which deals one row a round."""

    order: Int32[Array, "rows"]


@register
class TableBandit(TableSource):
    """Each row of a table is a `Context`, each class an arm, and the right class earns 1.

    Rows are shuffled for each seed. Numbers are standardised, categories are one-hot, and the context
    ends with a constant 1. Regret counts the mistakes.

    Args:
        path: A delimited text file with a header, in UTF-8, gzipped if its name ends in .gz.
        label: The column that holds the class.
        ignore: Columns to leave out.
        categorical: Columns to treat as categories although they hold numbers.
        match_case: Whether "Yes" and "yes" differ. By default a column with both is refused.
        decimal: The decimal mark, "." or ",". By default it is read from each column, or refused if unclear.
        repeat: Whether a run may outlast the rows, which are then shuffled and dealt again.
    """

    repeat: bool = flag(False)

    def spec(self, rounds: int) -> BanditSpec:
        if rounds > self.rows and not self.repeat:
            raise InputError(
                f"{self.path} has {self.rows} rows, fewer than {rounds} rounds; "
                f"run at most {self.rows} rounds, or pass repeat=True to deal the rows again"
            )
        return BanditSpec(
            arms=len(self.classes),
            dim=self.contexts.shape[1],
            rounds=rounds,
            feedback="binary",
            context=True,
            feature_norm=self.feature_norm,
        )

    def init(self, key: Array, spec: BanditSpec) -> Deck:
        return Deck(jnp.arange(self.rows, dtype=jnp.int32))

    def observe(self, key: Array, state: Deck, step: Array) -> Scene:
        dealt = step % self.rows
        drawn = jax.random.randint(key, (), dealt, self.rows, jnp.int32)
        swap = jnp.stack([drawn, dealt])
        rows = state.order[swap]
        return Scene(Context(as_float(self.contexts[rows[0]])), private=(swap, rows))

    def respond(self, key: Array, state: Deck, scene: Scene, action: Array) -> tuple[Deck, Array, Metrics]:
        swap, rows = scene.private
        reward = as_float(action == self.answers[rows[0]])
        return Deck(state.order.at[swap].set(rows[::-1])), reward, {"regret": 1 - reward}
