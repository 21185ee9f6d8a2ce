"""The `mlr-jax` command: its subcommands, and how it reports warnings and mistakes."""

import sys
import warnings
from typing import Annotated, Any

import typer

from mlr_jax.cli.catalogue import describe_all, describe_one
from mlr_jax.cli.process import keep_compiled_programs
from mlr_jax.cli.report import report_command
from mlr_jax.cli.run import run_command
from mlr_jax.core.errors import CheckpointWarning, FailedSeedsWarning, InputError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("run")(run_command)
app.command("report")(report_command)


@app.callback(invoke_without_command=True)
def overview(context: typer.Context) -> None:
    """Seed sweeps of bandit algorithms. Agents and environments are spelled as in Python."""
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command("list")
def list_command(
    name: Annotated[str | None, typer.Argument(help="Explain this one in full.")] = None,
) -> None:
    """Show the agents, models and environments, with their arguments."""
    print(describe_all() if name is None else describe_one(name))


def main(arguments: list[str] | None = None) -> int:
    """With no arguments given, this is the process's own command line."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        warnings.simplefilter("always", FailedSeedsWarning)
        warnings.simplefilter("default", CheckpointWarning)
        if arguments is None:
            keep_compiled_programs()
        try:
            return app(arguments, prog_name="mlr-jax", standalone_mode=False) or 0
        except (typer.TyperException, InputError, OSError) as error:
            message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
            print("error:", " ".join(message.split()), file=sys.stderr)
            return 2


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
