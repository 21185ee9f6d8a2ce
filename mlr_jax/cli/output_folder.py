"""The folder given as `--out`. Nothing in it is ever overwritten."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from mlr_jax.core.errors import InputError
from mlr_jax.report.result import Result
from mlr_jax.report.storage import FILE_NAME, load

SUMMARY_NAME = "summary.csv"
PLOT_NAME = "regret.png"


def stored_result(folder: Path, experiment: dict[str, Any]) -> Result | None:
    """The folder's result if it is this experiment's, or None if the folder is free. Otherwise it raises."""
    if (folder / FILE_NAME).exists():
        result = load(folder)
        changed = [name for name, value in experiment.items() if result.experiment.get(name) != value]
        if changed:
            raise InputError(
                f"{folder} holds a different experiment (other {', '.join(changed)}); choose another --out"
            )
        return result
    for name in (SUMMARY_NAME, PLOT_NAME):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists and is not from this experiment; choose another --out")
    # Find out before the run, and not after it, whether the results can be written.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}") from None
    return None


def finish(folder: Path, result: Result) -> None:
    """Write whichever of the results, the summary and the plot is missing."""
    if stored_result(folder, result.experiment) is None:
        result.save(folder)
    if not (folder / SUMMARY_NAME).exists():
        result.summary().to_csv(folder / SUMMARY_NAME, index=False)
    if not (folder / PLOT_NAME).exists():
        result.plot(folder / PLOT_NAME)
    print(f"The results, {SUMMARY_NAME} and {PLOT_NAME} are in {folder}", file=sys.stderr)
