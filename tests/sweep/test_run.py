import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlr_jax as mlr
from mlr_jax.sweep import devices
from tests.helpers import final_regret, sweep, trace_sweep
from tests.sweep.toy_envs import Constant, Duel, OneStepMDP

ENV = mlr.LinearBandit(dim=4, arms=4)


def first_arm(played):
    return played.scene.observation.features[0]


def reward(played):
    return played.feedback


def test_a_seed_is_unchanged_by_its_company_the_chunking_and_the_stride():
    options = {"rounds": 300, "probes": {"arm": first_arm}}
    alone = sweep(mlr.LinUCB(), ENV, seeds=3, workers=1, **options)[0]
    company = [mlr.Uniform(), *mlr.grid(mlr.LinUCB(), bonus=[0.1, 1])]
    uniform, _, same = sweep(company, ENV, seeds=7, workers=3, stride=100, **options)
    np.testing.assert_allclose(same.metrics["regret"][:3], alone.metrics["regret"][:, 99::100], rtol=1e-5)
    np.testing.assert_allclose(uniform.probes["arm"][:3], alone.probes["arm"][:, 99::100], atol=1e-6)
    other_root = sweep(mlr.LinUCB(), ENV, seeds=3, workers=1, seed=1, **options)[0]
    assert len({*final_regret(same), *final_regret(other_root)}) == 10


@pytest.mark.parametrize("agent", [mlr.UCBMLR(), mlr.LinTS()], ids=mlr.to_expression)
def test_any_seed_can_be_replayed_through_the_step_functions(agent):
    options = {"rounds": 200, "seed": 5}
    trial = sweep(agent, ENV, seeds=4, actions=True, states=True, metrics={"reward": reward}, **options)[0]
    rounds = list(mlr.replay(agent, ENV, seed_id=3, **options))
    assert trial.probes["action"][3].tolist() == [played.decision.action for played in rounds]
    for name, read in (("regret", lambda played: played.metrics["regret"]), ("reward", reward)):
        np.testing.assert_allclose(
            trial.metrics[name][3], np.cumsum([*map(read, rounds)]), rtol=1e-5, atol=1e-6
        )
    for swept, replayed in zip(*map(jax.tree.leaves, (trial.states, rounds[-1].state)), strict=True):
        np.testing.assert_allclose(swept[3], replayed, rtol=1e-3, atol=1e-4)


def test_trials_come_in_the_order_given():
    agents = [mlr.LinUCB(bonus=2), mlr.Uniform(), mlr.LinUCB(bonus=3)]
    result = sweep(agents, mlr.grid(Constant(), regret=[1, 2]), rounds=10, seeds=2)
    names = ["LinUCB(bonus=2.0)", "Uniform()", "LinUCB(bonus=3.0)"]
    expected = [(name, f"Constant(regret={regret})", 10 * regret) for regret in (1.0, 2.0) for name in names]
    assert [(trial.agent, trial.env, final_regret(trial)[0]) for trial in result] == expected


@pytest.mark.parametrize(("rounds", "stride"), [(1, None), (1001, None), (700, 1), (10, 3), (5, 50)])
def test_records_fall_on_the_stride_and_the_last_round(rounds, stride):
    trial = sweep(mlr.Uniform(), Constant(regret=1), rounds=rounds, seeds=2, stride=stride)[0]
    step = stride or (2 if rounds > 1000 else 1)
    assert trial.recorded.tolist() == [*range(step, rounds, step), rounds]
    np.testing.assert_array_equal(trial.metrics["regret"][1], trial.recorded)


def test_a_long_float32_sum_stays_accurate():
    trial = sweep(mlr.Uniform(), Constant(regret=0.1), rounds=10**6, seeds=1)[0]
    assert trial.recorded.size == 1000
    assert final_regret(trial)[0] == pytest.approx(1e5, rel=1e-6)


def test_new_real_values_roots_and_strides_do_not_recompile(compilations):
    sweep(mlr.grid(mlr.UCBMLR(), radius=[1, 2]), ENV, rounds=31, seeds=2)
    assert compilations
    compilations.clear()
    envs = mlr.grid(ENV, noise=[0.01, 0.9])
    sweep(mlr.grid(mlr.UCBMLR(), gamma=[0.3, 0.4]), envs, rounds=31, seeds=2, seed=9, stride=7)
    assert not compilations


