"""The baselines do the same work as the library, and every benchmark runs. Nothing here is timed."""

import numpy as np
import pytest
from typer.testing import CliRunner

import mlr_jax as mlr
from benchmarks import contenders, model_contenders, regret
from benchmarks.__main__ import app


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


def test_the_model_baselines_compute_what_the_library_does():
    for work, count in ((model_contenders.ntk_gram, 5), (model_contenders.bisection, 20)):
        np.testing.assert_allclose(work(count, True)(), work(count, False)(), rtol=1e-3)


@pytest.mark.parametrize("command", ["speed", "scaling", "steps", "noise", "tables", "nonlinear", "models"])
def test_each_benchmark_prints_a_table(command, tmp_path, monkeypatch):
    monkeypatch.setattr(regret, "TABLES", {"small.csv": "y"})
    (tmp_path / "small.csv").write_text("x,y\n" + "1,a\n2,b\n" * 10)
    data = ["--data", str(tmp_path)] if command == "tables" else []
    finished = CliRunner().invoke(app, [command, "--quick", *data], catch_exceptions=False)
    assert finished.output.count("\n| ") >= 2
    assert "nan" not in finished.output
