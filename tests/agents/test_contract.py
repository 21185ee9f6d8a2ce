"""What every bandit agent must do. A newly registered agent joins automatically."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr
from mlr_jax.core.registry import CLASSES
from tests.helpers import assert_same_tree, final_regret, learn_all, sweep, unit_rows

AGENTS = [
    cls() for cls in CLASSES.values() if cls.__module__.startswith("mlr_jax.") and issubclass(cls, mlr.Agent)
]
ARMS, DIM = 5, 3
SMALL_NETWORK = mlr.MLP((8,))
AGENTS += [
    mlr.UCBMLR(model=mlr.Kernel(features=16), second_moment=mlr.NTK(features=8, network=SMALL_NETWORK)),
    mlr.UCBMLR(model=mlr.Kernel(exact=True), second_moment=mlr.Neural(SMALL_NETWORK, widths="diagonal")),
]
FEATURES = unit_rows(np.random.default_rng(0), ARMS, DIM)
EVERY_ARM, KEY = np.ones(ARMS, bool), jax.random.key(0)

# One process runs all of an agent's tests, so it compiles that agent once.
pytestmark = pytest.mark.parametrize(
    "agent",
    [pytest.param(agent, marks=pytest.mark.xdist_group(str(at))) for at, agent in enumerate(AGENTS)],
    ids=mlr.to_expression,
)


def spec_of(agent):
    kind = agent.accepts[0]
    return mlr.BanditSpec(ARMS, DIM, 100, (-2, 1) if kind == "reward" else (0, 1), kind)


def play(agent, arm):
    """The action that plays this arm. In a duel, it meets the last arm."""
    return np.stack([arm, np.full_like(arm, ARMS - 1)], axis=-1) if agent.accepts[0] == "duel" else arm


def history(agent):
    """Ten actions and their feedback. Rewards are all negative."""
    arms = np.arange(10) % ARMS
    return play(agent, arms), -1 - arms / 10 if agent.accepts[0] == "reward" else 1.0 * (arms == 1)


def step(agent, state, arm, feedback, features=FEATURES, available=EVERY_ARM):
    """Every call has the same types, so that the tests share one compiled update."""
    arms = mlr.Arms(features, available)
    return agent.update(KEY, state, arms, play(agent, np.int32(arm)), np.float32(feedback))[0]


@functools.cache
def trained(agent):
    state = agent.init(KEY, spec_of(agent))
    for at, feedback in enumerate(history(agent)[1]):
        state = step(agent, state, at % ARMS, feedback)
    return state


@jax.jit
def actions_over_keys(agent, state, observation):
    keys = jax.random.split(jax.random.key(1), 2000)
    return jax.vmap(lambda key: agent.select(key, state, observation).action)(keys)


@pytest.mark.parametrize("context", [False, True], ids=["Arms", "Context"])
def test_a_step_keeps_its_types_under_strict_promotion(agent, dtype, context):
    observation = mlr.Context(FEATURES[0]) if context else mlr.Arms(FEATURES)

    def one_round():
        state = agent.init(KEY, spec_of(agent).replace(context=context))
        decision = agent.select(KEY, state, observation)
        return state, decision, agent.update(KEY, state, observation, decision.action, 1.0)[0]

    # flax and optax promote types themselves.
    has_network = "MLP" in mlr.to_expression(agent, full=True)
    with jax.numpy_dtype_promotion("standard" if has_network else "strict"):
        state, decision, after = jax.eval_shape(one_round)
    assert (decision.action.shape, decision.action.dtype) == (state.spec.action_shape, jnp.int32)
    assert (decision.scores.shape, decision.scores.dtype) == ((ARMS,), dtype)
    assert jax.tree.leaves(after) == jax.tree.leaves(state)


def test_a_masked_arm_is_never_played_even_if_all_rewards_are_negative(agent):
    features = np.where(np.arange(ARMS)[:, None] == 0, np.nan, FEATURES)  # padding may be anything
    arms = mlr.Arms(features, np.arange(ARMS) >= 3)
    assert set(np.ravel(actions_over_keys(agent, trained(agent), arms))) <= {3, 4}
    after = step(agent, trained(agent), 3, 0, features, arms.available)
    mlr.check(after)
    assert after.status.updates == 11


def test_the_only_available_arm_is_played_and_duels_itself(agent):
    arms = mlr.Arms(FEATURES, np.arange(ARMS) == 4)
    assert (actions_over_keys(agent, trained(agent), arms) == 4).all()
    mlr.check(step(agent, trained(agent), 4, 1, available=arms.available))


def test_ties_are_broken_uniformly(agent):
    arms = mlr.Arms(np.ones((ARMS, DIM)), np.arange(ARMS) != 1)
    actions = np.ravel(actions_over_keys(agent, agent.init(KEY, spec_of(agent)), arms))
    shares = np.bincount(actions, minlength=ARMS) / actions.size
    np.testing.assert_allclose(shares, [0.25, 0, 0.25, 0.25, 0.25], atol=0.04)


def test_an_empty_mask_is_flagged(agent):
    assert (actions_over_keys(agent, trained(agent), mlr.Arms(FEATURES, ~EVERY_ARM)) == -1).all()
    with pytest.raises(mlr.StepError, match="no arm is available"):
        mlr.check(step(agent, trained(agent), -1, 0, available=~EVERY_ARM))


def test_a_bad_step_is_flagged_for_good_and_teaches_nothing(agent):
    state, poisoned = trained(agent), np.where(np.arange(ARMS)[:, None] == 2, np.inf, FEATURES)
    for features, available, arm, feedback, code in [
        (FEATURES, EVERY_ARM, 0, np.nan, mlr.Code.NONFINITE_FEEDBACK),
        (FEATURES, EVERY_ARM, 0, 1.01, mlr.Code.FEEDBACK_OUT_OF_RANGE),
        (FEATURES, EVERY_ARM, 0, spec_of(agent).reward_range[0] - 0.01, mlr.Code.FEEDBACK_OUT_OF_RANGE),
        (FEATURES, EVERY_ARM, ARMS, 0, mlr.Code.INVALID_ACTION),
        (FEATURES, EVERY_ARM, -1, 0, mlr.Code.INVALID_ACTION),
        (FEATURES, np.arange(ARMS) > 0, 0, 0, mlr.Code.INVALID_ACTION),
        (poisoned, EVERY_ARM, 2, 0, mlr.Code.NONFINITE_FEATURES),
        (poisoned, EVERY_ARM, 0, 0, mlr.Code.NONFINITE_FEATURES),
    ]:
        after = step(agent, state, arm, feedback, features, available)
        assert_same_tree(after.learned, state.learned)
        after = step(agent, after, 0, 0)
        assert (after.status.code, after.status.round) == (code, 10)
        with pytest.raises(mlr.StepError, match=f"round 10 .*{code.name}"):
            mlr.check(after)


def test_a_scan_over_seeds_matches_a_python_loop_and_a_nan_flags_only_its_own_seed(agent):
    actions, feedback = history(agent)
    feedback = np.stack([feedback, np.full(10, np.nan), feedback]).astype(np.float32)
    arms, start = (
        mlr.Arms(np.stack([FEATURES] * 10), np.ones((10, ARMS), bool)),
        agent.init(KEY, spec_of(agent)),
    )
    states = jax.vmap(lambda own: learn_all(agent, start, arms, actions.astype(np.int32), own))(feedback)
    first, spoiled, last = (
        jax.tree.map(lambda leaf, at=at: leaf[at], jax.device_get(states)) for at in range(3)
    )
    assert_same_tree(spoiled.learned, start.learned)
    for got in (first, last):
        decisions = (
            agent.select(KEY, state, mlr.Arms(FEATURES, EVERY_ARM)) for state in (got, trained(agent))
        )
        np.testing.assert_allclose(
            *(np.diff(decision.scores) for decision in decisions), rtol=1e-3, atol=1e-3
        )
    assert states.status.code.tolist() == [0, mlr.Code.NONFINITE_FEEDBACK, 0]
    with pytest.raises(mlr.StepError, match=r"1 of 3 states failed; in state \[1\]"):
        mlr.check(states)


def test_wrong_shapes_and_stacked_states_are_named(agent):
    state = trained(agent)
    with pytest.raises(mlr.InputError, match=r"features must have shape \(5, 3\).*got \(3, 5\)"):
        agent.select(KEY, state, mlr.Arms(FEATURES.T))
    with pytest.raises(mlr.InputError, match=r"stacked state.*jax\.vmap"):
        agent.select(KEY, jax.tree.map(lambda leaf: np.stack([leaf] * 2), state), mlr.Arms(FEATURES))


def test_changing_real_values_does_not_recompile(agent, compilations):
    def one_round(agent, spec):
        state = step(agent, agent.init(KEY, spec), 0, 1)
        return agent.select(KEY, state, mlr.Arms(FEATURES, EVERY_ARM))

    probs = one_round(agent, spec_of(agent)).probs
    assert probs is None or probs.sum() == pytest.approx(1)
    compilations.clear()
    changed = jax.tree.map(lambda leaf: 0.9 * leaf if isinstance(leaf, float) else leaf, agent)
    spec = spec_of(agent).replace(feature_norm=2.0)
    one_round(changed, spec.replace(reward_range=(0, 3)) if spec.kind == "reward" else spec)
    assert not compilations
    jax.jit(lambda x: x + 1)(0)
    assert compilations


def test_its_expression_rebuilds_it(agent):
    assert mlr.parse(mlr.to_expression(agent)) == mlr.parse(mlr.to_expression(agent, full=True)) == [agent]


def test_it_learns_in_a_sweep(agent):
    env, share = {
        "reward": (mlr.LinearBandit(dim=4, arms=8), 0.3),
        "duel": (mlr.DuelingBandit("linear", dim=3, scale=3), 0.3),
        "binary": (mlr.BinaryBandit("linear", dim=3, scale=3), 0.4),
    }[agent.accepts[0]]
    own, uniform = sweep([agent, mlr.Uniform()], env, rounds=600, seeds=4)
    assert not own.failed.any()
    # Random play does not learn, and at this horizon the theorems' constants explore without end.
    name = mlr.to_expression(agent)
    learns = name not in ("Uniform()", "UCBMLR.paper()") and "theory" not in name
    assert final_regret(own).mean() < (share if learns else 1.3) * final_regret(uniform).mean()
