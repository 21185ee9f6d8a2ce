"""What can be checked of a GPU sweep without a GPU."""

import re

import jax
import pytest

import mlr_jax as mlr
from benchmarks.survey import pairs
from tests.helpers import trace_sweep

# These sizes are past those at which products are spelled out.
PROBLEMS = {
    "reward": mlr.LinearBandit(dim=13, arms=3),
    "duel": mlr.DuelingBandit(dim=13, arms=3),
    "binary": mlr.BinaryBandit(dim=13, arms=3),
    "episode": mlr.RandomMixtureMDP(14, dim=13),
    "continuous": mlr.ContinuousRiver(),
}
SWEEPS = [
    (task["kind"], f"{task['agent']}()")
    for task in pairs.tasks()
    if (task["model"], task["size"]) == ("", "small")
]
SWEEPS += [
    ("duel", "LinDBUCB(Kernel(exact=True))"),
    ("episode", "MLVTR(Softmax())"),
    ("reward", "LinUCB(model=NTK())"),
]
HOST_WORK = r"callback|infeed|outfeed|stablehlo\.(send|recv)|annotate_device_placement|lapack"


@pytest.fixture(scope="module", autouse=True)
def _as_on_a_gpu():
    jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        yield


@pytest.mark.parametrize(("kind", "expression"), SWEEPS, ids=[expression for _, expression in SWEEPS])
def test_a_sweep_lowers_for_cuda_in_full_precision_and_stays_on_the_device(kind, expression):
    (agent,) = mlr.parse(expression)
    text = trace_sweep(agent, PROBLEMS[kind]).lower(lowering_platforms=("cuda",)).as_text(debug_info=True)
    places = dict(re.findall(r'^(#loc\d+) = loc\("([^"]*)"', text, re.MULTILINE))
    operations = [line for line in text.splitlines() if not line.startswith("#loc")]
    assert not [line for line in operations if re.search(HOST_WORK, line)]
    products = [line for line in operations if "dot_general" in line]
    assert products
    rounded = [places[re.search(r"loc\((#loc\d+)\)", line)[1]] for line in products if "HIGHEST" not in line]
    # A network's own layers and its training may use TF32. Its gradients are only features.
    assert not [place for place in rounded if not re.search(r"Dense_\d|batch_outputs", place)]
    assert "MLP" in mlr.to_expression(agent, full=True) or not rounded
