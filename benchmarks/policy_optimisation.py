"""OPO's regret, what each half of it is for, and its speed."""

from collections.abc import Iterator
from typing import Any

import mlr_jax as mlr
from benchmarks.episodic_regret import quarters, with_growth
from benchmarks.regret import estimate
from benchmarks.tables import print_table

ROUNDS = 2000
RIVERS = ["ContinuousRiver()", "ContinuousRiver(switch_every=50)"]
KERNEL = "OPO(model=Kernel())"


def _quarters(agent: str, env: str, quick: bool, seed: int) -> Any:
    seeds = 20 if "Neural" in agent or "Navigation" in env else 64
    rounds, seeds = (8, 2) if quick else (ROUNDS, seeds)
    return quarters(mlr.parse(agent)[0], mlr.parse(env)[0], rounds, seeds, seed)


def models(quick: bool, seed: int) -> None:
    agents = [KERNEL, "OPO(model=Kernel(), share_stages=True)", "OPO(model=NTK())"]
    agents += ["OPO(model=NTK(network=SineNetwork()))", "OPO(model=Neural())", "OPO.paper()"]
    envs = RIVERS[: 1 if quick else None]
    uniform = [_quarters("Uniform()", env, quick, seed)[:, -1].mean() for env in envs]

    def rows() -> Iterator[list[str]]:
        yield ["`Uniform()`", *(f"{regret:.1f}" for regret in uniform)]
        for agent in agents[: 1 if quick else None]:
            regrets = (_quarters(agent, env, quick, seed)[:, -1] for env in envs)
            yield [
                f"`{agent}`",
                *(f"{estimate(own)} ({own.mean() / u:.1%})" for own, u in zip(regrets, uniform, strict=True)),
            ]

    print_table(
        f"Regret at {ROUNDS:,} episodes (and over uniform play's)",
        ["agent", *(f"`{env}`" for env in envs)],
        rows(),
    )


def contrasts(seed: int) -> None:
    cases = [
        ("ContinuousRiver(nodes=128)", [KERNEL]),
        ("ContinuousRiver(switch_every=50, nodes=128)", [KERNEL]),
        ("ContinuousLock()", ["OPO()", "OPO(bonus=0)"]),
        ("ContinuousRiver(adversary=Reacting())", ["OPO()", "GreedyPlanner()"]),
        ("ContinuousRiver(adversary=Drifting())", ["OPO()", "Uniform()"]),
        ("Navigation()", ["OPO()", "Uniform()"]),
        ("RiverSwim()", ["OPO()", "OPO(share_stages=True)", "Uniform()"]),
    ]
    rows = (
        [f"`{env}`", f"`{agent}`", with_growth(_quarters(agent, env, False, seed))]
        for env, agents in cases
        for agent in agents
    )
    print_table("Regret (and its last quarter over its first)", ["problem", "agent", "regret"], rows)


def quadrature(seed: int) -> None:
    def optimal_value(env: mlr.Navigation) -> float:
        (trial,) = mlr.run(mlr.Uniform(), env, 1, 1, seed, progress=False)
        return (trial.metrics["regret"] + trial.metrics["value"]).item()

    rows = (
        [dim, *(f"{optimal_value(mlr.Navigation(dim, nodes=nodes)):.3f}" for nodes in (None, finer)), finer]
        for dim, finer in ((2, 50), (3, 16))
    )
    print_table(
        "`Navigation`'s optimal value", ["dim", "at the default nodes", "at more", "those nodes"], rows
    )
