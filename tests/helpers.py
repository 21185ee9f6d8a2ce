import jax
import numpy as np

import mlr_jax as mlr
from mlr_jax.sweep.grids import grids_of
from mlr_jax.sweep.problem import Problem, Schedule
from mlr_jax.sweep.program import Recording, trace_alone


def sweep(agents, envs, **options):
    return mlr.run(agents, envs, progress=False, **options)


def trace_sweep(agent, env):
    ((_, grid),) = grids_of([agent])
    return trace_alone(Recording(), grid, Problem.pose(env, 10, Schedule()), seeds=2)


def final_regret(trial):
    return trial.metrics["regret"][:, -1]


def assert_same_tree(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


def unit_rows(rng, *shape):
    rows = rng.normal(size=shape)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def learn_all(agent, state, observations, actions, rewards):
    """The state after a log of rounds."""

    def step(state, entry):
        return agent.update(jax.random.key(0), state, *entry)[0], None

    return jax.lax.scan(step, state, (observations, actions, rewards))[0]


def river_kernels(env):
    """RiverSwim's kernel first, and then some in which swimming right more often fails, or always works."""
    true = env.tables().transitions
    sure = true.copy()
    sure[:, 1] = np.eye(len(true))[np.minimum(np.arange(len(true)) + 1, len(true) - 1)]
    slips = [(1 - chance) * true + chance * true[:, :1] for chance in (0.3, 0.9)]
    return np.stack([true, *slips, 0.2 * true + 0.8 * sure, 0.5 * true + 0.5 * true[:, ::-1]])


def constants_of(agent):
    return {name: value for name, value in vars(agent).items() if type(value) in (int, float, str)}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_results(actual, expected):
    """Everything but the times is equal, bit for bit."""
    for got, wanted in zip(actual, expected, strict=True):
        times = {"compile_seconds": 0, "run_seconds": 0}
        assert_same_tree(vars(got) | times, vars(wanted) | times)
