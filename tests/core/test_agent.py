import subprocess
import sys

import jax
import numpy as np
import pytest
from flax import serialization

import mlr_jax as mlr
from tests.helpers import assert_same_tree

AGENT, SPEC, ARMS = mlr.LinUCB(), mlr.BanditSpec(arms=3, dim=3), mlr.Arms(np.eye(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda key, state: AGENT.select(key, state, np.eye(3)), r"mlr\.Arms\(features\)"),
        (lambda key, state: AGENT.select(key, (state, {}), ARMS), r"update returns \(state, info\)"),
        (lambda key, state: AGENT.select(0, state, ARMS), "one random key"),
        (lambda key, state: AGENT.select(jax.random.split(key), state, ARMS), "one random key"),
        (lambda key, state: AGENT.select(key, state, mlr.Arms(np.eye(3), np.array([0, 1, 2]))), "boolean"),
        (
            lambda key, state: AGENT.select(key, state, mlr.Arms(np.eye(3), np.ones(2, bool))),
            "mask must have shape",
        ),
        (lambda key, state: mlr.UCBMLR().select(key, state, ARMS), "not made by UCBMLR"),
        (lambda key, state: AGENT.update(key, state, ARMS, 0.5, 1.0), "action must be an integer"),
        (lambda key, state: AGENT.update(key, state, ARMS, 0, np.ones(3)), r"must have shape \(\)"),
        (lambda key, state: AGENT.update(key, state, ARMS, mlr.Decision(0), 1.0), "got Decision"),
        (lambda key, state: AGENT.init(key, mlr.LinearBandit()), "needs a spec"),
        (lambda key, state: AGENT.init(key, SPEC.replace(feedback="duel")), "the problem gives 'duel'"),
        (lambda key, state: AGENT.init(key, SPEC.replace(dim=10**6)), "above the limit"),
        (lambda key, state: jax.jit(mlr.check)(state), "runs on the host"),
    ],
)
def test_misuse_is_named(key, call, message):
    with pytest.raises(mlr.InputError, match=message):
        call(key, AGENT.init(key, SPEC))


def test_flax_can_save_and_restore_a_state(key):
    state, _ = AGENT.update(key, AGENT.init(key, SPEC.replace(reward_range=(0, 2))), ARMS, 1, 0.5)
    assert_same_tree(serialization.from_bytes(AGENT.init(key, SPEC), serialization.to_bytes(state)), state)


def test_plain_lists_and_raw_keys_work():
    key = jax.random.PRNGKey(0)
    arms = mlr.Arms([[1, 0, 0], [0, 2, 0], [0, 0, 3]], [True, True, False])
    assert AGENT.select(key, AGENT.init(key, SPEC), arms).action == 1


def test_an_unused_state_takes_contexts_but_a_trained_one_does_not(key):
    context = mlr.Context(np.array([1.0, 0, 0]))
    state, _ = AGENT.update(key, AGENT.init(key, SPEC), context, 2, 1.0)
    np.testing.assert_allclose(AGENT.select(key, state, context).scores, [1, 1, 0.5 + 0.5**0.5], rtol=1e-6)
    trained, _ = AGENT.update(key, AGENT.init(key, SPEC), ARMS, 2, 1.0)
    with pytest.raises(mlr.InputError, match="context=True"):
        AGENT.select(key, trained, context)


@pytest.mark.parametrize(
    ("spec", "action", "feedback", "code"),
    [
        (SPEC.replace(feedback="binary"), 0, 0.5, mlr.Code.FEEDBACK_OUT_OF_RANGE),
        (SPEC.replace(feedback="binary"), 0, True, mlr.Code.OK),
        (SPEC.replace(feedback="duel"), np.array([0, 2]), 0.5, mlr.Code.OK),
        (SPEC.replace(feedback="duel"), np.array([0, 3]), 1.0, mlr.Code.INVALID_ACTION),
        (SPEC.replace(reward_range=(-np.inf, np.inf)), 0, -1e30, mlr.Code.OK),
        (SPEC.replace(reward_range=(0, np.inf)), 0, -1e-3, mlr.Code.FEEDBACK_OUT_OF_RANGE),
    ],
)
def test_each_kind_of_feedback_is_screened(key, spec, action, feedback, code):
    agent = mlr.Uniform()
    assert agent.update(key, agent.init(key, spec), ARMS, action, feedback)[0].status.code == code


def test_importing_changes_no_setting_and_loads_nothing_heavy():
    script = """
import sys, jax
before = dict(jax.config.values)
import mlr_jax
assert all(jax.config.values[name] == value for name, value in before.items())
assert not {"pandas", "matplotlib", "pyarrow", "typer"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 2)  # fails once the backend has started
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
