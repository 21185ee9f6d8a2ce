"""The folder given as `out`: its lock, the experiment that it holds, and its final files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlr_jax.core.errors import InputError
from mlr_jax.core.files import remove_leftovers, written_whole
from mlr_jax.experiments.identity import differences
from mlr_jax.report import storage
from mlr_jax.report.result import Result
from mlr_jax.report.tables import write_csv
from mlr_jax.sweep.checkpoints import Checkpoints

SUMMARY_NAME, PLOT_NAME = "summary.csv", "regret.png"
_LOCK_NAME = ".lock"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system holds the lock, so it ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    for name in (SUMMARY_NAME, PLOT_NAME):
        if (folder / name).exists() and not (folder / storage.FILE_NAME).exists():
            raise InputError(f"{folder / name} exists and is not from this experiment; choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / _LOCK_NAME).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another process is using {folder}; wait for it, or choose another folder"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}") from None
    with held:
        yield


def headers_in(folder: Path) -> dict[str, Any]:
    """The experiment and origins of the folder's "results" and of its "checkpoint", for those it has."""
    headers = {
        "results": storage.read_header(folder) if (folder / storage.FILE_NAME).exists() else None,
        "checkpoint": Checkpoints(folder).latest_header(),
    }
    return {
        kind: {name: header[name] for name in ("experiment", "origins")}
        for kind, header in headers.items()
        if header
    }


def refuse_another(folder: Path, headers: dict[str, Any], experiment: dict[str, Any]) -> None:
    """Raise unless the experiment is the stored one, with as many seeds or more."""
    counts = {kind: header["experiment"]["seeds"] for kind, header in headers.items()}
    for header in headers.values():
        if changed := "; other ".join(differences(header["experiment"], experiment)):
            raise InputError(
                f"{folder} holds a different experiment (other {changed}); choose another folder"
            )
    most = max(counts.values(), default=0)
    # Finished results can still be had while a sweep with more seeds is under way.
    is_finished = experiment["seeds"] == counts.get("results") and not experiment.get("states")
    if experiment["seeds"] < most and not is_finished:
        raise InputError(
            f"{folder} holds this experiment with {most:,} seeds; ask for as many or more, "
            "or choose another folder"
        )


def tidy(folder: Path) -> None:
    remove_leftovers(folder)
    Checkpoints(folder).tidy()


def replace_results(folder: Path, result: Result) -> None:
    """Store the result, in place of any that has fewer of its seeds."""
    with written_whole(folder / storage.FILE_NAME) as partial:
        storage.write(result, partial)
        # These go first, so that they never stand beside results that they do not describe.
        for name in (SUMMARY_NAME, PLOT_NAME):
            (folder / name).unlink(missing_ok=True)


def complete(folder: Path, result: Result) -> None:
    """Write the summary and the plot if they are missing, and drop the checkpoints that are now spare."""
    checkpoints = Checkpoints(folder)
    header = checkpoints.latest_header()
    is_spare = header is None or header["experiment"]["seeds"] <= result.experiment["seeds"]
    if is_spare and not result.experiment.get("states"):
        checkpoints.clear()
    if not (folder / SUMMARY_NAME).exists():
        write_csv(result.summary(), folder / SUMMARY_NAME)
    if not (folder / PLOT_NAME).exists() and any("regret" in trial.metrics for trial in result):
        result.plot(folder / PLOT_NAME)
