"""`mlr-jax run`."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from mlr_jax.cli.output import AsJson, print_json
from mlr_jax.cli.process import join_hosts
from mlr_jax.core.agent import Agent
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import FailedSeedsWarning, InputError
from mlr_jax.core.expressions import parse
from mlr_jax.experiments import settings
from mlr_jax.experiments.files import read_experiments
from mlr_jax.experiments.folder import PLOT_NAME, SUMMARY_NAME
from mlr_jax.experiments.run import run
from mlr_jax.report.result import FEEDBACK_OPTIONS
from mlr_jax.report.tables import plain_table
from mlr_jax.sweep import hosts


def _option(text: str, default: object = None) -> Any:
    """These are None unless given, so that a file's settings stand."""
    return typer.Option(help=text if default is None else f"{text}  [default: {default}]", show_default=False)


def run_command(
    file: Annotated[
        Path | None, typer.Argument(help="A TOML file of experiments. Options override it.")
    ] = None,
    env: Annotated[
        list[str] | None, _option("An environment, such as 'LinearBandit(dim=8)'. Repeatable.")
    ] = None,
    agent: Annotated[
        list[str] | None, _option("An agent, such as 'LinUCB(bonus=[0.2, 1])'; a list is a grid. Repeatable.")
    ] = None,
    only: Annotated[list[str] | None, _option("Run just this experiment of the file. Repeatable.")] = None,
    rounds: Annotated[int | None, _option("Rounds for each seed.", 10_000)] = None,
    seeds: Annotated[int | None, _option("The number of seeds.", 64)] = None,
    seed: Annotated[int | None, _option("The root of all draws.", 0)] = None,
    stride: Annotated[int | None, _option("Rounds between records.", "at most 1,000 records")] = None,
    batch: Annotated[int | None, _option("Learn only after every so many rounds.", 1)] = None,
    delay: Annotated[int | None, _option("Rounds before feedback can be learned.", 0)] = None,
    warm_start: Annotated[int | None, _option("Rounds of uniform play to learn first.", 0)] = None,
    out: Annotated[
        Path | None, _option("A folder for checkpoints and results. The same command resumes.")
    ] = None,
    checkpoint_seconds: Annotated[float | None, _option("The time between checkpoints.", 30)] = None,
    memory_gib: Annotated[
        float | None, _option("The budget for the sweep's arrays.", "3/4 of the memory")
    ] = None,
    workers: Annotated[int | None, _option("Threads to run seeds on.", "one for each core")] = None,
    distributed: Annotated[
        bool, typer.Option("--distributed", help="Share the seeds among the tasks of srun or mpirun.")
    ] = False,
    coordinator: Annotated[
        str | None, _option("HOST:PORT of process 0, to share seeds without srun.")
    ] = None,
    processes: Annotated[int | None, _option("The number of processes, with --coordinator.")] = None,
    process_id: Annotated[int | None, _option("This process, from 0, with --coordinator.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run agents on environments, and print their regret."""
    numbers = {
        name: value for name, value in locals().items() if name in settings.NUMBERS and value is not None
    }
    if distributed or (coordinator, processes, process_id) != (None, None, None):
        join_hosts(coordinator, processes, process_id)
    experiments = _from_file(file, only or [], env, agent) if file else _from_options(only, env, agent)
    for name, arguments in experiments.items():
        arguments |= numbers | ({"out": out / name} if out else {})
        if len(experiments) > 1:
            _check(name, arguments)

    rows = []
    for name, arguments in experiments.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FailedSeedsWarning)  # they follow the table
            result = run(**arguments)
        if not hosts.is_first():
            continue
        rows += [({"experiment": name} if name else {}) | row for row in result.summary_rows()]
        if not as_json:
            print(f"[{name}]\n" * bool(name) + plain_table(result.summary_rows()), flush=True)
        result.warn_of_failures()
        if "out" in arguments:
            print(f"The results, {SUMMARY_NAME} and {PLOT_NAME} are in {arguments['out']}", file=sys.stderr)
    if as_json and hosts.is_first():
        print_json(rows)


def _from_file(file: Path, only: list[str], env: Any, agent: Any) -> dict[str, dict[str, Any]]:
    if env or agent:
        raise InputError(f"give either a file or --env and --agent, but got {file} too; is a quote missing?")
    return read_experiments(file, only)


def _from_options(only: Any, env: list[str] | None, agent: list[str] | None) -> dict[str, dict[str, Any]]:
    if only:
        raise InputError("--only names an experiment in a file, but no file is given")
    if not env or not agent:
        raise InputError(
            f"{'--agent' if env else '--env'} is missing; give --env and --agent, or a TOML file"
        )
    agents = settings.as_list([item for text in agent for item in parse(text)], Agent)
    envs = settings.as_list([item for text in env for item in parse(text)], Environment)
    return {"": {"agents": agents, "envs": envs}}


def _check(name: str, arguments: dict[str, Any]) -> None:
    """A mistake in the last experiment should not wait for the others to run."""
    try:
        schedule = settings.schedule_of(
            **{key: arguments[key] for key in FEEDBACK_OPTIONS if key in arguments}
        )
        rounds = arguments.get("rounds", settings.DEFAULT_ROUNDS)
        settings.problems_for(arguments["agents"], arguments["envs"], rounds, schedule)
    except InputError as error:
        raise InputError(f"[{name}]: {error}") from None
