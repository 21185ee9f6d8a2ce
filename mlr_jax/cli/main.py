"""The commands and their options."""

import json
import math
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from mlr_jax.cli.catalogue import describe_all, describe_one
from mlr_jax.cli.output_folder import finish, stored_result
from mlr_jax.cli.tables import print_summary
from mlr_jax.core.agent import Agent
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import FailedSeedsWarning, InputError
from mlr_jax.core.expressions import parse
from mlr_jax.experiment import as_list, describe, run

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def overview(context: typer.Context) -> None:
    """Seed sweeps of bandit algorithms. Agents and environments are spelled as in Python."""
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command("run")
def run_command(
    env: Annotated[
        list[str], typer.Option(help="An environment, such as 'LinearBandit(dim=8)'. Repeatable.")
    ],
    agent: Annotated[
        list[str],
        typer.Option(help="An agent, such as 'LinUCB(bonus=[0.2, 1])'; a list is a grid. Repeatable."),
    ],
    rounds: Annotated[int, typer.Option(help="Rounds for each seed.")] = 10_000,
    seeds: Annotated[int, typer.Option(help="The number of seeds.")] = 64,
    seed: Annotated[int, typer.Option(help="The root of all draws.")] = 0,
    stride: Annotated[
        int | None, typer.Option(help="Rounds between records [default: 1,000 records].")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the results, the summary and the plot.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as a JSON list.")] = False,
) -> None:
    """Run agents on environments, and print their regret."""
    agents = as_list([item for text in agent for item in parse(text)], Agent)
    envs = as_list([item for text in env for item in parse(text)], Environment)
    result = stored_result(out, describe(agents, envs, rounds, seeds, seed, stride)) if out else None
    if result is None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FailedSeedsWarning)  # printed below
            result = run(agents, envs, rounds, seeds, seed, stride=stride)
    else:
        print(f"This experiment is already complete in {out}, so it is not run again.", file=sys.stderr)

    if as_json:
        rows = [
            {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in row.items()
            }
            for row in result.summary_rows()
        ]
        print(json.dumps(rows, indent=2))
    else:
        print_summary(result)
    for trial in result:
        if trial.failure_note:
            print(f"warning: {trial.failure_note}", file=sys.stderr)
    if out:
        finish(out, result)


@app.command("list")
def list_command(
    name: Annotated[str | None, typer.Argument(help="Explain this one in full.")] = None,
) -> None:
    """Show the agents, models and environments, with their arguments."""
    print(describe_all() if name is None else describe_one(name))


def main(arguments: list[str] | None = None) -> int:
    try:
        return app(arguments, prog_name="mlr-jax", standalone_mode=False) or 0
    except (typer.TyperException, InputError, OSError) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print("error:", " ".join(message.split()), file=sys.stderr)
        return 2
