"""Sweeps against published libraries."""

import importlib.util
from collections.abc import Iterator
from typing import Any

from benchmarks.tables import plus_minus, print_table
from benchmarks.timing import Timing, available_cores, measure


def against_libraries(quick: bool) -> None:
    installed = [name for name in ("mabwiser", "vowpalwabbit") if importlib.util.find_spec(name)]
    if not installed:
        print("\nInstall the bench extra to compare with mabwiser and Vowpal Wabbit.")
    repeats, core = 1 if quick else 3, [available_cores()[:1]]
    work: dict[str, Any] = {"dim": 16, "arms": 16, "rounds": 20 if quick else 2000}
    (ours,) = measure("contenders.sweep", repeats, core, agent="LinUCB()", seeds=256, **work)
    timings = {
        name: measure("contenders.library", repeats, core, name=name, seeds=4, **work)[0]
        for name in installed
    }
    rows = [
        [name, *versus(timing, ours), plus_minus(timing.regret, timing.regret_ci95)]
        for name, timing in ({"mlr_jax": ours} | timings).items()
    ]
    print_table("LinUCB at dim 16 with 16 arms, one core", ["library", "µs", "ratio", "regret"], rows)


def against_rlberry() -> None:
    if not importlib.util.find_spec("rlberry_scool"):
        print("\nInstall the bench extra to compare with rlberry.")
        return
    core = [available_cores()[:1]]

    def rows() -> Iterator[list[Any]]:
        for env, rounds in (("RiverSwim()", 1000), ("RandomMixtureMDP(states=30, horizon=20)", 500)):
            work: dict[str, Any] = {"env": env, "rounds": rounds}
            (theirs,) = measure("episodic_contenders.rlberry", 3, core, seeds=4, **work)
            work |= {"agent": "UCBVI()", "form": "unknown rewards", "seeds": 64}
            (ours,) = measure("episodic_contenders.sweep", 3, core, **work)
            yield [
                f"`{env}`",
                f"{ours.microseconds:.1f}",
                *versus(theirs, ours),
                *(plus_minus(timing.regret, timing.regret_ci95) for timing in (ours, theirs)),
            ]

    header = ["problem", "µs", "rlberry µs", "ratio", "regret", "rlberry's regret"]
    print_table("UCBVI with unknown rewards, one core", header, rows())


def versus(baseline: Timing, ours: Timing) -> tuple[str, str]:
    return f"{baseline.microseconds:.2f}", f"{baseline.microseconds / ours.microseconds:.1f}x"
