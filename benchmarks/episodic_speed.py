"""The episodic agents' speed against NumPy and rlberry, and their time and memory on large problems."""

import importlib.util
from collections.abc import Iterator
from typing import Any

from benchmarks.speed import versus
from benchmarks.tables import plus_minus, print_table
from benchmarks.timing import Timing, available_cores, measure

BASELINES = {"UCRLVTR()": ("NumpyUCRLVTR", "NumpyGramUCRLVTR"), "MLVTR()": ("NumpyMLVTR",)}
# (problem, form, episodes). No choice in the library was tuned on the last two.
SIZES = (
    ("RiverSwim()", "", 2000),
    ("RiverSwim(states=10)", "", 300),
    ("RiverSwim(states=3)", "", 2000),
    ("RandomMixtureMDP(states=30, horizon=20)", "tables", 30),
)


def _regret(timing: Timing) -> str:
    return plus_minus(timing.regret, timing.regret_ci95)


def against_numpy(quick: bool) -> None:
    repeats, core = 1 if quick else 3, [available_cores()[:1]]

    def numpy(work: dict[str, Any], name: str, block: int) -> Timing:
        return measure("episodic_contenders.numpy", repeats, core, **work, name=name, block=block)[0]

    def rows() -> Iterator[list[Any]]:
        for env, form, rounds in (("WideTree(1)", "", 5),) if quick else SIZES:
            for agent, names in list(BASELINES.items())[: 1 if quick else None]:
                work: dict[str, Any] = {
                    "agent": agent,
                    "env": env,
                    "form": form,
                    "rounds": rounds,
                    "seeds": 64,
                }
                options = [(name, block) for name in names for block in ((64, 8) if form else (64,))]
                trial = work | {"rounds": rounds // 10}
                best = (
                    options[0]
                    if quick
                    else min(options, key=lambda option: numpy(trial, *option).microseconds)
                )
                (ours,), theirs = (
                    measure("episodic_contenders.sweep", repeats, core, **work),
                    numpy(work, *best),
                )
                yield [
                    *(
                        f"`{agent}`",
                        f"`{env}` {form}".strip(),
                        f"{ours.microseconds:.1f}",
                        *versus(theirs, ours),
                    ),
                    *(_regret(ours), _regret(theirs), f"{ours.warm_up_seconds:.1f}", f"{ours.peak_mib:.0f}"),
                ]

    header = [
        "agent",
        "problem",
        "µs",
        "NumPy µs",
        "ratio",
        "regret",
        "NumPy regret",
        "compile s",
        "peak MiB",
    ]
    print_table("One core and 64 seeds, µs per seed and episode", header, rows())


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
                _regret(ours),
                _regret(theirs),
            ]

    header = ["problem", "µs", "rlberry µs", "ratio", "regret", "rlberry's regret"]
    print_table("UCBVI with unknown rewards, one core", header, rows())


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
