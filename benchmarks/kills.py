"""Sweeps that are killed with SIGKILL at random moments, and resumed each time."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import mlr_jax as mlr
from benchmarks import command
from benchmarks.tables import print_table
from mlr_jax.sweep.checkpoints import Checkpoints

# (agent, environment, rounds, seeds)
SWEEPS = (
    ("LinUCB(bonus=[0.5, 1.0])", "LinearBandit()", 60_000, 301),
    ("UCBMLR(model=Kernel())", "NonlinearBandit()", 10_000, 21),
    ("NDBUCB()", "DuelingBandit()", 2000, 13),
    ("NCBFTS()", "BinaryBandit()", 2000, 13),
    ("MLVTR()", "RiverSwim()", 8000, 51),
    ("OPO(Kernel())", "ContinuousRiver(switch_every=50)", 2000, 13),
)
KILLS = 20


def kill_and_resume(quick: bool, seed: int) -> None:
    sweeps, kills = (
        ((("Uniform()", "LinearBandit(dim=2, arms=2)", 2000, 1),), 1) if quick else (SWEEPS, KILLS)
    )
    rng = np.random.default_rng(seed)
    header = ["agent", "problem", "kills", "while starting", "while saving", "the same, bit for bit"]
    print_table("Killed and resumed", header, (_row(rng, kills, *sweep) for sweep in sweeps))


def _row(rng: np.random.Generator, kills: int, agent: str, env: str, rounds: int, seeds: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as scratch:
        out, options = Path(scratch, "killed"), {"agent": agent, "env": env, "rounds": rounds, "seeds": seeds}
        command.run(scratch, out=Path(scratch, "unbroken"), **options)
        unbroken, checkpoints = mlr.load(Path(scratch, "unbroken")), Checkpoints(out)
        spell = sum(trial.run_seconds for trial in unbroken) / kills
        landed, starting, saving, start_up = 0, 0, 0, 0.0
        for _ in range(kills):
            before, began = checkpoints.paths(), time.perf_counter()
            with command.start(scratch, out=out, checkpoint_seconds=0.05, **options) as process:
                if start_up and rng.uniform() < 0.2:
                    starting += 1
                    time.sleep(rng.uniform(0, start_up))
                else:
                    while process.poll() is None and checkpoints.paths() == before:
                        time.sleep(0.005)
                    start_up = time.perf_counter() - began
                    time.sleep(rng.uniform(0, spell))
                landed += process.poll() is None
                process.kill()
            saving += any(out.rglob(".mlr-jax-partial-*"))
        command.run(scratch, out=out, **options)
        same = all(
            np.array_equal(values, whole.metrics[name]) and np.array_equal(resumed.status, whole.status)
            for resumed, whole in zip(mlr.load(out), unbroken, strict=True)
            for name, values in resumed.metrics.items()
        )
    return [f"`{agent}`", f"`{env}`", landed, starting, saving, "yes" if same else "NO"]
