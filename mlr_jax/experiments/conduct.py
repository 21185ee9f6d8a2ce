"""Taking a checked experiment through its sweep, with or without a folder to resume from."""

import contextlib
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax

from mlr_jax.core.agent import Agent
from mlr_jax.core.errors import InputError
from mlr_jax.experiments import folder as folders
from mlr_jax.experiments.identity import describe, describe_code, differences
from mlr_jax.experiments.terminal import DeferredStop, progress_bar
from mlr_jax.report.result import Result, origin
from mlr_jax.report.storage import load
from mlr_jax.sweep import hosts
from mlr_jax.sweep.checkpoints import Checkpoints
from mlr_jax.sweep.job import Plan
from mlr_jax.sweep.ledger import Piece
from mlr_jax.sweep.problem import Problem
from mlr_jax.sweep.runner import Saving, Sweep


def run_unsaved(agents: Sequence[Agent], problems: Sequence[Problem], plan: Plan, progress: bool) -> Result:
    experiment = describe(agents, problems, plan)
    origins = _agree_on(
        experiment | (describe_code(agents, problems, plan) if jax.process_count() > 1 else {})
    )
    sweep = hosts.together(lambda: Sweep(agents, problems, plan, 0))
    with progress_bar(*sweep.own_rounds(), progress) as report:
        hosts.together(sweep.compile)
        sweep.play(report, None)
    return Result(tuple(sweep.trials()), experiment, origins)


def run_in(
    folder: Path,
    headers: dict[str, Any],
    checkpoint_seconds: float,
    agents: Sequence[Agent],
    problems: Sequence[Problem],
    plan: Plan,
    progress: bool,
) -> Result:
    def tell(message: str) -> None:
        if progress:
            print(message, file=sys.stderr)

    experiment = describe(agents, problems, plan) | describe_code(agents, problems, plan)
    present = _agree_on(experiment)
    hosts.on_first(lambda: folders.refuse_another(folder, headers, experiment))
    hosts.on_first(lambda: folders.tidy(folder))
    stored_seeds = headers["results"]["experiment"]["seeds"] if "results" in headers else 0
    is_stored = stored_seeds == plan.seeds
    complete = f"This experiment is already complete in {folder}, so it is not run again."
    # The file has no states, and only tracing tells the structure of a probe.
    if is_stored and jax.process_count() == 1 and not experiment.keys() & {"states", "probes", "actions"}:
        tell(complete)
        result = load(folder)
        folders.complete(folder, result)
        return result

    first_new, checkpoints = 0 if plan.keep_states else stored_seeds, Checkpoints(folder)
    sweep = hosts.together(lambda: Sweep(agents, problems, plan, first_new))
    if first_new:
        sweep.take_up(_stored_pieces(sweep, folder))
    if not sweep.is_finished:
        sweep.take_up(checkpoints.read())
    earlier = [each for header in headers.values() for each in header["origins"]]
    origins = _distinct([*earlier, *(() if sweep.is_finished else present)])
    played, total = sweep.own_rounds()
    if played:
        tell(
            complete
            if sweep.is_finished
            else f"Resuming in {folder}, with {played / total:.1%} of the work done."
        )

    with contextlib.ExitStack() as bar:
        report = bar.enter_context(progress_bar(played, total, progress and not sweep.is_finished))
        hosts.together(sweep.compile)
        with DeferredStop() as stop:
            write = partial(checkpoints.write, {"experiment": experiment, "origins": list(origins)})
            if not sweep.is_finished:
                saving = Saving(checkpoint_seconds, write, lambda: stop.signal)
                stop.signal = sweep.play(report, saving) or stop.signal
            bar.close()
            if sweep.is_finished:
                result = Result(tuple(sweep.trials()), experiment, origins)
                if not is_stored:
                    hosts.on_first(lambda: folders.replace_results(folder, result))
                hosts.on_first(lambda: folders.complete(folder, result))
            else:
                tell(f"Stopped, and saved in {folder}. Repeat the command to resume.")
    return result


def _agree_on(experiment: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    """Check that all processes were given this experiment. Returns their versions and devices."""
    notes = hosts.on_all(lambda: {"experiment": experiment, "origin": origin()})
    first, *others = (note["experiment"] for note in notes)
    for other in others:
        if changed := differences(first, other) + ["seeds"] * (first["seeds"] != other["seeds"]):
            raise InputError(
                f"the processes were given different experiments (other {'; other '.join(changed)})"
            )
    return _distinct(note["origin"] for note in notes)


def _stored_pieces(sweep: Sweep, folder: Path) -> Iterable[Piece]:
    """A generator, so that only the process that draws on it reads the file."""
    yield from sweep.pieces_of(load(folder).trials)


def _distinct(origins: Iterable[dict[str, Any]]) -> tuple[dict[str, Any], ...]:
    distinct: list[dict[str, Any]] = []
    for each in origins:
        if each not in distinct:
            distinct.append(each)
    return tuple(distinct)
