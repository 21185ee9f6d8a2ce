"""What is timed in MDPs. Each function returns a call that does a piece of work and gives the regrets."""

import math
from typing import Any

import numpy as np

import mlr_jax as mlr
from benchmarks.baselines import numpy_vtr
from benchmarks.baselines.numpy_mdp import NumpyMDP
from benchmarks.baselines.numpy_opo import NumpyOPO, NumpyRiver
from benchmarks.contenders import Work


def problem(env: str, form: str = "") -> Any:
    """An environment, or its first instance as dense "tables", with "unknown rewards" or "dense features"."""
    (own,) = mlr.parse(env)
    if not form:
        return own
    spec, tables, features = own.spec(1), own.tables(), None
    if form == "dense features":
        features = np.zeros((spec.states, spec.actions, spec.states, spec.features.shape[-1]), np.float32)
        states, actions, _ = np.indices(spec.successors.shape, sparse=True)
        np.add.at(features, (states, actions, spec.successors), spec.features)
    known = form != "unknown rewards"
    return mlr.FiniteMDP(
        tables.transitions, tables.rewards, spec.horizon, features=features, max_reward=1, known_rewards=known
    )


def sweep(agent: str, env: str, rounds: int, seeds: int, form: str = "") -> Work:
    agents, envs = mlr.parse(agent), problem(env, form)
    return lambda: mlr.run(agents, envs, rounds, seeds, stride=rounds, progress=False)[0].metrics["regret"][
        :, -1
    ]


def numpy_twin(name: str, agent: Any, env: Any, rounds: int, seeds: int, seed: int = 0) -> Any:
    constants = {field: value for field, value in vars(agent).items() if type(value) in (int, float)}
    tables = env.tables()
    world = NumpyMDP(tables.transitions, tables.rewards, env.spec(1).horizon, seeds, seed)
    return getattr(numpy_vtr, name)(world, rounds, **constants)


def numpy(agent: str, env: str, rounds: int, seeds: int, form: str, name: str, block: int) -> Work:
    """Batches of `block` seeds, one after another: a smaller batch may stay in the cache."""
    (ours,), own = mlr.parse(agent), problem(env, form)

    def one_block(first: int) -> np.ndarray:
        twin = numpy_twin(name, ours, own, rounds, min(block, seeds), first)
        for _ in range(rounds):
            twin.learn(*twin.env.play(*twin.plan()))
        return twin.env.regret

    return lambda: np.concatenate([one_block(first) for first in range(0, seeds, block)])


def rlberry(env: str, rounds: int, seeds: int) -> Work:
    """Its UCBVI, one seed at a time and with no logging. The regret is the realised one."""
    from rlberry.envs.finite_mdp import FiniteMDP
    from rlberry_scool.agents import UCBVIAgent

    own = problem(env)
    (transitions, rewards, *_), best = own.tables(), own.optimal_value()

    def one_seed(seed: int) -> float:
        agent = UCBVIAgent(FiniteMDP(rewards, transitions), horizon=own.spec(1).horizon, seeder=seed)
        agent.set_writer(None)
        return sum(best - agent._run_episode() for _ in range(rounds))

    return lambda: np.array([one_seed(seed) for seed in range(seeds)])


def opo_twin(agent: Any, env: Any, seeds: int, seed: int = 0) -> NumpyOPO:
    world = NumpyRiver(seeds, seed, env.horizon, env.step, env.spread, env.spec(1).states)
    return NumpyOPO(world, math.isqrt(agent.model.features), agent.bonus, agent.ridge, agent.step_size)


def numpy_opo(agent: str, env: str, rounds: int, seeds: int, block: int) -> Work:
    def one_block(first: int) -> np.ndarray:
        twin = opo_twin(mlr.parse(agent)[0], problem(env), block, first)
        for _ in range(rounds):
            twin.learn(*twin.env.play(twin.policy()))
        return twin.env.regret

    return lambda: np.concatenate([one_block(first) for first in range(0, seeds, block)])
