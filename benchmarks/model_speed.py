"""The nonlinear models' speed on one core, and how their cost grows with the horizon."""

import importlib.util
from collections.abc import Iterator
from typing import Any

from benchmarks.tables import print_table
from benchmarks.timing import Timing, available_cores, measure

DIAGONAL_NEURAL_UCB = "NeuralUCB(model=Neural(MLP(activation='relu'), widths='diagonal'))"


def _time(contender: str, quick: bool, **arguments: Any) -> Timing:
    return measure(contender, 1 if quick else 3, [available_cores()[:1]], **arguments)[0]


def against_baselines(quick: bool) -> None:
    def row(work: str, baseline: str, ours: Timing, theirs: Timing) -> list[str]:
        times = [f"{timing.microseconds:,.1f}" for timing in (ours, theirs)]
        checks = [f"{timing.regret:.4g} ± {timing.regret_ci95:.2g}" for timing in (ours, theirs)]
        return [work, baseline, *times, f"{theirs.microseconds / ours.microseconds:.1f}x", *checks]

    def rows() -> Iterator[list[str]]:
        for dim, arms in () if quick or not importlib.util.find_spec("torch") else ((5, 16), (40, 64)):
            work = {"agent": DIAGONAL_NEURAL_UCB, "dim": dim, "arms": arms, "rounds": 1000}
            ours = _time("contenders.sweep", quick, seeds=20, env="NonlinearBandit", **work)
            theirs = _time("model_contenders.torch_neural_ucb", quick, seeds=20, **work)
            yield row(f"NeuralUCB round, dim {dim}, {arms} arms", "PyTorch", ours, theirs)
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


def growth(quick: bool) -> None:
    def rows() -> Iterator[list[str]]:
        for model in () if quick else ("Kernel()", "NTK()", "Neural()"):
            work = {
                "agent": f"UCBMLR(model={model})",
                "env": "NonlinearBandit",
                "dim": 5,
                "arms": 16,
                "seeds": 4,
            }
            timings = [_time("contenders.sweep", quick, rounds=rounds, **work) for rounds in (2000, 20_000)]
            cells = (f"{timing.microseconds:.1f} µs, {timing.peak_mib:.0f} MiB" for timing in timings)
            yield [f"`{model}`", *cells, f"{timings[0].warm_up_seconds:.1f}"]

    header = ["model", "2,000 rounds", "20,000 rounds", "compile s"]
    print_table("`UCBMLR`: time for each seed and round, and peak memory", header, rows())
