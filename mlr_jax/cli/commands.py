"""The subcommands and their options. Each imports its work only when it runs, so that help is instant."""

from pathlib import Path
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the rows as a JSON list.")]

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def overview(context: typer.Context) -> None:
    """Seed sweeps of bandit algorithms. Agents and environments are spelled as in Python."""
    if context.invoked_subcommand is None:
        print(context.get_help())


def _load_library() -> None:
    """Registers the classes that expressions name."""
    import mlr_jax.api  # noqa: F401


def _option(text: str, default: object = None) -> Any:
    """These are None unless given, so that a file's settings stand."""
    return typer.Option(help=text if default is None else f"{text}  [default: {default}]", show_default=False)


@app.command("run")
def run_command(
    context: typer.Context,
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
    _load_library()
    from mlr_jax.cli.process import join_hosts, keep_compiled_programs
    from mlr_jax.cli.run import run_experiments
    from mlr_jax.experiments.settings import NUMBERS

    if context.obj["owns_process"]:
        keep_compiled_programs()
    if distributed or (coordinator, processes, process_id) != (None, None, None):
        join_hosts(coordinator, processes, process_id)
    run_experiments(file, only, env, agent, out, as_json, **{name: context.params[name] for name in NUMBERS})


@app.command("report")
def report_command(
    folder: Annotated[Path, typer.Argument(help="The --out of a finished run.")],
    against: Annotated[
        str, typer.Option(help="The agent to compare with: its position, or its expression.")
    ] = "0",
    metric: Annotated[str, typer.Option(help="The metric to compare and plot.")] = "regret",
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the table here, as CSV.")] = None,
    latex: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the table here, as LaTeX.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the plot here: PNG, PDF or SVG.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print stored results with paired differences, and export them.

    Unless a file is named, the CSV, the LaTeX and the plot go to FOLDER/report.
    """
    _load_library()
    from mlr_jax.cli.report import report

    report(folder, against, metric, csv, latex, plot, as_json)


@app.command("list")
def list_command(
    name: Annotated[str | None, typer.Argument(help="Explain this one in full.")] = None,
) -> None:
    """Show the agents, models and environments, with their arguments."""
    _load_library()
    from mlr_jax.cli.catalogue import describe_all, describe_one

    print(describe_all() if name is None else describe_one(name))
