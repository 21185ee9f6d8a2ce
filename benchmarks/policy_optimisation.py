"""OPO's regret, what each half of it is for, and its speed."""

from collections.abc import Iterator
from typing import Any

import mlr_jax as mlr
from benchmarks.episodic_regret import quarters, with_growth
from benchmarks.regret import estimate
from benchmarks.speed import versus
from benchmarks.tables import plus_minus, print_table
from benchmarks.timing import available_cores, measure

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


def speed(quick: bool) -> None:
    repeats, blocks = (1, (64,)) if quick else (3, (64, 16, 4))
    core = [available_cores()[:1]]
    # No choice in the library was tuned on the last two.
    sizes = [
        (KERNEL, RIVERS[0], 500),
        ("OPO(model=Kernel(features=25))", "ContinuousRiver(horizon=16, nodes=32)", 500),
    ]
    sizes += [("OPO(model=Kernel(features=144))", "ContinuousRiver(nodes=128)", 100)]

    def rows() -> Iterator[list[Any]]:
        for agent, env, rounds in [(KERNEL, "ContinuousRiver(horizon=2, nodes=16)", 10)] if quick else sizes:
            work: dict[str, Any] = {"agent": agent, "env": env, "rounds": rounds, "seeds": 64}
            trial = work | {"rounds": rounds // 10}
            block = min(
                blocks,
                key=lambda n: (
                    measure("episodic_contenders.numpy_opo", 3, core, **trial, block=n)[0].microseconds
                ),
            )
            (ours,) = measure("episodic_contenders.sweep", repeats, core, **work)
            (theirs,) = measure("episodic_contenders.numpy_opo", repeats, core, **work, block=block)
            regrets = (plus_minus(timing.regret, timing.regret_ci95) for timing in (ours, theirs))
            yield [f"`{agent}`", f"`{env}`", f"{ours.microseconds:.1f}", *versus(theirs, ours), *regrets]

    header = ["agent", "problem", "µs", "NumPy µs", "ratio", "regret", "NumPy regret"]
    print_table("One core and 64 seeds, µs per seed and episode", header, rows())


def growth() -> None:
    def microseconds(agent: str, rounds: int) -> str:
        (trial,) = mlr.run(
            mlr.parse(agent), mlr.ContinuousRiver(), rounds, 2, stride=rounds, progress=False, workers=1
        )
        return f"{1e6 * trial.run_seconds / (2 * rounds):,.0f}"

    cases = (KERNEL, 3000), ("OPO(model=NTK())", 1000), ("OPO(model=Neural())", 200)
    rows = (
        [f"`{agent}`", f"{n:,}", microseconds(agent, n), microseconds(agent, 10 * n)] for agent, n in cases
    )
    print_table(
        "µs per seed and episode, with 2 seeds", ["agent", "episodes", "µs", "µs at ten times as many"], rows
    )
