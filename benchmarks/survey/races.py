"""Whole sweeps against the same algorithm in other tools."""

import importlib.util
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import mlr_jax as mlr
from benchmarks import contenders, episodic_contenders
from benchmarks.contenders import Work
from benchmarks.survey.ceilings import round_work
from benchmarks.survey.pool import Row, device_to_itself
from benchmarks.timing import peak_mib
from mlr_jax.report.intervals import mean_and_half_width
from mlr_jax.sweep.devices import on_cpu

_NEURAL_UCB = "NeuralUCB(model=Neural(MLP(activation='relu'), widths='diagonal'))"
_NDB = "NDBUCB.paper(widths='diagonal')"
# (seeds, dim, arms, rounds)
_LINEAR_SIZES = (
    (1, 4, 2, 20_000),
    (4096, 4, 2, 500),
    (256, 16, 16, 2000),
    (256, 5, 100, 500),
    (64, 8, 1000, 300),
    (256, 37, 23, 500),
    (256, 64, 32, 300),
    (64, 150, 6, 300),
    (64, 512, 10, 50),
    (64, 512, 1000, 5),
)
_MDPS = (
    ("RiverSwim(states=3)", "", 2000),
    ("RiverSwim()", "", 1000),
    ("RiverSwim(states=10)", "", 200),
    ("RandomMixtureMDP(states=30, horizon=20)", "tables", 20),
)
_OTHERS = (
    (_NEURAL_UCB, "NonlinearBandit(dim=5, arms=16)", 1000),
    (_NEURAL_UCB, "NonlinearBandit(dim=40, arms=64)", 500),
    (_NDB, "DuelingBandit(dim=5, arms=5)", 200),
    (_NDB, "DuelingBandit(dim=20, arms=20)", 200),
    ("OPO(model=Kernel())", "ContinuousRiver()", 300),
    ("OPO(model=Kernel(features=25))", "ContinuousRiver(horizon=16, nodes=32)", 300),
    ("OPO(model=Kernel(features=144))", "ContinuousRiver(nodes=128)", 100),
)
BASELINES = "NumPy", "16-bit NumPy", "PyTorch", "Numba"


def tasks() -> list[Row]:
    races = [
        (agent, f"LinearBandit(dim={dim}, arms={arms})", "", seeds, rounds)
        for agent in ("LinUCB()", "UCBMLR()")
        for seeds, dim, arms, rounds in _LINEAR_SIZES
    ]
    races += [
        (agent, env, form, 64, rounds) for env, form, rounds in _MDPS for agent in ("UCRLVTR()", "MLVTR()")
    ]
    races += [(agent, env, "", 64, rounds) for agent, env, rounds in _OTHERS]
    return [dict(zip(("agent", "env", "form", "seeds", "rounds"), race, strict=True)) for race in races]


def measure(agent: str, env: str, form: str, seeds: int, rounds: int) -> Row:
    (ours,), problem = mlr.parse(agent), episodic_contenders.problem(env, form)

    def sweep() -> mlr.Trial:
        return mlr.run(ours, problem, rounds, seeds, stride=rounds, progress=False)[0]

    first = sweep()
    row = {"compile_s": first.compile_seconds, "peak_mib": peak_mib(os.getpid())}
    with device_to_itself():
        works = {
            name: _fastest(variants, rounds)(rounds=rounds)
            for name, variants in _baselines(agent, env, form, seeds)
        }
        regrets, times = {"ours": first.metrics["regret"][:, -1]}, defaultdict(list)
        # Taking turns, and keeping each one's least time, makes the ratios fair on a shared machine.
        for _ in range(5 if on_cpu() else 3):
            times["sweep_us"].append(sweep().run_seconds)
            for name, work in works.items():
                seconds, regrets[name] = _time(work)
                times[name].append(seconds)
    row |= {name: 1e6 * min(each) / (seeds * rounds) for name, each in times.items()}
    row |= round_work(ours, problem, rounds)
    return row | {
        "regrets": {name: list(map(float, mean_and_half_width(each))) for name, each in regrets.items()}
    }


def _fastest(variants: list[partial[Work]], rounds: int) -> partial[Work]:
    """A short run picks the best way to batch a baseline."""
    if len(variants) == 1:
        return variants[0]
    short = max(rounds // 5, 2)
    variants[0](rounds=2)()  # its library's first use
    return min(variants, key=lambda variant: min(_time(variant(rounds=short))[0] for _ in range(2)))


def _time(work: Work) -> tuple[float, Any]:
    began, regrets = time.perf_counter(), work()
    return time.perf_counter() - began, regrets


def _baselines(agent: str, env: str, form: str, seeds: int) -> Iterator[tuple[str, list[partial[Work]]]]:
    """Each baseline's variants. On a GPU only PyTorch runs, with all the seeds in one batch."""
    (problem,) = mlr.parse(env)
    blocks = sorted({max(1, seeds // share) for share in (1, 4, 32)}) if on_cpu() else [seeds]
    if isinstance(problem, mlr.LinearBandit | mlr.NonlinearBandit | mlr.DuelingBandit):
        work: Row = {"agent": agent, "dim": problem.dim, "arms": problem.arms, "seeds": seeds}
        if isinstance(problem, mlr.LinearBandit) and on_cpu():
            for name, coarse in zip(BASELINES, (False, True), strict=False):
                yield (
                    name,
                    [partial(contenders.numpy, **work, block=block, coarse=coarse) for block in blocks],
                )
        if agent != "UCBMLR()" and importlib.util.find_spec("torch"):
            yield "PyTorch", [partial(contenders.torch, **work, block=block) for block in blocks]
        if agent == "LinUCB()" and on_cpu() and importlib.util.find_spec("numba"):
            yield "Numba", [partial(contenders.numba, **work)]
    elif on_cpu():
        twins = {"UCRLVTR()": ("NumpyUCRLVTR", "NumpyGramUCRLVTR"), "MLVTR()": ("NumpyMLVTR",)}
        if agent in twins:
            vtr = partial(episodic_contenders.numpy, agent, env, seeds=seeds, form=form)
            yield (
                "NumPy",
                [partial(vtr, name=name, block=block) for name in twins[agent] for block in (64, 8)],
            )
        else:
            opo = partial(episodic_contenders.numpy_opo, agent, env, seeds=seeds)
            yield "NumPy", [partial(opo, block=block) for block in (64, 8)]
