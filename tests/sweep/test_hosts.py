"""One device, four devices and two processes give the same draws, and the same results up to rounding."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import mlr_jax as mlr
from mlr_jax.sweep.checkpoints import Checkpoints
from tests.helpers import sweep

# Uniform's regret is a function of the draws alone.
AGENTS, ENV = ["Uniform()", "LinUCB(bonus=[0.5, 1.0])"], "LinearBandit(dim=3, arms=4)"


def command(out, rounds=200, seeds=7, agents=AGENTS):
    options = ["--env", ENV, "--rounds", str(rounds), "--seeds", str(seeds), "--out", str(out), "--json"]
    return [sys.executable, "-m", "mlr_jax", "run", *options, *(f"--agent={agent}" for agent in agents)]


def start(arguments, **environment):
    environment = os.environ | {"JAX_PLATFORMS": "cpu"} | environment
    return subprocess.Popen(
        arguments, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(*processes):
    try:
        return [(*process.communicate(timeout=200), process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.fixture
def address():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{free.getsockname()[1]}"


def start_pair(address, first, second):
    return [
        start([*arguments, "--coordinator", address, "--processes", "2", "--process-id", str(at)])
        for at, arguments in enumerate((first, second))
    ]


def assert_as_on_one_device(out, rounds=200, seeds=7, agents=AGENTS):
    alone = sweep(
        [each for agent in agents for each in mlr.parse(agent)], mlr.parse(ENV), rounds=rounds, seeds=seeds
    )
    for got, expected in zip(mlr.load(out), alone, strict=True):
        np.testing.assert_allclose(got.metrics["regret"], expected.metrics["regret"], rtol=1e-4, atol=1e-6)


def test_two_slurm_tasks_with_folders_of_their_own(tmp_path, address):
    host, port = address.split(":")
    slurm = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": host, "SLURM_NTASKS": "2", "SLURM_LOCALID": "0"}
    slurm["JAX_COORDINATOR_PORT"] = port
    tasks = [start([*command(tmp_path / at), "--distributed"], SLURM_PROCID=at, **slurm) for at in "01"]
    (printed, errors, status), other = finish(*tasks)
    assert status == 0, errors
    assert [row["seeds"] for row in json.loads(printed)] == [7] * 3
    assert other[::2] == ("", 0)
    assert not (tmp_path / "1").exists()
    assert_as_on_one_device(tmp_path / "0")


def test_two_processes_stop_together_and_four_devices_carry_on(tmp_path, address):
    sizes = {"rounds": 150_000, "seeds": 3, "agents": AGENTS[:1]}
    arguments = [*command(tmp_path, **sizes), "--checkpoint-seconds", "0.01"]
    pair = start_pair(address, arguments, arguments)
    while pair[0].poll() is None and not Checkpoints(tmp_path).paths():
        time.sleep(0.01)
    pair[1].send_signal(signal.SIGTERM)
    assert [status for *_, status in finish(*pair)] == [143, 143]
    (under_way,) = {
        seed_id for piece in Checkpoints(tmp_path).read() for seed_id in piece["arrays"]["ids"] if seed_id % 2
    }
    assert under_way == 1
    ((_, errors, status),) = finish(start(command(tmp_path, **sizes | {"seeds": 5}), JAX_NUM_CPU_DEVICES="4"))
    assert (status, "Resuming" in errors) == (0, True), errors
    assert_as_on_one_device(tmp_path, **sizes | {"seeds": 5})


def test_four_devices_share_the_seeds(tmp_path):
    script = """
import sys
from mlr_jax.cli.main import main
from mlr_jax.sweep.job import Job
begin = Job.begin
def watched(job, ids):
    carry = begin(job, ids)
    assert len(carry.sums["regret"].value.devices()) == 4
    return carry
Job.begin = watched
sys.exit(main())
"""
    ((_, errors, status),) = finish(
        start([sys.executable, "-c", script, *command(tmp_path)[3:]], JAX_NUM_CPU_DEVICES="4")
    )
    assert status == 0, errors
    assert_as_on_one_device(tmp_path)


def test_processes_with_different_experiments_all_stop_with_the_cause(tmp_path, address):
    for _, errors, status in finish(
        *start_pair(address, command(tmp_path), [*command(tmp_path), "--delay", "5"])
    ):
        assert status == 2
        assert "were given different experiments (other delay" in errors
