"""Tuning each entrant for each problem, and measuring it on other seeds."""

import math
from typing import Any, NamedTuple

import numpy as np

import mlr_jax as mlr
from benchmarks.leaderboard.boards import Board, Entrant

TUNING_SEED = 1000
_AUDITS = 200
_BOUNDS = ("mean_bound_held", "q_bound_held")


class Standing(NamedTuple):
    """One entrant, at its default or tuned. Each list has an entry for each problem."""

    name: str
    tuned: bool
    agents: list[Any]
    regrets: np.ndarray  # [problems, seeds]
    held: np.ndarray  # the share of audited rounds in which all its upper bounds held, or NaN
    microseconds: np.ndarray  # of wall time, for each seed and round


def play_board(board: Board, seed: int) -> list[Standing]:
    standings = []
    for entrant in board.entrants:
        standings.append(_measure(board, entrant.name, False, [entrant.default] * len(board.problems), seed))
        if entrant.settings:
            standings.append(_measure(board, entrant.name, True, _tune(board, entrant), seed))
    return standings


def _run(board: Board, agents: Any, seeds: int, seed: int, envs: list[Any], audit: bool) -> list[mlr.Trial]:
    rounds = board.rounds
    stride = math.ceil(rounds / _AUDITS) if audit else rounds
    return list(mlr.run(agents, envs, rounds, seeds, seed, stride=stride, diagnostics=audit, progress=False))


def _tune(board: Board, entrant: Entrant) -> list[Any]:
    """For each problem, the setting of least mean regret among those with no failed seed."""
    envs, count = list(board.problems.values()), len(entrant.settings)
    trials = _run(board, entrant.settings, board.tuning_seeds, TUNING_SEED, envs, audit=False)
    means = [np.inf if trial.failed.any() else trial.metrics["regret"][:, -1].mean() for trial in trials]
    return [entrant.settings[best] for best in np.reshape(means, (-1, count)).argmin(axis=1)]


def _measure(board: Board, name: str, tuned: bool, agents: list[Any], seed: int) -> Standing:
    envs = list(board.problems.values())
    if tuned:
        trials = [
            _run(board, agent, board.seeds, seed, [env], True)[0]
            for agent, env in zip(agents, envs, strict=True)
        ]
    else:
        trials = _run(board, agents[0], board.seeds, seed, envs, True)
    for trial in trials:
        if trial.failure_note:
            raise RuntimeError(trial.failure_note)
    regrets = np.array([trial.metrics["regret"][:, -1] for trial in trials], float)
    held = [
        next((trial.probes[key].mean() for key in _BOUNDS if key in trial.probes), np.nan) for trial in trials
    ]
    times = [1e6 * trial.run_seconds / (board.seeds * trial.recorded[-1]) for trial in trials]
    return Standing(name, tuned, agents, regrets, np.array(held), np.array(times))
