"""What makes two experiments the same, so that one may carry on from the other."""

import dataclasses
import hashlib
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from mlr_jax.core.agent import Agent
from mlr_jax.core.config import Retraced
from mlr_jax.core.errors import CheckpointWarning
from mlr_jax.core.expressions import arguments_of, to_expression
from mlr_jax.core.numerics import float_dtype
from mlr_jax.report.result import origin
from mlr_jax.sweep.arrays import to_arrays
from mlr_jax.sweep.grids import grids_of
from mlr_jax.sweep.job import Plan
from mlr_jax.sweep.problem import Problem
from mlr_jax.sweep.program import trace_alone

_CODE = "code_sha256"


def describe(agents: Sequence[Agent], problems: Sequence[Problem], plan: Plan) -> dict[str, Any]:
    """Every argument spelled out, with a hash of the arrays. Options that are not in use are left out."""
    envs, schedule, recording = [problem.env for problem in problems], plan.schedule, plan.recording
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves([agents, envs, schedule.log]):
        if np.ndim(leaf) > 0:
            digest.update(np.ascontiguousarray(leaf).data)
    options = {
        "batch": schedule.batch > 1 and schedule.batch,
        "delay": schedule.delay,
        "warm_start": schedule.logged,
        "metrics": [name for name, _ in recording.metrics],
        "probes": [name for name, _ in recording.probes],
        "actions": bool(recording.actions),
        "diagnostics": bool(recording.diagnostics),
        "states": bool(plan.keep_states),
        # These settings of JAX's change the draws and the arithmetic.
        "legacy_threefry": not jax.threefry_partitionable.value,
        "matmul_precision": jax.default_matmul_precision.value,
    }
    return {
        "agents": [to_expression(agent, full=True) for agent in agents],
        "envs": [to_expression(env, full=True) for env in envs],
        "data_sha256": digest.hexdigest(),
        "rounds": int(plan.recorded[-1]),
        "seeds": plan.seeds,
        "seed": plan.seed,
        "stride": int(plan.recorded[0]),
        "dtype": float_dtype().name,
    } | {name: value for name, value in options.items() if value}


def describe_code(agents: Sequence[Agent], problems: Sequence[Problem], plan: Plan) -> dict[str, Any]:
    """A hash of the programs that hold the user's own code, of which an expression shows only the name.

    Other versions and devices give other programs, so the hash is filed under the present ones.
    """
    has_readings = plan.recording.metrics or plan.recording.probes
    digest, is_needed = hashlib.sha256(), False
    for members, grid in grids_of(agents):
        for problem in problems:
            if has_readings or _is_users_own((agents[members[0]], problem.env)):
                is_needed = True
                digest.update(trace_alone(plan.recording, grid, problem, seeds=1).lower().as_text().encode())
                # The program's arguments may come from the user's code too, as a spec does.
                for array in to_arrays({"arguments": (grid, problem)}).values():
                    digest.update(np.ascontiguousarray(array).data)
    toolchain = ", ".join([*map(" ".join, origin()["versions"].items()), jax.default_backend()])
    return {_CODE: {toolchain: digest.hexdigest()}} if is_needed else {}


def _is_users_own(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_users_own, value))
    if isinstance(value, Retraced):
        return True
    if dataclasses.is_dataclass(value):
        parts = tuple(getattr(value, field.name) for field in arguments_of(value))
        return not type(value).__module__.startswith("mlr_jax.") or _is_users_own(parts)
    return callable(value) and not getattr(value, "__module__", "").startswith(("mlr_jax.", "jax.", "flax."))


def differences(stored: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    """The parts, apart from the number of seeds, in which two descriptions differ."""
    changed = [
        _change(name, stored.get(name), asked.get(name))
        for name in stored | asked
        if name not in ("seeds", _CODE) and stored.get(name) != asked.get(name)
    ]
    for toolchain, digest in () if changed else asked.get(_CODE, {}).items():
        if toolchain not in stored.get(_CODE, {}):
            message = (
                "a part of this sweep ran with other versions or devices, so your own code is not compared"
            )
            warnings.warn(message, CheckpointWarning, stacklevel=2)
        elif stored[_CODE][toolchain] != digest:
            changed.append("code in your own functions or classes")
    return changed


def _change(name: str, stored: Any, asked: Any) -> str:
    if name == "data_sha256":
        return "data in a table, an array or a log"
    if isinstance(stored, list) and isinstance(asked, list):
        stored, asked = next(pair for pair in itertools.zip_longest(stored, asked) if pair[0] != pair[1])
    return (
        f"{name}: {'none' if stored is None else stored} there, and {'none' if asked is None else asked} here"
    )
