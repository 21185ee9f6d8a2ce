"""What is timed. Each function returns a call that does a piece of work and gives the regrets."""

from collections.abc import Callable
from typing import Any

import numpy as np

import mlr_jax as mlr
from benchmarks.baselines.libraries import MabwiserLinUCB, VowpalWabbitRegCB
from benchmarks.baselines.numpy_agents import NumpyLinUCB, NumpyUCBMLR
from benchmarks.baselines.numpy_bandit import NumpyLinearBandit
from mlr_jax.sweep.devices import on_cpu

Work = Callable[[], np.ndarray]


def sweep(agent: str, dim: int, arms: int, rounds: int, seeds: int, env: str = "LinearBandit") -> Work:
    agents, envs = mlr.parse(agent), mlr.parse(f"{env}(dim={dim}, arms={arms})")
    return lambda: mlr.run(agents, envs, rounds, seeds, progress=False)[0].metrics["regret"][:, -1]


def numpy(agent: str, dim: int, arms: int, rounds: int, seeds: int, block: int, coarse: bool) -> Work:
    """Batches of `block` seeds, one after another: a smaller batch may stay in the cache."""
    (ours,) = mlr.parse(agent)
    block = min(block, seeds)
    return lambda: np.concatenate(
        [
            _play(numpy_twin(ours, block, dim), NumpyLinearBandit(block, dim, arms, first, coarse), rounds)
            for first in range(0, seeds, block)
        ]
    )


def numpy_twin(agent: mlr.Agent, seeds: int, dim: int) -> Any:
    constants = {name: value for name, value in vars(agent).items() if type(value) in (int, float)}
    return (NumpyUCBMLR if isinstance(agent, mlr.UCBMLR) else NumpyLinUCB)(seeds, dim, **constants)


def torch(agent: str, dim: int, arms: int, rounds: int, seeds: int, block: int) -> Work:
    """On the GPU if JAX is, and otherwise on one thread."""
    import torch

    from benchmarks.baselines import torch_bandits, torch_ndb, torch_neural_ucb

    torch.set_default_device("cpu" if on_cpu() else "cuda")
    torch.set_num_threads(1)
    (ours,) = mlr.parse(agent)
    play = {mlr.LinUCB: torch_bandits.play_linucb, mlr.NeuralUCB: torch_neural_ucb.play}.get(
        type(ours), torch_ndb.play
    )

    def work() -> np.ndarray:
        torch.manual_seed(0)
        return torch.cat([play(ours, dim, arms, rounds, block) for _ in range(0, seeds, block)]).cpu().numpy()

    return work


def numba(agent: str, dim: int, arms: int, rounds: int, seeds: int) -> Work:
    from benchmarks.baselines.numba_linucb import compile_linucb

    (ours,) = mlr.parse(agent)
    play = compile_linucb(dim, arms, ours.bonus, ours.ridge)
    return lambda: play(rounds, seeds)


def library(name: str, dim: int, arms: int, rounds: int, seeds: int) -> Work:
    def one_seed(seed: int) -> np.ndarray:
        ours = mlr.LinUCB()
        agent = MabwiserLinUCB(dim, ours.bonus, ours.ridge) if name == "mabwiser" else VowpalWabbitRegCB(dim)
        return _play(agent, NumpyLinearBandit(1, dim, arms, seed), rounds)

    return lambda: np.concatenate([one_seed(seed) for seed in range(seeds)])


def _play(agent: Any, env: NumpyLinearBandit, rounds: int) -> np.ndarray:
    for _ in range(rounds):
        actions = agent.select(env.observe())
        agent.update(actions, env.respond(actions))
    return env.regret
