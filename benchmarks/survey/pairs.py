"""Every agent with every model that it takes, through the sweep, the step functions and the command line."""

import itertools
import math
import os
import tempfile
import time
from typing import Any

import jax
import numpy as np

import mlr_jax as mlr
from benchmarks import command
from benchmarks.episodic_regret import rival_kernels
from benchmarks.survey.ceilings import round_work
from benchmarks.survey.pool import Row, device_to_itself, scratch_folder
from benchmarks.timing import peak_mib
from examples.oracle_classes import BALL
from mlr_jax.experiments.settings import problems_for, schedule_of
from mlr_jax.sweep.devices import default_workers
from mlr_jax.sweep.job import Plan
from mlr_jax.sweep.memory import Budget
from mlr_jax.sweep.program import Recording
from mlr_jax.sweep.runner import Saving, Sweep

_BANDIT_MODELS = "Linear", "Kernel", "NTK", "Neural", "Finite", "Oracle"
_VTR_MODELS = "Linear", "Tabular", "Softmax", "Finite", "Oracle"
# (kind of problem, agents, models). The empty name stands for an agent's default.
_FAMILIES = (
    (
        "reward",
        "LinUCB LinTS UCBMLR AdaptiveUCB SAVE WeightedOFUL SquareCB",
        ("", *_BANDIT_MODELS[1:]),
    ),
    ("reward", "NeuralUCB NeuralTS Uniform", ("",)),
    ("reward", "DistUCB", ("Finite",)),
    ("duel", "NDBUCB NDBTS", ("", *_BANDIT_MODELS[:3], *_BANDIT_MODELS[4:])),
    ("duel", "LinDBUCB LinDBTS CoLSTIM MaxInP", ("", *_BANDIT_MODELS[1:])),
    ("binary", "NCBFUCB NCBFTS", ("", *_BANDIT_MODELS[:3], *_BANDIT_MODELS[4:])),
    ("binary", "GLMUCB GLMTS", ("", *_BANDIT_MODELS[1:])),
    ("episode", "MLVTR AdaptiveVTR UCRLVTR UCRLWVTR UCRLAVE", ("", *_VTR_MODELS[1:])),
    ("episode", "UCBVI PSRL", ("",)),
    ("episode", "OMBRL", ("Finite",)),
    ("episode", "OPO GreedyPlanner", _VTR_MODELS),
    ("continuous", "OPO GreedyPlanner", ("", "Linear", "NTK", "Neural")),
)
PROBLEMS = {
    "reward": {"small": "LinearBandit(dim=4, arms=3)", "large": "LinearBandit(dim=96, arms=50)"},
    "duel": {"small": "DuelingBandit(dim=4, arms=3)", "large": "DuelingBandit(dim=96, arms=50)"},
    "binary": {"small": "BinaryBandit(dim=4, arms=3)", "large": "BinaryBandit(dim=96, arms=50)"},
    "episode": {"small": "RiverSwim(states=4)", "large": "RandomMixtureMDP(20, 3, 8, 12)"},
    "continuous": {"small": "ContinuousRiver(horizon=4, nodes=32)", "large": "Navigation()"},
}
SEEDS, ROUNDS = 64, 1000
_ORACLE_EPISODES = 20  # it keeps every step, and fits them all many times in each plan
_SLOW_US = 100  # the command must finish its sweep, so slower ones go without
_SWEEP_SECONDS, _STEP_SECONDS, _LOGGED_ROUNDS = 1.5, 0.25, 8


def tasks() -> list[Row]:
    """The agents' defaults come first, so that they are measured even if time runs out."""
    every = [
        {"kind": kind, "agent": agent, "model": model, "size": size}
        for kind, agents, models in _FAMILIES
        for agent, model, size in itertools.product(agents.split(), models, ("small", "large"))
        # The example oracle spells out a matrix's inverse, so it suits only a few features.
        if (model, size) != ("Oracle", "large")
    ]
    return sorted(every, key=lambda task: task["model"] != "")


