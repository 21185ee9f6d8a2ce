"""How time and memory grow with the horizon and with the number of states."""

from collections.abc import Iterator
from typing import Any

import mlr_jax as mlr
from benchmarks.tables import print_table
from benchmarks.timing import available_cores, measure


def models() -> None:
    def row(model: str) -> list[str]:
        work: dict[str, Any] = {
            "agent": f"UCBMLR(model={model})",
            "env": "NonlinearBandit",
            "dim": 5,
            "arms": 16,
        }
        timings = [
            measure("contenders.sweep", 3, [available_cores()[:1]], rounds=rounds, seeds=4, **work)[0]
            for rounds in (2000, 20_000)
        ]
        return [
            f"`{model}`",
            *(f"{timing.microseconds:.1f} µs, {timing.peak_mib:.0f} MiB" for timing in timings),
        ]

    rows = map(row, ("Kernel()", "NTK()", "Neural()"))
    print_table(
        "`UCBMLR`: time for each seed and round, and peak memory",
        ["model", "2,000 rounds", "20,000 rounds"],
        rows,
    )


def policy_optimisation(quick: bool) -> None:
    def microseconds(agent: str, rounds: int) -> str:
        (trial,) = mlr.run(
            mlr.parse(agent), mlr.ContinuousRiver(), rounds, 2, stride=rounds, progress=False, workers=1
        )
        return f"{1e6 * trial.run_seconds / (2 * rounds):,.0f}"

    cases = ("OPO(model=Kernel())", 3000), ("OPO(model=NTK())", 1000), ("OPO(model=Neural())", 200)
    rows = (
        [f"`{agent}`", f"{n:,}", microseconds(agent, n), microseconds(agent, 10 * n)]
        for agent, n in ((("Uniform()", 1),) if quick else cases)
    )
    print_table(
        "µs per seed and episode, with 2 seeds", ["agent", "episodes", "µs", "µs at ten times as many"], rows
    )


def large_problems() -> None:
    table, mixture = "RandomMixtureMDP(100, 4, 8, 50)", "RandomMixtureMDP(1000, 4, 8, 10)"

    def rows() -> Iterator[list[Any]]:
        for env, form, rounds in ((table, "tables", 10), (mixture, "", 400), (mixture, "dense features", 10)):
            work: dict[str, Any] = {
                "agent": "MLVTR()",
                "env": env,
                "form": form,
                "rounds": rounds,
                "seeds": 8,
            }
            (ours,) = measure("episodic_contenders.sweep", 1, [available_cores()], **work)
            yield [f"`{env}` {form}".strip(), f"{ours.microseconds / 1000:.1f}", f"{ours.peak_mib:,.0f}"]

    title = f"`MLVTR()` with 8 seeds on {len(available_cores())} cores"
    print_table(title, ["problem", "ms per seed and episode", "peak MiB"], rows())
