"""Planning a sweep: which agents run together, what is recorded, and in what order it all happens."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from mlr_jax.core.agent import Agent
from mlr_jax.core.config import as_count
from mlr_jax.core.environment import Environment
from mlr_jax.core.expressions import to_expressions
from mlr_jax.core.limits import MAX_RESULT_BYTES, count_bytes, refuse_above
from mlr_jax.core.numerics import float_dtype
from mlr_jax.core.status import Code
from mlr_jax.sweep.job import Job, Output, Plan
from mlr_jax.sweep.program import Grid
from mlr_jax.sweep.trial import Trial

DEFAULT_RECORDS = 1000


def recorded_rounds(rounds: int, stride: int | None) -> np.ndarray:
    """Every `stride`-th round and the last. By default there are at most DEFAULT_RECORDS of them."""
    rounds = as_count(rounds, 1, name="rounds")
    stride = math.ceil(rounds / DEFAULT_RECORDS) if stride is None else as_count(stride, 1, name="stride")
    refuse_above(MAX_RESULT_BYTES, 8 * (rounds // stride), "the list of records", "use a larger stride")
    return np.append(np.arange(stride, rounds, stride), rounds)


def run_trials(
    agents: Sequence[Agent], envs: Sequence[Environment], plan: Plan, progress: bool
) -> list[Trial]:
    """A trial for each environment and agent, with the agents varying fastest."""
    groups = [(members, _stack([agents[at] for at in members])) for members in _group(agents)]
    jobs = [(at, members, Job(grid, env, plan)) for at, env in enumerate(envs) for members, grid in groups]
    needed = count_bytes([job.output_shapes for *_, job in jobs])
    refuse_above(MAX_RESULT_BYTES, needed, "the results", "use a larger stride or fewer seeds")

    agent_names, env_names = to_expressions(agents), to_expressions(envs)
    trials = {}
    total = len(agents) * len(envs) * plan.seeds * int(plan.recorded[-1])
    with _progress_bar(total, progress) as report:
        with ThreadPoolExecutor(plan.workers) as pool:
            list(pool.map(Job.compile, [job for *_, job in jobs]))
        for env_at, members, job in jobs:
            began = time.perf_counter()
            output = job.run(report)
            seconds = job.compile_seconds / len(members), (time.perf_counter() - began) / len(members)
            for point, agent_at in enumerate(members):
                own: Output = jax.tree.map(itemgetter((slice(None), point)), output)
                names = agent_names[agent_at], env_names[env_at]
                status = _status(own, plan.recorded)
                trials[env_at, agent_at] = Trial(
                    *names, plan.recorded, own.metrics, own.probes, *status, *seconds, own.states
                )
    return [trials[key] for key in sorted(trials)]


def _status(output: Output, recorded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each seed's code and failed round: the agent's, or else from the first regret that is not finite."""
    code, failed_round = np.array(output.status.code), np.array(output.status.round)
    if "regret" in output.metrics:
        broken = ~np.isfinite(output.metrics["regret"])
        seeds = broken.any(axis=1) & (code == Code.OK)
        code[seeds], failed_round[seeds] = Code.NONFINITE_REGRET, recorded[broken[seeds].argmax(axis=1)] - 1
    return code, failed_round


def _group(agents: Sequence[Agent]) -> list[list[int]]:
    """The positions of agents that have the same static fields and hold the very same arrays."""
    groups: dict[Any, list[int]] = {}
    for position, agent in enumerate(agents):
        leaves, structure = jax.tree.flatten(agent)
        arrays = tuple(id(leaf) if np.ndim(leaf) > 0 else None for leaf in leaves)
        groups.setdefault((structure, arrays), []).append(position)
    return list(groups.values())


def _stack(agents: Sequence[Agent]) -> Grid:
    def stack(*leaves: Any) -> Any:
        if np.ndim(leaves[0]) > 0:
            return leaves[0]
        values = np.asarray(leaves)
        return values.astype(float_dtype()) if values.dtype.kind == "f" else values

    stacked = tuple(np.ndim(leaf) == 0 for leaf in jax.tree.leaves(agents[0]))
    return Grid(jax.tree.map(stack, *agents), stacked, len(agents))


@contextlib.contextmanager
def _progress_bar(total: int, enabled: bool) -> Iterator[Callable[[int], None]]:
    if not enabled:
        yield lambda rounds: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task("Compiling", total=total)
        yield lambda rounds: bar.update(task, advance=rounds, description="Running")
