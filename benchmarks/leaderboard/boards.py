"""Which agents play which problems, and the settings that each may be tuned over."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

import mlr_jax as mlr
from benchmarks import regret
from benchmarks.duels import WINE
from benchmarks.episodic_regret import RIVER, rival_kernels

BUDGET = 12


class Entrant(NamedTuple):
    name: str
    default: Any
    settings: list[Any]


class Board(NamedTuple):
    """The first entrant's default is what the others are compared with."""

    name: str
    title: str
    problems: dict[str, Any]
    rounds: int
    seeds: int
    tuning_seeds: int
    entrants: list[Entrant]

    def shortened(self) -> "Board":
        first = dict([next(iter(self.problems.items()))])
        entrants = [self.entrants[0], self.entrants[-1]]
        return self._replace(problems=first, rounds=20, seeds=2, tuning_seeds=2, entrants=entrants)


def _spread(low: float, high: float, count: int = BUDGET // 2) -> list[float]:
    return [float(f"{value:.2g}") for value in np.geomspace(low, high, count)]


_UTILITY_GRID = {"bonus": _spread(0.125, 4), "ridge": [0.1, 1]}
_NEURAL_UTILITY_GRID = {"bonus": _spread(0.1, 3), "ridge": [0.02, 0.1]}
GRIDS: dict[type, Mapping[str, Sequence[float]]] = {
    mlr.AdaptiveUCB: {"radius": _spread(0.4, 2), "ridge": [0.03, 0.3]},
    mlr.UCBMLR: {"radius": _spread(0.1, 1), "gamma": [0.06, 0.25]},
    mlr.LinUCB: regret.LINUCB_SETTINGS,
    mlr.LinTS: {"bonus": _spread(0.01, 0.5), "ridge": [0.01, 1]},
    mlr.NeuralUCB: {"bonus": _spread(0.03, 1), "ridge": [0.03, 0.3]},
    mlr.NeuralTS: {"bonus": _spread(0.015, 0.5), "ridge": [0.03, 0.3]},
    mlr.SAVE: {"bonus": [0, 3e-5, 3e-4], "ridge": _spread(1e-4, 0.1, 4)},
    mlr.SquareCB: {"gamma": _spread(30, 10_000), "ridge": [0.03, 1]},
    mlr.WeightedOFUL: {"bonus": _spread(1, 4), "ridge": [15, 60]},
    mlr.DistUCB: {"bonus": _spread(0.01, 1.5, BUDGET)},
    **dict.fromkeys([mlr.NDBUCB, mlr.NDBTS, mlr.NCBFUCB, mlr.NCBFTS], _NEURAL_UTILITY_GRID),
    **dict.fromkeys([mlr.LinDBUCB, mlr.LinDBTS, mlr.GLMUCB, mlr.GLMTS], _UTILITY_GRID),
    **dict.fromkeys([mlr.MaxInP, mlr.CoLSTIM], _UTILITY_GRID),
    mlr.AdaptiveVTR: {"radius": _spread(0.4, 1.4), "gamma": [0.2, 0.8]},
    mlr.MLVTR: {"radius": _spread(0.25, 1.2), "prior": [0.3, 1]},
    mlr.UCRLVTR: regret.UCRL_VTR_SETTINGS,
    mlr.UCRLWVTR: {"bonus": _spread(0.1, 1), "ridge": [0.03, 0.3]},
    mlr.UCRLAVE: {"bonus": [0, 1e-5, 3e-5], "ridge": _spread(0.01, 0.3, 4)},
    mlr.UCBVI: {"bonus": _spread(0.03, 2, BUDGET)},
    mlr.PSRL: {"prior": _spread(0.003, 3, BUDGET)},
    mlr.OMBRL: {"bonus": _spread(0.003, 1, BUDGET)},
    mlr.OPO: {"bonus": _spread(0.015, 0.12, 4), "step_size": [1, 4, 16]},
    mlr.GreedyPlanner: {"bonus": _spread(0.01, 0.5, BUDGET)},
}


def _enter(*agents: Any) -> list[Entrant]:
    """These agents, and uniform play."""
    entrants = []
    for agent in agents:
        name, model = type(agent).__name__, getattr(agent, "model", None)
        if isinstance(model, mlr.Finite) or (model is not None and model != type(agent)().model):
            name += f" with {type(model).__name__}"
        if agent.told_variances:
            name += " (told the variance)"
        if isinstance(agent, mlr.DistUCB):
            name += " (told the noise's law)"
        entrants.append(Entrant(name, agent, mlr.grid(agent, **GRIDS[type(agent)])))
    return [*entrants, Entrant("Uniform", mlr.Uniform(), [])]


def _noise(data: Path | None) -> Board:
    problems = {regret.describe(env): env for env in regret.NOISE_SUITE}
    agents = mlr.AdaptiveUCB, mlr.UCBMLR, mlr.LinUCB, mlr.LinTS, mlr.SquareCB, mlr.SAVE, mlr.WeightedOFUL
    return Board("noise", "The noise suite", problems, 10_000, 128, 32, _enter(*(cls() for cls in agents)))


def _nonlinear(data: Path | None) -> Board:
    problems = {reward: mlr.NonlinearBandit(reward=reward) for reward in ("square", "cosine")}
    kernel = mlr.Kernel()
    agents = mlr.AdaptiveUCB(kernel), mlr.AdaptiveUCB(mlr.Neural()), mlr.UCBMLR(kernel), mlr.SquareCB(kernel)
    entrants = _enter(*agents, mlr.NeuralUCB(), mlr.NeuralTS(), mlr.LinUCB())
    return Board("nonlinear", "`NonlinearBandit`", problems, 5000, 64, 4, entrants)


_DIRECTIONS = np.random.RandomState(0).normal(size=(32, 5))
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
_FINITE_NOISE = 0.25


def _cosine(row: Array, x: Array) -> Array:
    return 0.5 + 0.25 * jnp.cos(3 * (row * x).sum())


def _nearest_cosine(x: Array, theta: Array) -> Array:
    rows = jnp.asarray(_DIRECTIONS, x.dtype)
    return _cosine(rows[(rows * theta[None]).sum(axis=1).argmax()], x)


def _gaussian(row: Array, x: Array, reward: Array) -> Array:
    return -(((reward - _cosine(row, x)) / _FINITE_NOISE) ** 2) / 2


def _finite(data: Path | None) -> Board:
    env = mlr.FunctionBandit(_nearest_cosine, 5, 8, (0.25, 0.75), _FINITE_NOISE, "gaussian")
    model = mlr.Finite(_DIRECTIONS, _cosine)
    agents = mlr.AdaptiveUCB(model), mlr.DistUCB(model, _gaussian), mlr.UCBMLR(model), mlr.SquareCB(model)
    return Board("finite", "One of 32 known functions", {"cosine": env}, 2000, 128, 32, _enter(*agents))


def _folder(data: Path | None, board: str) -> Path:
    if data is None:
        raise mlr.InputError(f"the {board} board needs --data; without it, name the other boards")
    return data


def _tables(data: Path | None) -> Board:
    problems = {
        name.split(".")[0]: mlr.TableBandit(str(_folder(data, "tables") / name), label)
        for name, label in regret.TABLES.items()
    }
    linear = mlr.UCBMLR(), mlr.LinUCB(), mlr.LinTS(), mlr.SquareCB(), mlr.SAVE()
    entrants = _enter(
        mlr.AdaptiveUCB(), *linear, mlr.AdaptiveUCB(mlr.Kernel()), mlr.NeuralUCB(), mlr.NeuralTS()
    )
    rounds = min(5000, *(env.rows for env in problems.values()))
    return Board("tables", "Real tables", problems, rounds, 64, 4, entrants)


def _duels(data: Path | None) -> Board:
    problems: dict[str, Any] = {reward: mlr.DuelingBandit(reward) for reward in ("square", "linear")}
    problems["red wine"] = mlr.DuelingTable(str(_folder(data, "duels") / WINE), "quality")
    agents = mlr.NDBUCB, mlr.NDBTS, mlr.LinDBUCB, mlr.LinDBTS, mlr.CoLSTIM, mlr.MaxInP
    return Board("duels", "Duels", problems, 1000, 64, 4, _enter(*(cls() for cls in agents)))


def _binary(data: Path | None) -> Board:
    problems = {reward: mlr.BinaryBandit(reward) for reward in ("square", "linear")}
    entrants = _enter(mlr.NCBFUCB(), mlr.NCBFTS(), mlr.GLMUCB(), mlr.GLMTS(), mlr.AdaptiveUCB(mlr.Kernel()))
    return Board("binary", "`BinaryBandit`", problems, 1000, 64, 4, entrants)


def _mdps(data: Path | None) -> Board:
    envs = RIVER, mlr.RiverSwim(10), mlr.HardMixtureMDP(), mlr.RandomMixtureMDP()
    agents = mlr.AdaptiveVTR, mlr.MLVTR, mlr.UCRLVTR, mlr.UCRLWVTR, mlr.UCRLAVE, mlr.UCBVI, mlr.PSRL, mlr.OPO
    problems = {f"`{mlr.to_expression(env)}`": env for env in envs}
    return Board("mdps", "Episodic problems", problems, 2000, 64, 8, _enter(*(cls() for cls in agents)))


def _kernels(data: Path | None) -> Board:
    model = mlr.Finite(rival_kernels(RIVER, 16))
    entrants = _enter(mlr.AdaptiveVTR(model), mlr.MLVTR(model), mlr.OMBRL(model))
    return Board("kernels", "One of 16 known kernels", {"`RiverSwim()`": RIVER}, 1000, 64, 4, entrants)


def _adversarial(data: Path | None) -> Board:
    problems = {"fixed": mlr.ContinuousRiver(), "reacting": mlr.ContinuousRiver(adversary=mlr.Reacting())}
    return Board(
        "adversarial", "`ContinuousRiver`", problems, 1000, 64, 4, _enter(mlr.OPO(), mlr.GreedyPlanner())
    )


BOARDS: dict[str, Callable[[Path | None], Board]] = {
    make.__name__[1:]: make
    for make in (_noise, _nonlinear, _finite, _tables, _duels, _binary, _mdps, _kernels, _adversarial)
}


def board_named(name: str, data: Path | None) -> Board:
    if name not in BOARDS:
        raise mlr.InputError(f"no board is named {name!r}; there are {', '.join(BOARDS)}")
    return BOARDS[name](data)
