"""The baselines do the same work as the library, and every benchmark runs. Nothing here is timed."""

from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import mlr_jax as mlr
from benchmarks import (
    contenders,
    duels,
    episodic_claims,
    episodic_contenders,
    figures,
    llmfao,
    model_contenders,
    regret,
)
from benchmarks.__main__ import app
from benchmarks.leaderboard import boards, contest
from benchmarks.survey import ceilings, pairs
from mlr_jax.core.registry import CLASSES


@pytest.mark.parametrize("agent", [mlr.LinUCB(), mlr.UCBMLR()], ids=mlr.to_expression)
def test_a_numpy_baseline_makes_the_librarys_choices(agent):
    twin, disagreements = contenders.numpy_twin(agent, seeds=1, dim=6), 0
    for played in mlr.replay(agent, mlr.LinearBandit(dim=6, arms=5, noise=0.03), rounds=400):
        choice = twin.select(np.asarray(played.scene.observation.features)[None])[0]
        disagreements += played.decision.probs[choice] == 0
        twin.update(np.asarray(played.decision.action)[None], np.asarray(played.feedback)[None])
    assert disagreements == 0


@pytest.mark.parametrize("coarse", [False, True])
def test_the_numpy_bandit_gives_the_librarys_regret(coarse):
    work = {"agent": "LinUCB()", "dim": 6, "arms": 5, "rounds": 200, "seeds": 512}
    ours, theirs = contenders.sweep(**work)(), contenders.numpy(**work, block=256, coarse=coarse)()
    assert theirs.mean() == pytest.approx(ours.mean(), rel=0.05)


@pytest.mark.parametrize("tool", ["torch", "numba"])
def test_an_optional_linucb_baseline_gives_the_librarys_regret(tool):
    pytest.importorskip(tool)
    work = {"agent": "LinUCB()", "dim": 6, "arms": 5, "rounds": 200, "seeds": 512}
    theirs = contenders.torch(**work, block=256) if tool == "torch" else contenders.numba(**work)
    assert theirs().mean() == pytest.approx(contenders.sweep(**work)().mean(), rel=0.05)


def test_the_survey_counts_a_rounds_products_and_has_every_agent():
    work = ceilings.round_work(mlr.LinUCB(), mlr.LinearBandit(dim=100, arms=200), rounds=10)
    assert 1 < work["operations"] / (2 * 200 * 100**2) < 1.25  # the widths' product, and a little more
    surveyed = {type(pairs.build(**task)[0]) for task in pairs.tasks() if task["size"] == "small"}
    assert surveyed == {
        cls
        for cls in map(partial(getattr, mlr), mlr.__all__)
        if cls in CLASSES.values() and issubclass(cls, mlr.Agent)
    }


def test_the_model_baselines_compute_what_the_library_does():
    for work, count in ((model_contenders.ntk_gram, 5), (model_contenders.bisection, 20)):
        np.testing.assert_allclose(work(count, True)(), work(count, False)(), rtol=1e-3)


@pytest.mark.parametrize("name", ["NumpyUCRLVTR", "NumpyGramUCRLVTR", "NumpyMLVTR"])
def test_an_episodic_baseline_makes_the_librarys_plans_and_regret(name):
    agent, env = mlr.MLVTR() if name == "NumpyMLVTR" else mlr.UCRLVTR(), mlr.RiverSwim(3, 6)
    twin, regret = episodic_contenders.numpy_twin(name, agent, env, rounds=40, seeds=2000), 0
    for played in map(jax.device_get, mlr.replay(agent, env, rounds=40)):
        q, values = twin.plan()
        np.testing.assert_allclose(q[..., 0].swapaxes(1, 2), played.decision.scores, rtol=2e-3, atol=2e-3)
        twin.env.play(q, values)
        regret += played.metrics["regret"]
        states, actions = (
            np.tile(part[:, None], 2000) for part in (played.feedback.states, played.feedback.actions)
        )
        twin.learn(actions * 3 + states[:-1], states[1:])
    assert twin.env.regret.mean() == pytest.approx(regret, rel=0.03)


def test_the_opo_baseline_makes_the_librarys_policies_and_regret():
    agent, env = mlr.OPO(mlr.Kernel(features=16)), mlr.ContinuousRiver(horizon=4, step=0.4, nodes=16)
    twin = episodic_contenders.opo_twin(agent, env, seeds=1)
    for played in map(jax.device_get, mlr.replay(agent, env, rounds=30)):
        np.testing.assert_allclose(twin.policy()[:, 0].mT, played.decision.action.table, atol=2e-3)
        twin.env.play(twin.policy())
        twin.learn(played.feedback.states, played.feedback.actions[:, None])
    ours = mlr.run(agent, env, 30, 1, progress=False)[0].metrics["regret"][:, -1]
    np.testing.assert_allclose(twin.env.regret, ours, rtol=1e-3)


