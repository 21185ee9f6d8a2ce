"""The default dueling and binary agents against the paper's variant, and the speed of that variant."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mlr_jax as mlr
from benchmarks.figures import COSINES, SQUARES, formula
from benchmarks.regret import estimate, final_regrets
from benchmarks.tables import plus_minus, print_table
from benchmarks.timing import Timing, available_cores, measure

WINE = "winequality-red.csv"


def against_paper(quick: bool, seed: int) -> None:
    rounds, seeds = (20, 2) if quick else (1000, 20)
    functions = SQUARES[:1] if quick else SQUARES + COSINES
    families: list[Any] = [
        ([mlr.NDBUCB, mlr.NDBTS], mlr.DuelingBandit),
        ([mlr.NCBFUCB, mlr.NCBFTS], mlr.BinaryBandit),
    ]
    for classes, env in [([mlr.NDBUCB], mlr.DuelingBandit)] if quick else families:
        agents = [agent for cls in classes for agent in (cls(), cls.paper())]
        regrets = final_regrets(agents, [env(**function) for function in functions], rounds, seeds, seed)
        scores = np.exp(np.log(regrets.mean(axis=2)).mean(axis=1))
        rows = [
            [formula(**function), *map(estimate, regrets[:, at])] for at, function in enumerate(functions)
        ]
        rows.append(
            [
                "geometric mean, over the paper's",
                *(f"{scores[at] / scores[at | 1]:.2f}" for at in range(len(agents))),
            ]
        )
        header = ["utility", *(f"`{mlr.to_expression(agent)}`" for agent in agents)]
        print_table(f"{env.__name__}: {rounds:,} rounds, {seeds} seeds", header, rows)


def other_problems(data: Path, quick: bool, seed: int) -> None:
    """None of these was used to choose the defaults."""
    envs = {
        "red wine quality": mlr.DuelingTable(str(data / WINE), "quality"),
        "linear": mlr.DuelingBandit("linear"),
        "square, dim 20, 20 arms": mlr.DuelingBandit(dim=20, arms=20),
        "square, Thurstone link, ties": mlr.DuelingBandit(link="thurstone", ties=0.5),
    }
    agents = [mlr.NDBUCB(), mlr.NDBUCB.paper(), mlr.NDBUCB(mlr.Kernel()), mlr.LinDBUCB(), mlr.Uniform()]
    rounds, seeds = (1000, 20)
    if quick:
        envs, agents, rounds, seeds = dict(list(envs.items())[:1]), agents[-1:], 20, 2
    rows = (
        [name, *map(estimate, final_regrets(agents, [env], rounds, seeds, seed)[:, 0])]
        for name, env in envs.items()
    )
    header = ["problem", *(f"`{mlr.to_expression(agent)}`" for agent in agents)]
    print_table(f"Other problems: {rounds:,} rounds, {seeds} seeds", header, rows)


def speed(quick: bool) -> None:
    def time(contender: str, agent: str, **work: Any) -> Timing:
        return measure(contender, 1 if quick else 3, [available_cores()[:1]], agent=agent, **work)[0]

    def row(name: str, timing: Timing, ours: Timing) -> list[str]:
        ratio, regret = timing.microseconds / ours.microseconds, plus_minus(timing.regret, timing.regret_ci95)
        return [
            name,
            f"{timing.microseconds:,.0f}",
            f"{ratio:.2f}",
            regret,
            f"{timing.warm_up_seconds:.1f}",
            f"{timing.peak_mib:,.0f}",
        ]

    def rows(dim: int, arms: int) -> Iterator[list[str]]:
        work = {"dim": dim, "arms": arms, "rounds": 20 if quick else 1000, "seeds": 2 if quick else 6}
        diagonal = "LinDBUCB()" if quick else "NDBUCB.paper(widths='diagonal')"
        ours = time("contenders.sweep", diagonal, env="DuelingBandit", **work)
        yield row(f"`{diagonal}`", ours, ours)
        for agent in () if quick else ("NDBUCB.paper()", "NDBUCB()", "LinDBUCB()"):
            yield row(f"`{agent}`", time("contenders.sweep", agent, env="DuelingBandit", **work), ours)

    header = ["agent", "µs for each seed and round", "over the first", "regret", "compile s", "peak MiB"]
    for dim, arms in [(5, 5)] if quick else [(5, 5), (20, 20)]:
        print_table(f"One core, dim {dim}, {arms} arms", header, rows(dim, arms))
    if not quick:
        long_run = measure(
            "contenders.sweep",
            1,
            [available_cores()],
            agent="NDBUCB()",
            env="DuelingBandit",
            dim=5,
            arms=5,
            rounds=10_000,
            seeds=20,
        )
        print(f"\n`NDBUCB()` over 10,000 rounds and 20 seeds peaks at {long_run[0].peak_mib:,.0f} MiB")
