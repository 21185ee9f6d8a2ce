"""Checking the arguments of `run` and `replay`."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from mlr_jax.agents.uniform import Uniform
from mlr_jax.core.agent import Agent
from mlr_jax.core.config import INT32_MAX, Retraced, as_count
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError
from mlr_jax.core.expressions import to_expression
from mlr_jax.core.limits import refuse_above
from mlr_jax.sweep.keys import MAX_SEED
from mlr_jax.sweep.problem import Log, Problem, Schedule, as_arrays
from mlr_jax.sweep.program import Reading

Kind = TypeVar("Kind")

DEFAULT_ROUNDS = 10_000
_RECORDS, _RECORDS_OF_MANY_SEEDS, _MANY_SEEDS = 1000, 100, 10_000
_MAX_WAIT = 2**29  # a batch, a delay and a round must add up in 32 bits


def _count(at_least: int, at_most: int = INT32_MAX) -> Callable[[str, Any], int]:
    return lambda name, value: as_count(value, at_least, at_most, name)


def _amount(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above 0, got {value!r:.60}")
    return float(value)


NUMBERS: dict[str, Callable[[str, Any], Any]] = {
    "rounds": _count(1),
    "seeds": _count(1),
    "seed": _count(0, MAX_SEED),
    "stride": _count(1),
    "batch": _count(1, _MAX_WAIT),
    "delay": _count(0, _MAX_WAIT),
    "warm_start": _count(0),
    "checkpoint_seconds": _amount,
    "memory_gib": _amount,
    "workers": _count(1, 4096),
}


def number(name: str, value: Any) -> Any:
    return NUMBERS[name](name, value)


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


def readings(given: Mapping[str, Reading] | None, name: str) -> tuple[tuple[str, Reading], ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping) or not all(map(callable, given.values())):
        raise InputError(f"{name} must be a dict from names to functions of a Round")
    return tuple((key, Retraced.of(reading)) for key, reading in given.items())


def schedule_of(batch: int = 1, delay: int = 0, warm_start: int | Log = 0) -> Schedule:
    timing = number("batch", batch), number("delay", delay)
    if isinstance(warm_start, Log):
        log, logged = as_arrays(warm_start)
        return Schedule(*timing, logged, log=log)
    if not isinstance(warm_start, numbers.Number):
        raise InputError(
            f"warm_start must be a number of rounds or an mlr.Log, got {type(warm_start).__name__}"
        )
    logged = number("warm_start", warm_start)
    return Schedule(*timing, logged, logger=Uniform() if logged else None)


def problems_for(
    agents: Sequence[Agent], envs: Sequence[Environment], rounds: int, schedule: Schedule
) -> list[Problem]:
    """A problem for each environment. Raises unless every agent can play them all."""
    problems = [Problem.pose(env, number("rounds", rounds), schedule) for env in envs]
    for problem in problems:
        for agent in agents:
            agent.validate(problem.agent_spec)
    return problems


def default_stride(rounds: int, seeds: int) -> int:
    return math.ceil(rounds / (_RECORDS if seeds <= _MANY_SEEDS else _RECORDS_OF_MANY_SEEDS))


def recorded_rounds(rounds: int, stride: int, budget: int) -> np.ndarray:
    """Every `stride`-th round and the last."""
    refuse_above(budget, 16 * (rounds // stride), "the list of records", "use a larger stride")
    return np.append(np.arange(stride, rounds, stride), rounds)
