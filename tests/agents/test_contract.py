"""What every agent that plays reward bandits must do. A newly registered agent joins automatically."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr
from mlr_jax.core.registry import CLASSES
from tests.helpers import assert_same_tree, final_regret, learn_all, sweep, unit_rows

AGENTS = [
    cls()
    for cls in CLASSES.values()
    if cls.__module__.startswith("mlr_jax.") and issubclass(cls, mlr.Agent) and "reward" in cls.accepts
]
ARMS, DIM = 5, 3
SMALL_NETWORK = mlr.MLP((8,))
AGENTS += [
    mlr.UCBMLR(model=mlr.Kernel(features=16), second_moment=mlr.NTK(features=8, network=SMALL_NETWORK)),
    mlr.UCBMLR(model=mlr.Kernel(exact=True), second_moment=mlr.Neural(SMALL_NETWORK, widths="diagonal")),
]
SPEC = mlr.BanditSpec(arms=ARMS, dim=DIM, rounds=100, reward_range=(-2, 1))
FEATURES = unit_rows(np.random.default_rng(0), ARMS, DIM)
EVERY_ARM = np.ones(ARMS, bool)

pytestmark = pytest.mark.parametrize("agent", AGENTS, ids=mlr.to_expression)


def trained(agent, key):
    """A state that has seen only negative rewards."""
    state = agent.init(key, SPEC)
    for step in range(10):
        state, _ = agent.update(key, state, mlr.Arms(FEATURES, EVERY_ARM), step % ARMS, -1 - step % ARMS / 10)
    return state


def actions_over_keys(agent, state, observation, count=2000):
    keys = jax.random.split(jax.random.key(1), count)
    return np.asarray(jax.vmap(lambda key: agent.select(key, state, observation).action)(keys))


@pytest.mark.parametrize("context", [False, True], ids=["Arms", "Context"])
def test_a_step_keeps_its_types_under_strict_promotion(agent, key, dtype, context):
    observation = mlr.Context(FEATURES[0]) if context else mlr.Arms(FEATURES)
    # flax and optax promote types themselves.
    has_network = "MLP" in mlr.to_expression(agent, full=True)
    with jax.numpy_dtype_promotion("standard" if has_network else "strict"):
        state = agent.init(key, SPEC.replace(context=context))
        decision = agent.select(key, state, observation)
        after, _ = agent.update(key, state, observation, decision.action, 0.5)
    mlr.check(after)
    assert decision.action.dtype == jnp.int32
    assert (decision.scores.shape, decision.scores.dtype) == ((ARMS,), dtype)
    assert decision.probs is None or decision.probs.sum() == pytest.approx(1)
    assert jax.tree.map(jax.typeof, after) == jax.tree.map(jax.typeof, state)
    assert after.status.updates == 1


def test_a_masked_arm_is_never_played_even_if_all_rewards_are_negative(agent, key):
    state = trained(agent, key)
    features = np.where(np.arange(ARMS)[:, None] == 0, np.nan, FEATURES)  # padding may be anything
    arms = mlr.Arms(features, np.array([False, False, False, True, True]))
    assert set(actions_over_keys(agent, state, arms)) <= {3, 4}
    mlr.check(agent.update(key, state, arms, 3, -1.0)[0])


def test_ties_are_broken_uniformly(agent, key):
    arms = mlr.Arms(np.ones((ARMS, DIM)), np.arange(ARMS) != 1)
    shares = np.bincount(actions_over_keys(agent, agent.init(key, SPEC), arms), minlength=ARMS) / 2000
    np.testing.assert_allclose(shares, [0.25, 0, 0.25, 0.25, 0.25], atol=0.04)


def test_an_empty_mask_is_flagged(agent, key):
    state, arms = agent.init(key, SPEC), mlr.Arms(FEATURES, ~EVERY_ARM)
    action = agent.select(key, state, arms).action
    assert action == -1
    with pytest.raises(mlr.StepError, match="no arm is available"):
        mlr.check(agent.update(key, state, arms, action, 0.0)[0])


def test_a_bad_step_is_flagged_for_good_and_teaches_nothing(agent, key):
    state = trained(agent, key)
    poisoned = np.where(np.arange(ARMS)[:, None] == 2, np.inf, FEATURES)
    for features, available, action, reward, code in [
        (FEATURES, EVERY_ARM, 0, np.nan, mlr.Code.NONFINITE_FEEDBACK),
        (FEATURES, EVERY_ARM, 0, 1.01, mlr.Code.FEEDBACK_OUT_OF_RANGE),
        (FEATURES, EVERY_ARM, ARMS, 0.0, mlr.Code.INVALID_ACTION),
        (FEATURES, EVERY_ARM, -1, 0.0, mlr.Code.INVALID_ACTION),
        (FEATURES, np.arange(ARMS) > 0, 0, 0.0, mlr.Code.INVALID_ACTION),
        (poisoned, EVERY_ARM, 2, 0.0, mlr.Code.NONFINITE_FEATURES),
        (poisoned, EVERY_ARM, 0, 0.0, mlr.Code.NONFINITE_FEATURES),
    ]:
        after, _ = agent.update(key, state, mlr.Arms(features, available), action, reward)
        assert_same_tree(after.learned, state.learned)
        after, _ = agent.update(key, after, mlr.Arms(FEATURES, EVERY_ARM), 0, 0.0)
        assert (after.status.code, after.status.round) == (code, 10)
        with pytest.raises(mlr.StepError, match=f"round 10 .*{code.name}"):
            mlr.check(after)


def test_a_nan_reward_flags_its_own_seed_and_no_other(agent, key):
    states = jax.tree.map(lambda leaf: jnp.stack([leaf] * 3), trained(agent, key))
    update = jax.vmap(
        lambda state, reward: agent.update(key, state, mlr.Arms(FEATURES), 1, reward, step=10)[0]
    )
    clean, spoiled = update(states, jnp.array([0.1, 0.2, 0.3])), update(states, jnp.array([0.1, np.nan, 0.3]))
    for seed, expected in enumerate([clean, states, clean]):
        assert_same_tree(*jax.tree.map(lambda leaf, at=seed: leaf[at], (spoiled.learned, expected.learned)))
    assert spoiled.status.code.tolist() == [0, mlr.Code.NONFINITE_FEEDBACK, 0]
    with pytest.raises(mlr.StepError, match=r"1 of 3 states failed; in state \[1\]"):
        mlr.check(spoiled)


def test_wrong_shapes_and_stacked_states_are_named(agent, key):
    state = agent.init(key, SPEC)
    with pytest.raises(mlr.InputError, match=r"features must have shape \(5, 3\).*got \(3, 5\)"):
        agent.select(key, state, mlr.Arms(FEATURES.T))
    with pytest.raises(mlr.InputError, match=r"stacked state.*jax\.vmap"):
        agent.select(key, jax.tree.map(lambda leaf: jnp.stack([leaf] * 2), state), mlr.Arms(FEATURES))


def test_changing_real_values_does_not_recompile(agent, key, compilations):
    def play(agent, spec):
        state = agent.init(key, spec)
        for _ in range(2):
            action = agent.select(key, state, mlr.Arms(FEATURES)).action
            state, _ = agent.update(key, state, mlr.Arms(FEATURES), action, 0.5)

    play(agent, SPEC.replace(rounds=123))
    assert compilations
    compilations.clear()
    changed = jax.tree.map(lambda leaf: 0.9 * leaf if isinstance(leaf, float) else leaf, agent)
    play(changed, SPEC.replace(rounds=123, reward_range=(0, 3)))
    assert not compilations


def test_a_scan_gives_the_state_of_a_python_loop(agent, key):
    steps = np.arange(10)
    log = mlr.Arms(np.stack([FEATURES] * 10)), steps % ARMS, -1 - steps % ARMS / 10
    scanned, looped = learn_all(agent, agent.init(key, SPEC), *log), trained(agent, key)
    for got, expected in zip(jax.tree.leaves(scanned), jax.tree.leaves(looped), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


def test_its_expression_rebuilds_it(agent):
    assert mlr.parse(mlr.to_expression(agent)) == mlr.parse(mlr.to_expression(agent, full=True)) == [agent]


def test_it_learns_in_a_sweep(agent, dtype):
    own, uniform = sweep([agent, mlr.Uniform()], mlr.LinearBandit(dim=4, arms=8), rounds=600, seeds=4)
    assert not own.failed.any()
    assert own.metrics["regret"].dtype == dtype
    # Random play does not learn, and at this horizon the theorem's constants drop every sample.
    learns = mlr.to_expression(agent) not in ("Uniform()", "UCBMLR.paper()")
    assert final_regret(own).mean() < (0.3 if learns else 1.2) * final_regret(uniform).mean()
