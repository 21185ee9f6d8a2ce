"""Paired differences. A seed faces the same draws with every agent, so most of its luck cancels."""

import itertools
import numbers
from collections.abc import Sequence
from typing import Any

from mlr_jax.core.errors import InputError
from mlr_jax.core.expressions import parse, to_expression
from mlr_jax.report.intervals import mean_and_half_width
from mlr_jax.sweep.trial import Trial


def paired_differences(trials: Sequence[Trial], against: Any, metric: str) -> list[dict[str, Any]]:
    """A row for each trial that has the metric. The reference's own difference is 0."""
    rows = []
    for _, group in itertools.groupby(with_metric(trials, metric), key=lambda trial: trial.env):
        own = list(group)
        reference = own[_position([trial.agent for trial in own], against)]
        for trial in own:
            paired = ~(trial.failed | reference.failed)
            mine, theirs = (each.metrics[metric][paired, -1].astype(float) for each in (trial, reference))
            difference, half_width = map(float, mean_and_half_width(mine - theirs))
            row = {"agent": trial.agent, "env": trial.env, "against": reference.agent}
            rows.append(
                row | {"difference": difference, "difference_ci95": half_width, "paired_seeds": len(mine)}
            )
    return rows


def with_metric(trials: Sequence[Trial], metric: str) -> list[Trial]:
    shown = [trial for trial in trials if metric in trial.metrics]
    if not shown:
        raise InputError(f"no metric is named {metric!r}; there are {', '.join(trials[0].metrics)}")
    return shown


def _position(agents: list[str], against: Any) -> int:
    if isinstance(against, numbers.Integral):
        found = [at for at in range(len(agents)) if against in (at, at - len(agents))]
    else:
        against = against.strip() if isinstance(against, str) else to_expression(against)
        found = [at for at, agent in enumerate(agents) if against in (agent, agent.partition("(")[0])]
        found = found or [
            at for at, agent in enumerate(agents) if _spelled_out(agent) == _spelled_out(against)
        ]
    if len(found) != 1:
        choices = "; ".join(f"{at} is {agent}" for at, agent in enumerate(agents[:20]))
        raise InputError(f"against={against!r} names {len(found) or 'no'} agents; {choices}")
    return found[0]


def _spelled_out(expression: str) -> list[str]:
    """The same for all spellings of one agent."""
    try:
        return [to_expression(agent, full=True) for agent in parse(expression)]
    except InputError:  # it holds the user's own arrays or classes
        return [expression]
