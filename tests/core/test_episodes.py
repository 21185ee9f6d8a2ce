import numpy as np
import pytest

import mlr_jax as mlr


def test_steps_are_padded_to_the_horizon():
    episode = mlr.Episode.from_steps([3, 1, 2], [1, 1], [0, 1], horizon=4)
    padded = [part.tolist() for part in (episode.states, episode.actions, episode.rewards, episode.active)]
    assert padded == [[3, 1, 2, 0, 0], [1, 1, 0, 0], [0, 1, 0, 0], [True, True, False, False]]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (([0, 1], [0, 0], [0, 0]), "2 actions need 3 states"),
        (([0] * 4, [0] * 3, [0] * 3), "from 1 to 2, got 3"),
    ],
)
def test_steps_that_do_not_fit_are_refused(steps, message):
    with pytest.raises(mlr.InputError, match=message):
        mlr.Episode.from_steps(*steps, horizon=2)


@pytest.mark.parametrize(("stage", "state"), [(2, 0), (0, 3), (0, -1), (0, 1.0)])
def test_a_policy_refuses_a_stage_or_state_that_it_lacks(stage, state):
    with pytest.raises(mlr.InputError, match="must be an integer from 0 to"):
        mlr.Policy(np.ones((2, 3, 1))).probs(stage, state)


@pytest.mark.parametrize(("max_return", "code"), [(None, mlr.Code.OK), (1, mlr.Code.RETURN_OUT_OF_RANGE)])
def test_a_return_above_the_bound_is_refused(key, max_return, code):
    agent, episode = mlr.Uniform(), mlr.Episode.from_steps([0, 1, 2], [0, 1], [0.5, 0.6], 2)
    state = agent.init(key, mlr.MDPSpec(states=3, actions=2, horizon=2, max_return=max_return))
    assert agent.update(key, state, None, None, episode)[0].status.code == code


def test_an_agent_of_the_wrong_kind_fails_before_compiling():
    for agent, env in ((mlr.MLVTR(), mlr.LinearBandit()), (mlr.LinUCB(), mlr.RiverSwim())):
        with pytest.raises(mlr.InputError, match=r"needs .* feedback"):
            mlr.run(agent, env)


def test_features_that_are_not_kernels_need_a_bound_on_theta():
    kernels = np.full((2, 1, 2, 3), 0.5)
    assert mlr.MDPSpec(2, 1, 4, features=kernels).weight_bound == pytest.approx(1)
    with pytest.raises(mlr.InputError, match="give weight_norm"):
        mlr.MDPSpec(2, 1, 4, features=kernels * [1, 0.01, 1])