def test_the_two_state_problem_is_the_hard_mixture():
    own, hard = episodic_claims.two_state_mixture(12), mlr.HardMixtureMDP(horizon=12, unit_return=True)
    assert own.optimal_value() == pytest.approx(hard.optimal_value())


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Small stand-ins for the real tables."""
    monkeypatch.setattr(regret, "TABLES", {"small.csv": "y"})
    (tmp_path / "small.csv").write_text("x,y\n" + "1,a\n2,b\n" * 10)
    (tmp_path / duels.WINE).write_text("x;quality\n1;5\n2;7\n")
    answers = [f"{prompt},{model},{'word ' * 3**model}" for prompt in range(4) for model in range(4)]
    judged = [f"{prompt},{x},{y},right" for prompt in range(4) for x in range(4) for y in range(x + 1, 4)]
    (tmp_path / llmfao.FILES[0]).write_text(
        "\n".join(["prompt,model_x,model_y,winner", *judged, "0,0,1,tie", "1,0,1,tie"])
    )
    (tmp_path / llmfao.FILES[1]).write_text("\n".join(["prompt,model,result", *answers]))
    return str(tmp_path)


@pytest.mark.parametrize("command", [command.name for command in app.registered_commands])
def test_each_benchmark_prints_a_table(command, data):
    options = {
        "figures": ["3", "--out", data],
        "claims": ["--out", data],
        "speed": ["pairs", "--match", "LinUCB", "--out", data],
        "leaderboard": ["finite", "--out", data],
    }
    options |= dict.fromkeys(["tables", "duels", "rlhf", "adaptive"], ("--data", data))
    finished = CliRunner().invoke(
        app, [command, "--quick", *options.get(command, [])], catch_exceptions=False
    )
    assert finished.output.count("\n| ") >= 2
    assert "nan" not in finished.output
    assert "failed:" not in finished.output


@pytest.mark.parametrize("number", range(1, 9))
def test_each_figure_pairs_agents_with_problems_that_they_can_play(number):
    curves = [curve for panel in figures.panels(number, defaults=False) for curve in panel.curves.values()]
    assert len(set(curves)) >= 9
    for agent, env in curves:
        agent.validate(env.spec(1000))


def test_the_leaderboard_has_every_agent_with_an_equal_budget_on_problems_that_it_can_play(data):
    entered = set()
    for name in boards.BOARDS:
        board = boards.board_named(name, Path(data))
        for entrant in board.entrants:
            entered.add(type(entrant.default).__name__)
            assert len(entrant.settings) == (0 if type(entrant.default) is mlr.Uniform else boards.BUDGET)
            for env in board.problems.values():
                entrant.default.validate(env.spec(board.rounds))
    own = {name: cls for name, cls in CLASSES.items() if cls.__module__.startswith("mlr_jax.")}
    assert entered == {name for name, cls in own.items() if issubclass(cls, mlr.Agent) and "." not in name}


def test_the_leaderboard_tunes_on_other_seeds_than_it_reports():
    settings = mlr.grid(mlr.LinUCB(), bonus=[30, 0.5, 10])
    env, entrant = mlr.LinearBandit(fixed_arms=True), boards.Entrant("LinUCB", mlr.LinUCB(), settings)
    default, tuned = contest.play_board(
        boards.Board("one", "", {"fixed": env}, 1000, 3, 3, [entrant]), seed=0
    )
    assert (default.agents, tuned.agents) == ([mlr.LinUCB()], [settings[1]])
    np.testing.assert_allclose(tuned.regrets, regret.final_regrets(settings, [env], 1000, 3, 0)[1], rtol=1e-4)
    assert 0 < tuned.held[0] < default.held[0] <= 1


def test_the_paired_interval_of_a_ratio_covers_it_95_times_in_100():
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(1000):
        shared = rng.gamma(4, size=(3, 64)) * [[1], [10], [100]]
        own, other = (factor * shared * rng.gamma(100, 0.01, size=(3, 64)) for factor in (2, 1))
        _, low, high = regret.paired_ratio(own, other)
        covered.append(low < 2 < high)
        widths.append(high - low)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)
    assert np.mean(widths) < 0.12  # it would be 0.4 without the pairing
