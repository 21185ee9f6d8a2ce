"""The adaptive agents' defaults against their plain counterparts, which are tuned on the reported seeds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mlr_jax as mlr
from benchmarks import regret
from benchmarks.episodic_regret import RIVER, quarters, rare_prize, two_doors
from benchmarks.lotteries import Lotteries
from benchmarks.regret import LINUCB_GRID, describe, estimate, final_regrets, paired_ratio, with_interval
from benchmarks.tables import print_table

VARIANTS: list[dict[str, Any]] = [
    *({"dim": dim} for dim in (4, 32)),
    *({"arms": arms} for arms in (4, 100)),
    *({"noise_kind": kind} for kind in ("gaussian", "spikes")),
]
LOTTERIES = {
    "a sure 0.3, and two that pay 1 with chances 0.2 and 0.6, or else 0": Lotteries(
        (0.3, 1, 1), (1, 0.2, 0.6)
    ),
    "the same with 0.9 for 1, and 0.1 for 0": Lotteries((0.3, 0.9, 0.9), (1, 0.2, 0.6), loss=0.1),
}
AGENTS = [mlr.AdaptiveUCB(), mlr.AdaptiveUCB(caution=1), mlr.LinUCB(0.1, 0.01), mlr.LinUCB(), mlr.UCBMLR()]


def _name(config: Any) -> str:
    return f"`{mlr.to_expression(config)}`"


def _ratio(own: np.ndarray, other: np.ndarray) -> str:
    return with_interval(*paired_ratio(np.atleast_2d(own), np.atleast_2d(other)))


def suites(quick: bool, seed: int) -> None:
    rounds, problems = (50, regret.NOISE_SUITE[:1]) if quick else (10_000, regret.NOISE_SUITE)
    summaries = []
    for change in [{}] if quick else [{}, *VARIANTS]:
        envs, seeds = [env.replace(**change) for env in problems], 2 if quick else 64 if change else 256
        regrets = final_regrets([mlr.AdaptiveUCB(), *LINUCB_GRID], envs, rounds, seeds, seed)
        ours, grid = regrets[0], regrets[1:]
        single, tuned = regret.suite_score(grid).argmin(), grid.mean(axis=2).min(axis=0)
        ratios = ours.mean(axis=1) / tuned
        summaries.append(
            [
                ", ".join(f"`{name}={value!r}`" for name, value in change.items()) or "as it is",
                *(seeds, f"{regret.suite_score(ours):.2f}", _name(LINUCB_GRID[single])),
                *(_ratio(ours, grid[single]), f"{ratios.max():.2f} ({describe(envs[ratios.argmax()])})"),
            ]
        )
        if not change:
            rows = zip(map(describe, envs), map(estimate, ours), tuned.round(1), ratios.round(2), strict=True)
            header = ["problem", "`AdaptiveUCB()`", "LinUCB tuned for it", "ratio"]
            print_table(f"The noise suite at {rounds:,} rounds, {seeds} seeds", header, rows)
    header = [
        "suite",
        "seeds",
        "score",
        "best single LinUCB",
        "over it",
        "worst ratio to LinUCB tuned for a problem",
    ]
    print_table("The suite and its variants", header, summaries)


def lock_ins(seed: int) -> None:
    envs = mlr.grid(
        mlr.LinearBandit(fixed_arms=True), heteroscedastic=[False, True], noise=[0.025, 0.1, 0.25]
    )
    problems = {describe(env): env for env in envs} | LOTTERIES
    regrets = final_regrets([mlr.Uniform(), *AGENTS], [*problems.values()], 10_000, 1000, seed).swapaxes(0, 1)
    rows = (
        [name, f"{uniform.mean() / 10:.0f}"]
        + [f"{own.mean():.1f}, {own.max():.0f} ({(own >= uniform.mean() / 10).sum()})" for own in others]
        for name, (uniform, *others) in zip(problems, regrets, strict=True)
    )
    title = "Mean and worst regret of 1,000 seeds (and how many reach a tenth of uniform play's)"
    print_table(title, ["problem", "that tenth", *map(_name, AGENTS)], rows)


def noise_jumps(seed: int) -> None:
    envs = mlr.grid(mlr.LinearBandit(noise=0.025, noise_jump=10), fixed_arms=[False, True])

    def cell(agent: Any, env: Any) -> str:
        return ", ".join(
            f"{part:.2f}" for part in np.diff(quarters(agent, env, 10_000, 256, seed).mean(0), prepend=0)
        )

    rows = ([_name(agent), *(cell(agent, env) for env in envs)] for agent in AGENTS)
    title = (
        "Regret in each quarter of 10,000 rounds, when the noise jumps from 0.025 to 0.25 halfway, 256 seeds"
    )
    print_table(title, ["agent", "fresh arms", "fixed arms"], rows)


def real_tables(data: Path, seed: int) -> None:
    def rows() -> Iterator[list[Any]]:
        for name, label in regret.TABLES.items():
            env, ours = mlr.TableBandit(str(data / name), label), [mlr.AdaptiveUCB()]
            if name.startswith("shuttle"):
                ours += [mlr.AdaptiveUCB(mlr.Kernel()), mlr.AdaptiveUCB(mlr.Neural())]
            regrets = final_regrets(ours + LINUCB_GRID, [env], min(10_000, env.rows), 64, seed)[:, 0]
            tuned = min(regrets[len(ours) :], key=np.mean)
            for agent, own in zip(ours, regrets, strict=False):
                yield [name.split(".")[0], _name(agent), estimate(own), estimate(tuned), _ratio(own, tuned)]

    print_table(
        "Real tables: mistakes, 64 seeds", ["table", "agent", "its mistakes", "tuned LinUCB", "ratio"], rows()
    )


def mdps(seed: int) -> None:
    mixtures = mlr.RandomMixtureMDP(), mlr.RandomMixtureMDP(30, 5, 6, 15, instance=1)
    problems = {_name(env): env for env in (RIVER, mlr.RiverSwim(10), *mixtures, mlr.HardMixtureMDP())}
    plain = mlr.grid(mlr.UCRLVTR(), **regret.UCRL_VTR_SETTINGS)
    standardised = [agent.replace(standardise=True) for agent in plain]

    def rows() -> Iterator[list[Any]]:
        for name, env in problems.items():
            agents = [mlr.AdaptiveVTR(), *plain, *standardised]
            regrets = final_regrets(agents, [env], 5000, 64, seed)[:, 0]
            ours = regrets[0]
            tuned = [min(grid, key=np.mean) for grid in np.split(regrets[1:], 2)]
            yield [
                *(name, estimate(ours)),
                *(cell for best in tuned for cell in (estimate(best), _ratio(ours, best))),
            ]

    header = ["problem", "`AdaptiveVTR()`", "tuned UCRL-VTR", "ratio", "the same, standardised", "ratio"]
    print_table("Regret at 5,000 episodes, 64 seeds", header, rows())


def mdp_lock_ins(seed: int) -> None:
    agents = [mlr.AdaptiveVTR(), mlr.MLVTR(), mlr.UCRLVTR(), mlr.PSRL(), mlr.UCBVI(), mlr.Uniform()]
    problems = {"two doors": two_doors(), "a rare prize": rare_prize()}
    regrets = final_regrets(agents, [*problems.values()], 5000, 1000, seed)
    rows = (
        [_name(agent), *(f"{own.mean():.1f}, {own.max():.0f}" for own in row)]
        for agent, row in zip(agents, regrets, strict=True)
    )
    print_table("Mean and worst regret of 1,000 seeds, at 5,000 episodes", ["agent", *problems], rows)