def build(kind: str, agent: str, model: str, size: str) -> tuple[mlr.Agent, mlr.Environment]:
    (env,) = mlr.parse(PROBLEMS[kind][size])
    arguments: dict[str, Any] = {}
    if model == "Finite" and kind == "episode":
        arguments["model"] = mlr.Finite(rival_kernels(env, 16))
    elif model == "Finite":
        arguments["model"] = mlr.Finite(np.random.default_rng(0).normal(size=(64, env.dim)) / env.dim**0.5)
    elif model:
        arguments["model"] = BALL if model == "Oracle" else getattr(mlr, model)()
    if agent == "DistUCB":
        arguments["log_prob"] = lambda row, x, reward: -50 * (reward - row @ x) ** 2
    return getattr(mlr, agent)(**arguments), env


def measure(kind: str, agent: str, model: str, size: str) -> Row:
    built = build(kind, agent, model, size)
    rounds = _ORACLE_EPISODES if (kind, model) == ("episode", "Oracle") else ROUNDS
    with tempfile.TemporaryDirectory(dir=scratch_folder()) as cache:
        jax.config.update("jax_compilation_cache_dir", os.path.join(cache, "mlr_jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        row = _sweep(*built, rounds) | {"peak_mib": peak_mib(os.getpid())}
        if model not in ("Finite", "Oracle") and row["sweep_us"] < _SLOW_US and size == "small":
            spelled = dict(zip(("agent", "env"), map(mlr.to_expression, built), strict=True))
            row["command_s"] = _command(cache, **spelled)
        return row | _steps(*built, rounds) | round_work(*built, rounds)


def _sweep(agent: mlr.Agent, env: mlr.Environment, rounds: int) -> Row:
    """The runner's own loop, stopped after a while if it has not finished."""
    began, schedule = time.perf_counter(), schedule_of()
    plan = Plan(
        np.arange(1, rounds + 1), SEEDS, 0, schedule, Recording(), False, default_workers(), Budget.of(None)
    )
    sweep = Sweep([agent], problems_for([agent], [env], rounds, schedule), plan, 0)
    sweep.compile()
    compiling, played = time.perf_counter() - began, list[int]()
    with device_to_itself():
        until = time.perf_counter() + _SWEEP_SECONDS
        sweep.play(played.append, Saving(math.inf, lambda *pieces: None, lambda: time.perf_counter() > until))
    (trial,) = sweep.trials()
    if trial.failure_note:
        raise RuntimeError(trial.failure_note)
    return {"sweep_us": 1e6 * trial.run_seconds / sum(played), "compile_s": compiling}


def _command(cache: str, agent: str, env: str) -> float:
    """All that a repeated command takes besides playing."""
    began = time.perf_counter()
    (row,) = command.rows(cache, agent=agent, env=env, rounds=ROUNDS, seeds=SEEDS)
    return time.perf_counter() - began - row["run_seconds"]


def _steps(agent: mlr.Agent, env: mlr.Environment, rounds: int) -> Row:
    """`select` and `update` from Python, on a few logged rounds over and over."""
    log = list(itertools.islice(mlr.replay(agent, env, rounds=rounds), _LOGGED_ROUNDS))
    state, steps = log[-1].state, 0
    clocks = [np.int32(step) for step in range(_LOGGED_ROUNDS, rounds)]
    with device_to_itself():
        began = time.perf_counter()
        for played, clock in zip(itertools.cycle(log), clocks):
            observation, steps = played.scene.observation, steps + 1
            # A user's loop needs the action before it can go on.
            jax.block_until_ready(agent.select(played.keys.select, state, observation))
            state, _ = agent.update(
                played.keys.update, state, observation, played.decision.action, played.feedback, clock
            )
            if time.perf_counter() > began + _STEP_SECONDS:
                break
        jax.block_until_ready(state)
        return {"step_us": 1e6 * (time.perf_counter() - began) / steps}
