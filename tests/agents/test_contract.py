"""What every agent must do. A newly registered agent joins automatically."""

import functools
import json
import zlib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr
from mlr_jax.agents.episodic.planning import PlanningAgent
from mlr_jax.core.registry import CLASSES
from mlr_jax.sweep.arrays import to_arrays
from tests.agents.contract_problems import ARMS, DIM, EVERY_ARM, FEATURES, KERNELS, MEANS, ROUNDS, problem_for
from tests.helpers import assert_same_tree, final_regret, learn_all, sweep


def bell(row, x, reward):
    return -50 * (reward - MEANS.function(row, x)) ** 2


AGENTS = [
    cls(KERNELS)
    if issubclass(cls, mlr.OMBRL)
    else cls(MEANS, bell)
    if issubclass(cls, mlr.DistUCB)
    else cls()
    for cls in CLASSES.values()
    if cls.__module__.startswith("mlr_jax.") and issubclass(cls, mlr.Agent)
]
SMALL_NETWORK = mlr.MLP((8,))
AGENTS += [
    mlr.UCBMLR(model=mlr.Kernel(features=16), second_moment=mlr.NTK(features=8, network=SMALL_NETWORK)),
    mlr.UCBMLR(model=mlr.Kernel(exact=True), second_moment=mlr.Neural(SMALL_NETWORK, widths="diagonal")),
    mlr.AdaptiveVTR(KERNELS),
    mlr.MLVTR(KERNELS),
    mlr.MLVTR(mlr.Softmax()),
    mlr.OPO(mlr.Kernel()),
]
KEY = jax.random.key(0)


def for_agents(wanted=lambda agent: True):
    """One process runs all of an agent's tests, so it compiles that agent once."""
    return pytest.mark.parametrize(
        "at",
        [
            pytest.param(at, marks=pytest.mark.xdist_group(str(at)), id=mlr.to_expression(agent))
            for at, agent in enumerate(AGENTS)
            if wanted(agent)
        ],
    )


every_agent = for_agents()
every_bandit_agent = for_agents(lambda agent: agent.accepts[0] != "episode")
every_episodic_agent = for_agents(lambda agent: agent.accepts[0] == "episode")


@pytest.fixture
def agent(at):
    return AGENTS[at]


@pytest.fixture
def problem(agent):
    return problem_for(agent)


@pytest.fixture
def trained(at):
    return _trained(at)


@functools.cache
def _trained(at):
    agent, problem = AGENTS[at], problem_for(AGENTS[at])
    state = agent.init(KEY, problem.spec)
    for played in problem.log():
        state, _ = agent.update(KEY, state, *played)
    mlr.check(state)
    return state


def has_network(agent):
    return "MLP" in mlr.to_expression(agent, full=True)


