"""What a sweep returns."""

import dataclasses
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlr_jax.core.errors import FailedSeedsWarning
from mlr_jax.report.intervals import mean_and_half_width
from mlr_jax.sweep.trial import Trial

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True)
class Result:
    """A sequence of `Trial`s, one for each environment and agent, with the agents varying fastest.

    `experiment` describes what was run, with every argument spelled out and a hash of its data.
    """

    trials: tuple[Trial, ...]
    experiment: dict[str, Any]

    def __len__(self) -> int:
        return len(self.trials)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __getitem__(self, position: int) -> Trial:
        return self.trials[position]

    def __repr__(self) -> str:
        return self.summary().to_string(index=False)

    def summary_rows(self) -> list[dict[str, Any]]:
        """The rows of `summary` as plain Python values."""
        rows = []
        for trial in self.trials:
            row: dict[str, Any] = {"agent": trial.agent, "env": trial.env}
            row |= {"rounds": int(trial.recorded[-1]), "seeds": trial.status.size}
            for name, values in trial.metrics.items():
                row[name], row[f"{name}_ci95"] = map(float, mean_and_half_width(values[~trial.failed, -1]))
            row["failed_seeds"] = int(trial.failed.sum())
            rows.append(row | {"compile_seconds": trial.compile_seconds, "run_seconds": trial.run_seconds})
        return rows

    def summary(self) -> "pd.DataFrame":
        """A row for each trial, with each metric's final mean and the half-width of its 95% interval.

        The seeds counted in `failed_seeds` are left out.
        """
        import pandas as pd

        return pd.DataFrame(self.summary_rows())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each trial, seed and record. Failed seeds are kept, and marked in `failed`."""
        import pandas as pd

        frame = pd.concat([pd.DataFrame(trial.columns()) for trial in self.trials], ignore_index=True)
        lengths = [trial.status.size * trial.recorded.size for trial in self.trials]
        for name in ("env", "agent"):
            codes, names = pd.factorize(pd.Index([getattr(trial, name) for trial in self.trials]))
            frame.insert(0, name, pd.Series(pd.Categorical.from_codes(np.repeat(codes, lengths), names)))
        return frame

    def plot(
        self, path: str | PathLike[str] | None = None, *, metric: str = "regret", ax: Any = None
    ) -> "Figure":
        """Mean curves with 95% bands, in a panel for each environment. Saves them to `path` if given."""
        from mlr_jax.report.plots import plot_curves

        figure = plot_curves(self.trials, metric, ax)
        if path is not None:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path, dpi=150)
        return figure

    def save(self, folder: str | PathLike[str]) -> None:
        """Store everything but the final states in a folder, for `mlr.load`. Nothing is overwritten."""
        from mlr_jax.report.storage import save

        save(self, folder)

    def warn_of_failures(self) -> None:
        for trial in self.trials:
            if trial.failure_note:
                warnings.warn(trial.failure_note, FailedSeedsWarning, stacklevel=3)
