"""The speed of two kernels of the nonlinear models, on one core."""

from collections.abc import Iterator
from typing import Any

from benchmarks.tables import print_table
from benchmarks.timing import Timing, available_cores, measure


def _time(contender: str, quick: bool, **arguments: Any) -> Timing:
    return measure(contender, 1 if quick else 3, [available_cores()[:1]], **arguments)[0]


def against_baselines(quick: bool) -> None:
    def row(work: str, baseline: str, ours: Timing, theirs: Timing) -> list[str]:
        times = [f"{timing.microseconds:,.1f}" for timing in (ours, theirs)]
        checks = [f"{timing.regret:.4g} ± {timing.regret_ci95:.2g}" for timing in (ours, theirs)]
        return [work, baseline, *times, f"{theirs.microseconds / ours.microseconds:.1f}x", *checks]

    def rows() -> Iterator[list[str]]:
        count = 10 if quick else 1000
        grams = (
            _time("model_contenders.ntk_gram", quick, points=count, explicit=slow) for slow in (False, True)
        )
        yield row(f"NTK Gram matrix of {count:,} points, 2 x 256", "explicit Jacobians", *grams)
        widths = (
            _time("model_contenders.bisection", quick, queries=count, batched=fast) for fast in (True, False)
        )
        yield row(f"{count:,} widths by bisection", "NumPy loop", *widths)

    header = ["work", "baseline", "µs", "baseline µs", "ratio", "result", "baseline's result"]
    print_table("One core", header, rows())
