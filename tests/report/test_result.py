import dataclasses
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlr_jax as mlr
from mlr_jax.report import storage, tables
from tests.helpers import assert_same_tree, final_regret, sweep


@pytest.fixture(scope="module")
def result():
    agents, envs = [mlr.UCBMLR(), mlr.Uniform()], mlr.grid(mlr.LinearBandit(dim=3, arms=2), noise=[0.1, 0.2])
    probes = {"scores": lambda played: played.decision.scores}
    return sweep(agents, envs, rounds=20, seeds=5, stride=6, diagnostics=True, actions=True, probes=probes)


def test_the_summary_gives_students_interval(result):
    regrets, row = final_regret(result[1]).astype(float), result.summary().iloc[1]
    interval = stats.ttest_1samp(regrets, 0).confidence_interval(0.95)
    assert (row.regret - row.regret_ci95, row.regret + row.regret_ci95) == pytest.approx(interval)


def test_the_frame_has_a_row_for_each_trial_seed_and_record(result):
    frame = result.to_frame()
    assert len(frame) == 4 * 5 * 4
    row = frame.set_index(["env", "agent", "seed", "round"]).loc[result[2].env, "UCBMLR()", 3, 12]
    assert row["regret"] == result[2].metrics["regret"][3, 1]
    assert row["level"] == result[2].probes["level"][3, 1]
    assert row["scores[1]"] == result[2].probes["scores"][3, 1, 1]


def test_the_plot_shows_the_means_and_keeps_names_as_text(result, tmp_path):
    odd = dataclasses.replace(result[0], agent=r"_A($\nonsense$)", env=r"$\frac$")
    figure = mlr.Result((odd, result[1]), {}).plot(tmp_path / "plot.png")
    assert figure.axes[0].get_legend().texts[0].get_text() == odd.agent
    np.testing.assert_allclose(
        figure.axes[1].lines[0].get_ydata(), result[1].metrics["regret"].mean(0), rtol=1e-6
    )
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("cells", [100, 10**6])
def test_a_saved_result_loads_whole(result, cells, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_CELLS_AT_ONCE", cells)
    result = dataclasses.replace(result, origins=(*result.origins, {"versions": {}, "device": "other"}))
    result.save(tmp_path)
    loaded = mlr.load(tmp_path)
    assert (loaded.experiment, loaded.origins) == (result.experiment, result.origins)
    assert loaded.origins[0]["versions"]["jax"] == jax.__version__
    for got, expected in zip(loaded, result, strict=True):
        assert_same_tree(vars(got), vars(expected))
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame(), check_like=True)
    with pytest.raises(mlr.InputError, match="already exists"):
        result.save(tmp_path)


def test_format_version_1_still_opens():
    uniform, mlr_trial = mlr.load(Path(__file__).parent / "format_1")
    assert (uniform.agent, uniform.env) == ("Uniform()", "Constant(regret=0.5, broken_share=0.5)")
    assert uniform.recorded.tolist() == [4, 8, 10]
    assert uniform.metrics["regret"][~uniform.failed][0].tolist() == [2, 4, 5]
    assert set(uniform.failed_round.tolist()) == {-1, 5}
    assert mlr_trial.probes["level"].shape == (4, 3)


def test_damaged_and_newer_files_are_named(result, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        result.save(tmp_path)
    with pytest.raises(mlr.InputError, match="format version 99"):
        mlr.load(tmp_path)
    result.save(tmp_path / "whole")
    whole = (tmp_path / "whole" / storage.FILE_NAME).read_bytes()
    one_value = result[0].metrics["regret"][2, -1].tobytes()
    for damaged in (whole[:-100], whole.replace(one_value, bytes(4), 1)):
        (tmp_path / storage.FILE_NAME).write_bytes(damaged)
        with pytest.raises(mlr.InputError, match="damaged"):
            mlr.load(tmp_path)


def test_differences_are_paired_over_the_seeds_in_which_neither_failed(result):
    broken = dataclasses.replace(result[3], status=np.array([0, 2, 0, 0, 0]))
    frame = mlr.Result((*result[:3], broken), {}).compare(against="Uniform")
    assert frame.paired_seeds.tolist() == [5, 5, 4, 4]
    assert frame.difference[[1, 3]].tolist() == [0, 0]
    pair = (np.delete(final_regret(trial), 1).astype(float) for trial in result[2:])
    row = frame.iloc[2]
    interval = row.difference - row.difference_ci95, row.difference + row.difference_ci95
    assert interval == pytest.approx(stats.ttest_rel(*pair).confidence_interval())
    for spelling in (mlr.UCBMLR(), "UCBMLR(levels=4)", -2):
        assert result.compare(spelling).against[0] == "UCBMLR()"
    with pytest.raises(mlr.InputError, match=r"names no agents; 0 is UCBMLR\(\); 1 is Uniform"):
        result.compare(2)


def test_exports_keep_names_as_text_and_say_what_they_leave_out(result, tmp_path):
    odd = dataclasses.replace(result[0], agent=r"=a_b(\input{x} & 5%)", status=np.array([0, 2, 0, 0, 0]))
    edited = mlr.Result((odd, result[1]), {})
    row = edited.to_latex(against=1).splitlines()[5]
    assert row.startswith(r"=a\_b(\textbackslash{}input\{x\} \& 5\%) (1 failed seeds left out) & $")
    assert row.endswith(r"$ (4 seeds) \\")
    tables.write_csv(edited.summary(), tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").agent.tolist() == ["'" + odd.agent, "Uniform()"]
