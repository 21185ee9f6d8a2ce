"""`run`: from agents and environments to a result."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mlr_jax.core.agent import Agent
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import GIB
from mlr_jax.experiments import folder as folders
from mlr_jax.experiments import settings
from mlr_jax.experiments.conduct import run_in, run_unsaved
from mlr_jax.experiments.settings import number
from mlr_jax.report.result import Result
from mlr_jax.sweep import hosts
from mlr_jax.sweep.devices import default_workers
from mlr_jax.sweep.job import Plan
from mlr_jax.sweep.memory import Budget
from mlr_jax.sweep.problem import Log
from mlr_jax.sweep.program import Reading, Recording


def run(
    agents: Agent | Iterable[Agent],
    envs: Environment | Iterable[Environment],
    rounds: int = settings.DEFAULT_ROUNDS,
    seeds: int = 64,
    seed: int = 0,
    *,
    out: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 30,
    batch: int = 1,
    delay: int = 0,
    warm_start: int | Log = 0,
    stride: int | None = None,
    metrics: Mapping[str, Reading] | None = None,
    probes: Mapping[str, Reading] | None = None,
    actions: bool = False,
    diagnostics: bool = False,
    states: bool = False,
    progress: bool = True,
    workers: int | None = None,
    memory_gib: float | None = None,
) -> Result:
    """Run every agent on every environment, over many seeds, on all devices and `jax.distributed` hosts.

    Args:
        agents: One agent or several. Those that differ only in real values run as one mapped program.
        envs: One environment or several.
        rounds: Rounds for each seed.
        seeds: The number of seeds. Seed id i faces the same draws whatever else is run.
        seed: The root of all draws.
        out: A folder for checkpoints and results. The same call resumes from it, and one with more seeds
            runs only the new ones. Any other change is refused.
        checkpoint_seconds: The time between checkpoints. Ctrl-C and SIGTERM also save.
        batch: The agent learns only after every `batch`-th round.
        delay: The further rounds that are played before a round's feedback can be learned.
        warm_start: A `Log` to learn before round 0, or a number of rounds of uniform play to learn.
        stride: Rounds between records. By default it is 1 if probes, actions or diagnostics are
            recorded, and otherwise gives at most 1,000 records, or 100 with over 10,000 seeds.
        metrics: Named functions of a `Round` whose values are summed over all rounds, as regret is.
        probes: Named functions of a `Round` whose values are kept at each record.
        actions: Whether to record the action as a probe.
        diagnostics: Whether to record the agent's info, and whether its bounds held, as probes.
        states: Whether to keep the agents' final states.
        progress: Whether to show a progress bar, and notes on resuming, on standard error.
        workers: Threads to run seeds on. By default there is one for each available core.
        memory_gib: The budget for the sweep's arrays. By default it is three quarters of the memory.
    """
    agents, envs = settings.as_list(agents, Agent), settings.as_list(envs, Environment)
    rounds, seeds, seed = number("rounds", rounds), number("seeds", seeds), number("seed", seed)
    checkpoint_seconds = number("checkpoint_seconds", checkpoint_seconds)
    stride = (1 if probes or actions or diagnostics else None) if stride is None else number("stride", stride)
    workers = default_workers() if workers is None else number("workers", workers)
    budget = Budget.of(None if memory_gib is None else int(GIB * number("memory_gib", memory_gib)))
    readings = settings.readings(metrics, "metrics"), settings.readings(probes, "probes")
    schedule = settings.schedule_of(batch, delay, warm_start)
    if diagnostics and not schedule.is_prompt:
        raise InputError("diagnostics describe a round's own update, so they need batch=1 and delay=0")
    problems = settings.problems_for(agents, envs, rounds, schedule)
    folder = None if out is None else Path(out).expanduser()

    with contextlib.ExitStack() as stack:
        headers: dict[str, Any] = {}
        if folder:
            hosts.on_first(lambda: stack.enter_context(folders.locked(folder)))
            headers = hosts.on_first(lambda: folders.headers_in(folder))
        if stride is None:
            # A sweep that began with few seeds keeps its stride as it grows.
            stride = settings.default_stride(rounds, 1)
            if not any(header["experiment"]["stride"] == stride for header in headers.values()):
                stride = settings.default_stride(rounds, seeds)
        recorded = settings.recorded_rounds(rounds, stride, budget.host)
        plan = Plan(
            recorded,
            seeds,
            seed,
            schedule,
            Recording(*readings, actions, diagnostics),
            states,
            workers,
            budget,
        )
        progress = progress and hosts.is_first()
        if folder:
            result = run_in(folder, headers, checkpoint_seconds, agents, problems, plan, progress)
        else:
            result = run_unsaved(agents, problems, plan, progress)
    result.warn_of_failures()
    return result
