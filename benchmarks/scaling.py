"""One sweep on all cores against one process on each."""

from collections.abc import Iterator
from typing import Any

from benchmarks.tables import print_table
from benchmarks.timing import available_cores, measure

AGENTS = ("LinUCB()", "UCBMLR()")
SIZES = ((16, 16, 2000), (64, 32, 300))  # (dim, arms, rounds)


def scaling(quick: bool) -> None:
    cores = available_cores()

    def rows() -> Iterator[list[Any]]:
        for dim, arms, rounds in ((4, 4, 50),) if quick else SIZES:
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