def stack(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


@jax.jit
def actions_over_keys(agent, state, observation):
    keys = jax.random.split(jax.random.key(1), 2000)
    return jax.vmap(lambda key: agent.select(key, state, observation).action)(keys)


def play_one_round(agent, spec, observation, feedback):
    # flax and optax promote types themselves.
    with jax.numpy_dtype_promotion("standard" if has_network(agent) else "strict"):
        state = agent.init(KEY, spec)
        decision = agent.select(KEY, state, observation)
        return state, decision, agent.update(KEY, state, observation, decision.action, feedback)[0]


@every_agent
def test_a_step_keeps_its_types_under_strict_promotion(agent, problem, dtype):
    observation, _, feedback = problem.round()
    state, decision, after = jax.eval_shape(
        lambda: play_one_round(agent, problem.spec, observation, feedback)
    )
    assert (decision.scores.shape, decision.scores.dtype) == (problem.scores_shape, dtype)
    assert jax.tree.leaves(after) == jax.tree.leaves(state)
    if problem.kind != "episode":
        assert (decision.action.shape, decision.action.dtype) == (state.spec.action_shape, jnp.int32)


@every_bandit_agent
def test_it_plays_a_context_in_float64(agent, problem, x64):
    spec = problem.spec.replace(context=True)
    state, decision, after = play_one_round(
        agent, spec, mlr.Context(FEATURES[0], None, problem.variances), 1.0
    )
    mlr.check(after)
    assert after.status.updates == 1
    assert (decision.scores.shape, decision.scores.dtype) == ((ARMS,), "float64")
    assert decision.probs is None or np.sum(decision.probs) == pytest.approx(1)
    assert jax.tree.map(jax.typeof, after) == jax.tree.map(jax.typeof, state)


@every_bandit_agent
def test_a_masked_arm_is_never_played_even_if_all_rewards_are_negative(agent, problem, trained):
    features = np.where(np.arange(ARMS)[:, None] == 0, np.nan, FEATURES)  # padding may be anything
    played = problem.round(3, 0, features, np.arange(ARMS) >= 3)
    assert set(np.ravel(actions_over_keys(agent, trained, played[0]))) <= {3, 4}
    after, _ = agent.update(KEY, trained, *played)
    mlr.check(after)
    assert after.status.updates == ROUNDS + 1


@every_bandit_agent
def test_the_only_available_arm_is_played_and_with_none_the_action_is_minus_one(agent, problem, trained):
    played = problem.round(4, 1, available=np.arange(ARMS) == 4)
    assert (actions_over_keys(agent, trained, played[0]) == 4).all()
    mlr.check(agent.update(KEY, trained, *played)[0])
    assert (actions_over_keys(agent, trained, mlr.Arms(FEATURES, ~EVERY_ARM)) == -1).all()


@every_bandit_agent
def test_ties_are_broken_uniformly(agent, problem):
    arms = mlr.Arms(np.ones((ARMS, DIM)), np.arange(ARMS) != 1)
    actions = np.ravel(actions_over_keys(agent, agent.init(KEY, problem.spec), arms))
    shares = np.bincount(actions, minlength=ARMS) / actions.size
    np.testing.assert_allclose(shares, [0.25, 0, 0.25, 0.25, 0.25], atol=0.04)


@for_agents(lambda agent: isinstance(agent, PlanningAgent))
def test_the_policy_is_uniform_over_the_best_actions(agent, trained):
    decision = jax.device_get(agent.select(KEY, trained))
    best = np.isclose(decision.scores, decision.scores.max(axis=2, keepdims=True), rtol=1e-6, atol=0)
    np.testing.assert_allclose(decision.action.table, best / best.sum(axis=2, keepdims=True))
    np.testing.assert_array_equal(decision.action.values, [*decision.scores.max(axis=2), np.zeros(3)])


@every_episodic_agent
def test_steps_after_the_end_are_ignored_and_a_terminal_state_is_worth_nothing(agent, problem):
    start, active = agent.init(KEY, problem.spec), [1, 1, 1, 0, 0, 0]
    junk = problem.round((0, 1, 1, 2, 9, -9, 9), (1, 1, 1, 7, 7, 7), [0, 0, 0, np.nan, 5, -5], active)
    after, padded = (agent.update(KEY, start, *played)[0] for played in (problem.round(active=active), junk))
    mlr.check(padded)
    assert_same_tree(padded, after)
    assert not np.asarray(agent.select(KEY, after).scores)[:, 2].any()
    cut_short = agent.update(KEY, start, *junk[:2], junk[2].replace(truncated=True))[0]
    assert np.asarray(agent.select(KEY, cut_short).scores)[:, 2].any()


@every_agent
def test_a_bad_step_is_flagged_for_good_and_teaches_nothing(agent, problem, trained):
    for played, code in problem.bad_rounds():
        after, _ = agent.update(KEY, trained, *played)
        assert_same_tree(after.learned, trained.learned)
        after, _ = agent.update(KEY, after, *problem.round())
        assert (after.status.code, after.status.round) == (code, ROUNDS)
        with pytest.raises(mlr.StepError, match=f"round {ROUNDS} .*{code.name}"):
            mlr.check(after)


@every_agent
def test_a_scan_over_seeds_matches_a_python_loop_and_a_nan_flags_only_its_own_seed(agent, problem, trained):
    start, good, bad = (
        agent.init(KEY, problem.spec),
        stack(problem.log()),
        stack([problem.bad_rounds()[0][0]] * ROUNDS),
    )
    learn = jax.jit(jax.vmap(lambda log: learn_all(agent, start, *log)))
    clean, spoiled = (jax.device_get(learn(stack([good, middle, good]))) for middle in (good, bad))

    def seed(states, at):
        return jax.tree.map(lambda leaf: leaf[at], states)

    for at, expected in enumerate([seed(clean, 0), start, seed(clean, 2)]):
        assert_same_tree(seed(spoiled, at).learned, expected.learned)
    assert spoiled.status.code.tolist() == [0, mlr.Code.NONFINITE_FEEDBACK, 0]
    with pytest.raises(mlr.StepError, match=r"1 of 3 states failed; in state \[1\]"):
        mlr.check(spoiled)

    if has_network(agent) and problem.kind != "reward":
        # Adam magnifies the rounding of a gradient that is near 0, so only the functions must agree.
        scores = (agent.select(KEY, state, problem.observation).scores for state in (seed(clean, 0), trained))
        np.testing.assert_allclose(*map(np.diff, scores), rtol=1e-3, atol=1e-3)
    else:
        jax.tree.map(
            functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4), seed(clean, 0), trained
        )


