"""The benchmark command."""

import os
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import (
    adaptive,
    duels,
    episodic_claims,
    episodic_regret,
    figures,
    growth,
    kills,
    large_sweeps,
    libraries,
    llmfao,
    model_speed,
    oracle_error,
    policy_optimisation,
    regret,
    scaling,
    steps,
)
from benchmarks.leaderboard.boards import BOARDS, board_named
from benchmarks.leaderboard.contest import TUNING_SEED, play_board
from benchmarks.leaderboard.report import report
from benchmarks.survey.report import PARTS, survey
from benchmarks.tables import print_machine
from mlr_jax import InputError
from mlr_jax.sweep.devices import on_cpu
from mlr_jax.sweep.keys import MAX_SEED

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Quick = Annotated[bool, typer.Option("--quick", help="Tiny sizes, only to check that it runs.")]
Seed = Annotated[
    int, typer.Option(min=0, max=MAX_SEED, help="The root of all draws. The defaults were chosen at 1000.")
]
Pictures = Annotated[Path, typer.Option(file_okay=False, help="Where the pictures go.")]
_DATA_HELP = "A folder with the files that docs/regret.md names."
Data = Annotated[Path, typer.Option(exists=True, file_okay=False, help=_DATA_HELP)]


@app.command("speed")
def speed_command(
    parts: Annotated[list[str] | None, typer.Argument(help=f"By default, all: {', '.join(PARTS)}.")] = None,
    match: Annotated[str, typer.Option(help="Only the rows that hold this text, such as UCBMLR.")] = "",
    minutes: Annotated[
        float | None, typer.Option(min=0, help="When to stop: 7.5 on a GPU, and 240 on a CPU.")
    ] = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="Where the CSV files go.")] = Path(
        "results/speed"
    ),
    quick: Quick = False,
) -> None:
    """The speed survey: every agent and model through every interface, beside baselines and ceilings."""
    if unknown := set(parts or ()) - set(PARTS):
        raise typer.BadParameter(f"no part is named {unknown.pop()!r}; there are {', '.join(PARTS)}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # many processes share a GPU
    print_machine()
    survey(parts or PARTS, match, minutes or (240 if on_cpu() else 7.5), out, quick)


@app.command("libraries")
def libraries_command(quick: Quick = False) -> None:
    """Sweeps against mabwiser, Vowpal Wabbit and rlberry."""
    print_machine()
    libraries.against_libraries(quick)
    if not quick:
        libraries.against_rlberry()


@app.command("growth")
def growth_command(quick: Quick = False) -> None:
    """Time and memory as runs get longer and MDPs larger."""
    print_machine()
    growth.policy_optimisation(quick)
    if not quick:
        growth.models()
        growth.large_problems()


@app.command("scaling")
def scaling_command(quick: Quick = False) -> None:
    """One sweep on all cores against one process on each."""
    print_machine()
    scaling.scaling(quick)


@app.command("steps")
def steps_command(quick: Quick = False) -> None:
    """The step functions against bare jitted calls."""
    print_machine()
    steps.step_overhead(quick)


@app.command("noise")
def noise_command(quick: Quick = False, seed: Seed = 0) -> None:
    """Regret on the noise suite, and how UCB-MLR's levels follow the noise."""
    regret.noise_suite(quick, seed)
    regret.adaptation(quick, seed)


@app.command("tables")
def tables_command(data: Data, quick: Quick = False, seed: Seed = 0) -> None:
    """Regret on real tables."""
    regret.real_tables(data, quick, seed)


@app.command("nonlinear")
def nonlinear_command(quick: Quick = False, seed: Seed = 0) -> None:
    """Regret with the nonlinear models, and the error of the oracle's heuristic width."""
    regret.nonlinear(quick, seed)
    oracle_error.oracle_error(quick)


@app.command("models")
def models_command(quick: Quick = False) -> None:
    """The NTK's Gram matrix against explicit Jacobians, and the bisection against NumPy."""
    print_machine()
    model_speed.against_baselines(quick)


@app.command("figures")
def figures_command(
    numbers: Annotated[list[int] | None, typer.Argument(min=1, max=8, help="By default, all eight.")] = None,
    out: Pictures = Path("results/figures"),
    defaults: Annotated[bool, typer.Option("--defaults", help="Our defaults in place of .paper().")] = False,
    quick: Quick = False,
    seed: Seed = 0,
) -> None:
    """Redraw the neural dueling bandits paper's Figures 1 to 8."""
    figures.redraw(numbers or range(1, 9), out, defaults, quick, seed)


@app.command("duels")
def duels_command(data: Data, quick: Quick = False, seed: Seed = 0) -> None:
    """The default dueling and binary agents' regret against the paper's variant."""
    duels.against_paper(quick, seed)
    duels.other_problems(data, quick, seed)


@app.command("duel-speed")
def duel_speed_command(quick: Quick = False) -> None:
    """NDB-UCB's variants, with the full V against the diagonal."""
    print_machine()
    duels.speed(quick)


@app.command("rlhf")
def rlhf_command(data: Data, quick: Quick = False, seed: Seed = 0) -> None:
    """Reward models on human comparisons, and chosen pairs against random ones."""
    llmfao.reward_models(data, quick, seed)


@app.command("mdps")
def mdps_command(quick: Quick = False, seed: Seed = 0) -> None:
    """The episodic agents' regret, and ML-VTR's with each class of kernels."""
    episodic_regret.agents(quick, seed)
    episodic_regret.classes(quick, seed)


@app.command("claims")
def claims_command(out: Pictures = Path("results/figures"), quick: Quick = False, seed: Seed = 0) -> None:
    """ML-VTR's regret against the horizon and against the total variance, beside UCRL-VTR's."""
    episodic_claims.measure_claims(out, quick, seed)


@app.command("opo")
def opo_command(quick: Quick = False, seed: Seed = 0) -> None:
    """OPO's regret with each model, and without each of its halves."""
    policy_optimisation.models(quick, seed)
    if not quick:
        policy_optimisation.contrasts(seed)
        policy_optimisation.quadrature(seed)


@app.command("adaptive")
def adaptive_command(data: Data, quick: Quick = False, seed: Seed = 0) -> None:
    """AdaptiveUCB and AdaptiveVTR against LinUCB and UCRL-VTR tuned on the reported seeds."""
    adaptive.suites(quick, seed)
    if not quick:
        adaptive.lock_ins(seed)
        adaptive.noise_jumps(seed)
        adaptive.real_tables(data, seed)
        adaptive.mdps(seed)
        adaptive.mdp_lock_ins(seed)


@app.command("kills")
def kills_command(quick: Quick = False, seed: Seed = 0) -> None:
    """Sweeps that are killed at random moments, against unbroken ones."""
    kills.kill_and_resume(quick, seed)


@app.command("large")
def large_command(quick: Quick = False) -> None:
    """The memory and accuracy of large sweeps, the cost of checkpoints, and the loading of large tables."""
    print_machine()
    large_sweeps.overhead(quick)
    if not quick:
        large_sweeps.tables()
        large_sweeps.memory_and_accuracy()


@app.command("leaderboard")
def leaderboard_command(
    names: Annotated[list[str] | None, typer.Argument(help=f"By default, all: {', '.join(BOARDS)}.")] = None,
    data: Annotated[Path | None, typer.Option(exists=True, file_okay=False, help=_DATA_HELP)] = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="Where the plots and CSV files go.")] = Path(
        "results/leaderboard"
    ),
    quick: Quick = False,
    seed: Seed = 0,
) -> None:
    """Every agent on the standard problems, at its default and tuned with an equal budget."""
    try:
        boards = [board_named(name, data) for name in names or BOARDS]
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    if seed == TUNING_SEED:
        raise typer.BadParameter(f"--seed {seed} is the one that agents are tuned on; report another")
    out.mkdir(parents=True, exist_ok=True)
    print_machine()
    for board in boards:
        board = board.shortened() if quick else board
        report(board, play_board(board, seed), out)


if __name__ == "__main__":
    app()
