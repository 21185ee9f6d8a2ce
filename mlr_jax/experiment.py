"""`run`: from agents and environments to a result."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from mlr_jax.core.agent import Agent
from mlr_jax.core.config import Retraced, as_count
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError
from mlr_jax.core.expressions import to_expression
from mlr_jax.core.numerics import float_dtype
from mlr_jax.report.result import Result
from mlr_jax.sweep.devices import default_workers
from mlr_jax.sweep.job import Plan
from mlr_jax.sweep.program import Reading, Recording
from mlr_jax.sweep.rounds import MAX_SEED
from mlr_jax.sweep.runner import recorded_rounds, run_trials

Kind = TypeVar("Kind")


def run(
    agents: Agent | Iterable[Agent],
    envs: Environment | Iterable[Environment],
    rounds: int = 10_000,
    seeds: int = 64,
    seed: int = 0,
    *,
    stride: int | None = None,
    metrics: Mapping[str, Reading] | None = None,
    probes: Mapping[str, Reading] | None = None,
    actions: bool = False,
    diagnostics: bool = False,
    states: bool = False,
    progress: bool = True,
    workers: int | None = None,
) -> Result:
    """Run every agent on every environment, over many seeds.

    Args:
        agents: One agent or several. Those that differ only in real values run as one mapped program.
        envs: One environment or several.
        rounds: Rounds for each seed.
        seeds: The number of seeds. Seed id i faces the same draws whatever else is run.
        seed: The root of all draws.
        stride: Rounds between records. By default it is 1 if probes, actions or diagnostics are
            recorded, and otherwise gives at most 1,000 records.
        metrics: Named functions of a `Round` whose values are summed over all rounds, as regret is.
        probes: Named functions of a `Round` whose values are kept at each record.
        actions: Whether to record the action as a probe.
        diagnostics: Whether to record the agent's info, and whether its bounds held, as probes.
        states: Whether to keep the agents' final states.
        progress: Whether to show a progress bar on standard error.
        workers: Threads to run seeds on. By default there is one for each available core.
    """
    agent_list, env_list = as_list(agents, Agent), as_list(envs, Environment)
    if stride is None and (probes or actions or diagnostics):
        stride = 1
    plan = Plan(
        recorded=recorded_rounds(rounds, stride),
        seeds=as_count(seeds, 1, name="seeds"),
        seed=as_count(seed, 0, MAX_SEED, "seed"),
        recording=Recording(_readings(metrics, "metrics"), _readings(probes, "probes"), actions, diagnostics),
        keep_states=states,
        workers=default_workers() if workers is None else as_count(workers, 1, 4096, "workers"),
    )
    trials = run_trials(agent_list, env_list, plan, progress)
    result = Result(tuple(trials), describe(agent_list, env_list, rounds, seeds, seed, stride))
    result.warn_of_failures()
    return result


def describe(
    agents: Sequence[Agent],
    envs: Sequence[Environment],
    rounds: int,
    seeds: int,
    seed: int,
    stride: int | None,
) -> dict[str, Any]:
    """An experiment's identity: equal descriptions give equal results."""
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves([agents, envs]):
        if np.ndim(leaf) > 0:
            digest.update(np.ascontiguousarray(leaf).data)
    return {
        "agents": [to_expression(agent, full=True) for agent in agents],
        "envs": [to_expression(env, full=True) for env in envs],
        "data_sha256": digest.hexdigest(),
        "rounds": int(rounds),
        "seeds": int(seeds),
        "seed": int(seed),
        "stride": int(recorded_rounds(rounds, stride)[0]),
        "dtype": float_dtype().name,
    }


def as_list(given: Any, kind: type[Kind]) -> list[Kind]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not items:
        raise InputError(f"a sweep needs at least one {kind.__name__.lower()}")
    for item in items:
        if isinstance(item, type) and issubclass(item, kind):
            raise InputError(f"got the class {item.__name__}; call it, as in {item.__name__}()")
        if not isinstance(item, kind):
            raise InputError(f"expected an {kind.__name__.lower()}, got {to_expression(item)[:80]}")
    return items


def _readings(given: Mapping[str, Reading] | None, name: str) -> tuple[tuple[str, Reading], ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping) or not all(map(callable, given.values())):
        raise InputError(f"{name} must be a dict from names to functions of a Round")
    return tuple((key, Retraced.of(reading)) for key, reading in given.items())