@every_agent
def test_its_state_is_laid_out_as_in_stored_checkpoints(agent, trained):
    """After a release, a new layout needs a new format version and a migration."""
    layout = sorted((name, array.shape, array.dtype.name) for name, array in to_arrays({"": trained}).items())
    stored = json.loads((Path(__file__).parent / "state_layouts.json").read_text())
    assert zlib.crc32(repr(layout).encode()) == stored.get(mlr.to_expression(agent))


@every_agent
def test_wrong_shapes_and_stacked_states_are_named(agent, problem, trained):
    observation, action, feedback = problem.round()
    if problem.kind == "episode":
        with pytest.raises(mlr.InputError, match=r"rewards must have shape \(6,\), got \(5,\)"):
            agent.update(KEY, trained, None, action, feedback.replace(rewards=np.zeros(5)))
    else:
        with pytest.raises(mlr.InputError, match=r"features must have shape \(5, 3\).*got \(3, 5\)"):
            agent.select(KEY, trained, mlr.Arms(FEATURES.T))
    with pytest.raises(mlr.InputError, match=r"stacked state.*jax\.vmap"):
        agent.select(KEY, stack([trained] * 2), observation)


@every_agent
def test_changing_real_values_does_not_recompile(agent, problem, compilations):
    def one_round(agent, spec):
        state, _ = agent.update(KEY, agent.init(KEY, spec), *problem.round())
        return agent.select(KEY, state, problem.observation)

    probs = one_round(agent, problem.spec).probs
    assert probs is None or probs.sum() == pytest.approx(1)
    compilations.clear()
    one_round(
        jax.tree.map(lambda leaf: 0.9 * leaf if isinstance(leaf, float) else leaf, agent), problem.other_spec
    )
    assert not compilations
    agent.init(KEY, problem.spec.replace(rounds=123))
    assert compilations


@for_agents(lambda agent: "<array" not in mlr.to_expression(agent))
def test_its_expression_rebuilds_it(agent):
    assert mlr.parse(mlr.to_expression(agent)) == mlr.parse(mlr.to_expression(agent, full=True)) == [agent]


@functools.cache
def uniform_regret(env, rounds):
    return final_regret(sweep(mlr.Uniform(), env, rounds=rounds, seeds=4)[0]).mean()


def check_a_sweep(agent, problem, dtype):
    # Random play does not learn, and at this horizon the theorems' constants explore without end.
    name = mlr.to_expression(agent)
    theorems = (
        "Uniform",
        "UCBMLR.paper",
        "SAVE.paper",
        "SquareCB.paper",
        "WeightedOFUL.paper",
        "MLVTR.paper",
        "UCRLVTR.paper",
        "UCRLAVE.paper",
        "UCBVI.paper",
        "OPO.paper",
    )
    learns = not name.startswith(theorems) and "theory" not in name
    rounds = problem.rounds if learns else 100
    rounds *= 3 if name == "SAVE()" else 1  # it fills a layer before it drops any arm
    (own,) = sweep(agent, problem.env, rounds=rounds, seeds=4)
    assert not own.failed.any()
    assert own.metrics["regret"].dtype == dtype
    # The widest second arm of a duel is on average worse than a random one.
    share = problem.share if learns else 1.3 if problem.kind == "duel" else 1.2
    assert final_regret(own).mean() < share * uniform_regret(problem.env, rounds)


@every_agent
def test_it_learns_in_a_sweep(agent, problem):
    check_a_sweep(agent, problem, "float32")


@for_agents(lambda agent: "reward" in agent.accepts or type(agent) in (mlr.MLVTR, mlr.PSRL, mlr.LinDBUCB))
def test_it_learns_in_a_sweep_in_float64(agent, problem, x64):
    check_a_sweep(agent, problem, "float64")
