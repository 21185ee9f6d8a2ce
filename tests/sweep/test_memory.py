import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr
from mlr_jax.sweep import devices, memory
from mlr_jax.sweep.footprint import Footprint
from mlr_jax.sweep.grids import grids_of
from mlr_jax.sweep.job import Job
from mlr_jax.sweep.problem import Problem, Schedule
from tests.helpers import sweep
from tests.sweep.toy_envs import Constant

MIB = 2**20


class Hungry(mlr.Uniform):
    """Its state is one number, and only the compiler knows that a round takes 4 MiB."""

    def start(self, key, spec):
        return jnp.zeros(())

    def learn(self, key, state, sample, step):
        return jnp.sort(jnp.cos(jnp.arange(MIB) + state.learned))[step], {}, jnp.int32(0)


def test_chunks_shrink_to_the_compilers_estimate_and_what_cannot_fit_is_refused(monkeypatch):
    widths, begin = [], Job.begin
    monkeypatch.setattr(Job, "begin", lambda job, ids: widths.append(len(ids)) or begin(job, ids))
    options = {"agents": Hungry(), "envs": Constant(regret=1), "rounds": 1, "seeds": 4, "workers": 1}
    np.testing.assert_array_equal(sweep(**options, memory_gib=14 / 1024)[0].metrics["regret"], 1)
    assert sum(widths) == 4
    assert max(widths) <= 3
    with pytest.raises(mlr.InputError, match=r"would take 0\.0\d+ GiB, above the limit of 0\.002 GiB"):
        sweep(**options, memory_gib=0.002)


def test_results_that_cannot_fit_are_refused_before_compiling(compilations):
    with pytest.raises(mlr.InputError, match=r"the results would take 7\.4\d GiB, above the limit of 2 GiB"):
        sweep(mlr.Uniform(), Constant(), rounds=1000, seeds=10**6, stride=1, memory_gib=2)
    assert not [each for each in compilations if "advance" in str(each)]


def test_an_accelerator_and_its_host_each_bound_the_seeds():
    sizes = {"results": 100, "data": 1000, "devices": 4, "state": 10, "working": 50}
    assert memory.Budget(10**6, 2000).seeds_at_once(**sizes) == 20
    assert memory.Budget(1000, 2000).seeds_at_once(**sizes) == 10
    with pytest.raises(mlr.InputError, match="one seed at a time"):
        memory.Budget(10**6, 1040).seeds_at_once(**sizes)


@pytest.mark.parametrize("at_once", [1, 3, 7, 100])
def test_a_layout_keeps_within_the_seeds_that_fit(at_once):
    layout = devices.lay_out(seeds=1001, devices=2, workers=8, widest=64, at_once=at_once)
    assert at_once / 2 < layout.threads * layout.width <= at_once


@pytest.mark.parametrize(
    ("line", "root", "name", "unlimited"),
    [
        ("0::/job/step", "", "memory.max", "max"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", str(2**63)),
    ],
)
def test_the_limit_of_an_enclosing_control_group_counts(line, root, name, unlimited, tmp_path, monkeypatch):
    (tmp_path / root / "job/step").mkdir(parents=True)
    (tmp_path / root / "job/step" / name).write_text(unlimited + "\n")
    (tmp_path / root / "job" / name).write_text(f"{100 * MIB}\n")
    (tmp_path / "own").write_text(f"5:cpu:/other\n{line}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.Budget.of(None).host == 75 * MIB


def best_width(agent, env, rounds, episodic=False):
    ((_, grid),) = grids_of([agent])
    return devices.best_width(Footprint(grid, Problem.pose(env, rounds, Schedule())), 1000, episodic)


def test_a_long_log_does_not_narrow_the_chunks_but_a_large_state_does():
    assert best_width(mlr.LinDBUCB(), mlr.DuelingBandit(), 10_000) == 64
    assert best_width(mlr.LinDBUCB(), mlr.DuelingBandit(dim=400), 100) == 1


def test_a_large_mdp_narrows_the_chunks_of_a_small_agent():
    agent = mlr.OPO(mlr.Linear())
    assert best_width(agent, mlr.ContinuousRiver(nodes=16), 100, episodic=True) == 64
    assert best_width(agent, mlr.Navigation(), 100, episodic=True) == 1


def test_an_agent_that_refuses_a_short_horizon_still_gets_a_width():
    class Patient(mlr.LinDBUCB):
        def validate(self, spec):
            assert spec.rounds >= 100

    assert best_width(Patient(), mlr.DuelingBandit(), 10_000) == 1
