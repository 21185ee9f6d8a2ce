"""The `mlr-jax` command's entry point, which reports warnings and mistakes in one line each."""

import sys
import warnings
from typing import Any

import typer

from mlr_jax.cli.commands import app
from mlr_jax.core.errors import CheckpointWarning, FailedSeedsWarning, InputError


def main(arguments: list[str] | None = None) -> int:
    """With no arguments given, this is the process's own command line."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        warnings.simplefilter("always", FailedSeedsWarning)
        warnings.simplefilter("default", CheckpointWarning)
        try:
            return (
                app(
                    arguments,
                    prog_name="mlr-jax",
                    standalone_mode=False,
                    obj={"owns_process": arguments is None},
                )
                or 0
            )
        except (typer.TyperException, InputError, OSError) as error:
            message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
            print("error:", " ".join(message.split()), file=sys.stderr)
            return 2


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
