"""Sweeps against NumPy and against other libraries, and their scaling over cores."""

import importlib.util
from collections.abc import Iterator
from typing import Any

from benchmarks.tables import plus_minus, print_table
from benchmarks.timing import Timing, available_cores, measure

AGENTS = ("LinUCB()", "UCBMLR()")
# (dim, arms, rounds). No choice in the library was tuned on the last two.
SIZES = ((16, 16, 2000), (64, 32, 300), (5, 100, 500), (150, 6, 100))
BLOCKS = (256, 64, 16)


def against_numpy(quick: bool) -> None:
    header = ["agent", "dim, arms", "µs", "NumPy µs", "ratio", "16-bit NumPy µs", "ratio"]
    header += ["regret", "NumPy regret", "compile s", "peak MiB"]
    print_table("One core, µs per seed and round", header, _numpy_rows(quick))


def _numpy_rows(quick: bool) -> Iterator[list[Any]]:
    seeds, repeats, core = (16, 1, [available_cores()[:1]]) if quick else (256, 3, [available_cores()[:1]])
    for dim, arms, rounds in ((4, 4, 50),) if quick else SIZES:
        for agent in AGENTS[:1] if quick else AGENTS:
            work: dict[str, Any] = {
                "agent": agent,
                "dim": dim,
                "arms": arms,
                "rounds": rounds,
                "seeds": seeds,
            }
            (ours,) = measure("contenders.sweep", repeats, core, **work)
            block = BLOCKS[0] if quick else _best_block(work | {"rounds": rounds // 10}, core)
            (plain,), (coarse,) = (
                measure("contenders.numpy", repeats, core, **work, block=block, coarse=c)
                for c in (False, True)
            )
            yield [
                *(f"`{agent}`", f"{dim}, {arms}", f"{ours.microseconds:.2f}"),
                *versus(plain, ours),
                *versus(coarse, ours),
                *(plus_minus(timing.regret, timing.regret_ci95) for timing in (ours, plain)),
                *(f"{ours.warm_up_seconds:.1f}", f"{ours.peak_mib:.0f}"),
            ]


def _best_block(work: dict[str, Any], core: list[list[int]]) -> int:
    return min(
        BLOCKS,
        key=lambda block: (
            measure("contenders.numpy", 3, core, **work, block=block, coarse=True)[0].microseconds
        ),
    )


def against_libraries(quick: bool) -> None:
    installed = [name for name in ("mabwiser", "vowpalwabbit") if importlib.util.find_spec(name)]
    if not installed:
        print("\nInstall the bench extra to compare with mabwiser and Vowpal Wabbit.")
        return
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


def scaling(quick: bool) -> None:
    cores = available_cores()

    def rows() -> Iterator[list[Any]]:
        for dim, arms, rounds in ((4, 4, 50),) if quick else SIZES[:2]:
            for agent in AGENTS[:1] if quick else AGENTS:
                work: dict[str, Any] = {"agent": agent, "dim": dim, "arms": arms, "rounds": 2 * rounds}
                repeats = 1 if quick else 5
                (together,) = measure("contenders.sweep", repeats, [cores], seeds=128 * len(cores), **work)
                apart = measure("contenders.sweep", repeats, [[core] for core in cores], seeds=128, **work)
                separate = max(timing.microseconds for timing in apart) / len(cores)
                times = f"{together.microseconds:.2f}", f"{separate:.2f}"
                yield [f"`{agent}`", f"{dim}, {arms}", *times, f"{separate / together.microseconds:.0%}"]

    header = ["agent", "dim, arms", "one sweep µs", "one process a core µs", "throughput"]
    print_table(f"The same seeds on {len(cores)} cores", header, rows())


def versus(baseline: Timing, ours: Timing) -> tuple[str, str]:
    return f"{baseline.microseconds:.2f}", f"{baseline.microseconds / ours.microseconds:.1f}x"
