"""`mlr-jax run`."""

import sys
import warnings
from pathlib import Path
from typing import Any

from mlr_jax.cli.output import print_json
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


def run_experiments(
    file: Path | None,
    only: list[str] | None,
    env: list[str] | None,
    agent: list[str] | None,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """`options` holds `run`'s numbers, which are None unless they were given."""
    numbers = {name: value for name, value in options.items() if value is not None}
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
