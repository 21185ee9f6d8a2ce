"""What a sweep returns."""

import dataclasses
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from mlr_jax.core.errors import FailedSeedsWarning, InputError
from mlr_jax.core.files import written_whole
from mlr_jax.report.comparison import paired_differences
from mlr_jax.report.intervals import mean_and_half_width
from mlr_jax.sweep.trial import Trial

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


FEEDBACK_OPTIONS = ("batch", "delay", "warm_start")


def origin() -> dict[str, Any]:
    """The library versions and the kind of device that are in use."""
    versions = {name: version(name) for name in ("mlr-jax", "jax", "jaxlib", "flax", "optax", "numpy")}
    return {"versions": versions, "device": jax.local_devices()[0].device_kind}


@dataclasses.dataclass(frozen=True)
class Result:
    """A sequence of `Trial`s, one for each environment and agent, with the agents varying fastest.

    `experiment` describes what was run, with every argument spelled out and a hash of its data. `origins`
    has the library `versions` and the `device`; there are several if they changed along the way.
    """

    trials: tuple[Trial, ...]
    experiment: dict[str, Any]
    origins: tuple[dict[str, Any], ...] = dataclasses.field(default_factory=lambda: (origin(),))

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
            row |= {name: self.experiment[name] for name in FEEDBACK_OPTIONS if name in self.experiment}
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

    def compare(self, against: Any = 0, metric: str = "regret") -> "pd.DataFrame":
        """Each agent's final metric less that of a reference agent, seed by seed, in each environment.

        `against` is the reference agent, its position or its expression. A row has the mean
        `difference`, the half-width of its 95% interval, and the `paired_seeds` in which neither failed.
        """
        import pandas as pd

        return pd.DataFrame(paired_differences(self.trials, against, metric))

    def to_latex(self, against: Any = 0, metric: str = "regret") -> str:
        """A `tabular` of the final metric and the differences of `compare`. It needs booktabs."""
        from mlr_jax.report.tables import latex_table

        return latex_table(self, against, metric)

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
            kind = Path(path).suffix[1:].lower()
            if kind not in figure.canvas.get_supported_filetypes():
                raise InputError(f"cannot save a plot as {path}; end the name in .png, .pdf or .svg")
            with written_whole(Path(path)) as partial:
                figure.savefig(partial, dpi=150)
        return figure

    def save(self, folder: str | PathLike[str]) -> None:
        """Store everything but the final states in a folder, for `mlr.load`. Nothing is overwritten."""
        from mlr_jax.report.storage import save

        save(self, folder)

    def warn_of_failures(self) -> None:
        for trial in self.trials:
            if trial.failure_note:
                warnings.warn(trial.failure_note, FailedSeedsWarning, stacklevel=3)
