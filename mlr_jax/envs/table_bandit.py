"""A labelled table as a contextual bandit."""

from jaxtyping import Array

from mlr_jax.core.config import flag
from mlr_jax.core.environment import Metrics, Scene
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Context
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.envs.table_source import TableSource
from mlr_jax.kernels.shuffles import Shuffle, shuffle


@register
class TableBandit(TableSource):
    """Each row of a table is a `Context`, each class an arm, and the right class earns 1.

    Rows are shuffled for each seed. Numbers are standardised, categories are one-hot, and the context
    ends with a constant 1. Regret counts the mistakes.

    Args:
        path: Delimited UTF-8 text, gzipped if its name ends in .gz; a .parquet or .npy file; or a data
            frame or 2-D array.
        label: The column that holds the class, by name or position, or an array of the classes.
        ignore: Columns to leave out.
        categorical: Columns to treat as categories although they hold numbers.
        numeric: Columns to keep as numbers although they look like identifiers.
        header: Whether a text file names its columns. Unnamed ones are 0, 1, 2 and so on.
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

    def init(self, key: Array, spec: BanditSpec) -> Shuffle:
        return shuffle(key, self.rows)

    def observe(self, key: Array, state: Shuffle, step: Array) -> Scene:
        row, move = state.deal(key, step)
        return Scene(Context(as_float(self.contexts[row])), private=(row, move))

    def respond(
        self, key: Array, state: Shuffle, scene: Scene, action: Array
    ) -> tuple[Shuffle, Array, Metrics]:
        row, move = scene.private
        reward = as_float(action == self.answers[row])
        return state.after(move), reward, {"regret": 1 - reward}