def test_failed_seeds_are_counted_named_and_left_out():
    with pytest.warns(mlr.FailedSeedsWarning, match=r"of 20 seeds failed.*round 5.*NaN"):
        result = sweep(mlr.LinUCB(), Constant(broken_share=0.3), rounds=10, seeds=20)
    trial, row = result[0], result.summary().iloc[0]
    np.testing.assert_array_equal(trial.failed, final_regret(trial) > 100)
    assert 0 < row.failed_seeds == trial.failed.sum() < 20
    assert row.regret == pytest.approx(1)
    assert result.to_frame().groupby("seed").failed.first().tolist() == trial.failed.tolist()
    assert (
        f"{row.failed_seeds} failed seeds left out" in result.plot().axes[0].get_legend().texts[0].get_text()
    )


def test_a_seed_whose_regret_is_nan_fails():
    class NanRegret(Constant):
        def respond(self, key, state, scene, action):
            return state, 0.5, {"regret": jnp.where(scene.private, jnp.nan, 1)}

    with pytest.warns(mlr.FailedSeedsWarning, match="round 5: the environment's regret is NaN"):
        result = sweep(mlr.Uniform(), NanRegret(broken_share=0.3), rounds=10, seeds=20)
    assert result.summary().regret[0] == 10


def test_the_runner_carries_duels_and_episodes():
    duel, mdp = sweep(mlr.Uniform(), [Duel(), OneStepMDP()], rounds=400, seeds=20, actions=True)
    assert duel.probes["action"].shape == (20, 400, 2)
    assert final_regret(duel).mean() == pytest.approx(200, rel=0.04)
    assert duel.metrics["weak_regret"][:, -1].mean() == pytest.approx(100, rel=0.06)
    assert not mdp.failed.any()
    np.testing.assert_allclose(mdp.metrics["regret"][0], 0.75 * mdp.recorded)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": mlr.LinUCB}, r"call it, as in LinUCB\(\)"),
        ({"agents": ENV}, "expected an agent"),
        ({"agents": []}, "at least one agent"),
        ({"envs": Duel()}, "LinUCB needs 'reward' or 'binary' feedback"),
        ({"envs": mlr.LinearBandit(arms=10**9)}, "above the limit"),
        ({"rounds": 0}, "rounds must be from 1"),
        ({"seeds": [1, 2]}, "seeds must be a whole number"),
        ({"seed": 2**32}, "seed must be from 0"),
        ({"seeds": 10**9}, "results would take"),
        ({"metrics": {"regret": reward}}, "already in use"),
        ({"probes": {"key": lambda played: played.keys.select}}, "must be boolean or real"),
        ({"metrics": {"arm": first_arm}}, "one number a round"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(arguments, message):
    with pytest.raises(mlr.InputError, match=message):
        sweep(**{"agents": mlr.LinUCB(), "envs": ENV, "rounds": 10, "seeds": 2} | arguments)


def test_the_progress_bar_goes_to_standard_error(capsys):
    mlr.run(mlr.Uniform(), Constant(), rounds=10, seeds=2)
    captured = capsys.readouterr()
    assert "100%" in captured.err
    assert not captured.out


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        (mlr.LinUCB(model=mlr.Kernel()), ENV),
        (mlr.LinDBUCB(mlr.Linear(per_arm=True)), mlr.DuelingBandit()),
        (mlr.MLVTR(mlr.Softmax()), mlr.RiverSwim(3)),
        (mlr.OPO(mlr.Neural()), mlr.ContinuousRiver()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_no_factorisation_is_batched_on_a_cpu_where_that_can_hang(agent, env):
    if jax.default_backend() != "cpu":
        pytest.skip("only a CPU calls LAPACK")
    calls = [line for line in trace_sweep(agent, env).lower().as_text().splitlines() if "@lapack" in line]
    assert calls
    assert not [line for line in calls if re.search(r"tensor<\d+x\d+x\d+x", line)]


def test_the_clock_is_not_batched_so_a_periodic_refit_stays_a_branch():
    class Periodic(mlr.Uniform):
        def start(self, key, spec):
            return jax.random.uniform(key)

        def learn(self, key, state, sample, step):
            return jax.lax.cond(step % 10 == 0, jnp.cos, lambda x: x, state.learned), {}, jnp.int32(0)

    branches = [
        trace_sweep(agent, Constant()).lower().as_text().count("stablehlo.case")
        for agent in (mlr.Uniform(), Periodic())
    ]
    assert branches[1] == branches[0] + 1


@pytest.mark.parametrize(("seeds", "workers"), [(1, 2), (3, 2), (256, 2), (1000, 16), (100_001, 3)])
def test_chunks_keep_every_worker_busy_with_little_padding(seeds, workers):
    chunk = devices.lay_out(seeds, 1, workers, widest=64, at_once=10**6).width
    chunks = -(-seeds // chunk)
    assert chunks >= min(seeds, workers)
    assert -(-chunks // workers) * workers * chunk < 1.05 * seeds + workers
