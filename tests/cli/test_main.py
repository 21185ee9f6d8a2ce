import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import mlr_jax as mlr
from mlr_jax.cli.main import main
from tests.helpers import contents, final_regret, sweep
from tests.sweep.toy_envs import Constant

ENV = ["--env", "LinearBandit(dim=3, arms=4)"]
RUN = ["run", *ENV, "--agent", "LinUCB(bonus=[0.5, 1.0])", "--rounds", "50", "--seeds", "4"]


def test_standard_output_is_json_whose_expressions_rebuild_the_run_and_programs_are_cached(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "JAX_ENABLE_COMPILATION_CACHE": "true"}
    finished = subprocess.run(
        [sys.executable, "-m", "mlr_jax", *RUN, "--json"], capture_output=True, check=True, env=environment
    )
    assert list(tmp_path.glob("mlr_jax/*advance*"))
    rows = json.loads(finished.stdout)
    assert [row["agent"] for row in rows] == ["LinUCB(bonus=0.5)", "LinUCB(bonus=1.0)"]
    assert list(rows[0]) == [
        *("agent", "env", "rounds", "seeds", "regret", "regret_ci95"),
        *("failed_seeds", "compile_seconds", "run_seconds"),
    ]
    again = sweep(mlr.parse(rows[1]["agent"]), mlr.parse(rows[1]["env"]), rounds=50, seeds=4)[0]
    assert rows[1]["regret"] == pytest.approx(final_regret(again).mean(), rel=1e-5)


def test_what_is_undefined_is_null_and_failures_are_named(capsys):
    mlr.register(Constant)
    assert (
        main(["run", "--env", "Constant(broken_share=1)", "--agent", "Uniform()", "--rounds", "9", "--json"])
        == 0
    )
    captured = capsys.readouterr()
    (row,) = json.loads(captured.out)
    assert (row["regret"], row["regret_ci95"], row["failed_seeds"]) == (None, None, 64)
    assert "64 of 64 seeds failed" in captured.err


def test_out_is_written_once_and_never_overwritten(tmp_path, capsys):
    out = ["--out", str(tmp_path)]
    assert main(RUN + out) == 0
    printed, written = capsys.readouterr().out, contents(tmp_path)
    assert "LinUCB(bonus=0.5)" in printed
    assert set(written) == {".lock", "results.parquet", "summary.csv", "regret.png"}
    assert main(RUN + out) == 0
    assert capsys.readouterr().out == printed
    assert main([*RUN, *out, "--seed", "1"]) == 2
    assert "different experiment (other seed: 0 there, and 1 here)" in capsys.readouterr().err
    assert contents(tmp_path) == written


def test_report_prints_and_exports_the_paired_differences(tmp_path, capsys):
    assert main([*RUN, "--delay", "2", "--out", str(tmp_path)]) == 0
    capsys.readouterr()
    assert main(["report", str(tmp_path), "--against", "LinUCB(bonus=1.0)"]) == 0
    printed = capsys.readouterr().out
    assert "4 seeds, delay 2;" in printed
    assert "seed by seed, from LinUCB(bonus=1.0)" in printed
    assert set(contents(tmp_path / "report")) == {"table.csv", "table.tex", "plot.png"}
    first, second = map(final_regret, mlr.load(tmp_path))
    assert pd.read_csv(tmp_path / "report/table.csv").difference[0] == pytest.approx((first - second).mean())
    assert main(["report", str(tmp_path), "--json", "--plot", str(tmp_path / "own.pdf")]) == 0
    assert json.loads(capsys.readouterr().out)[1]["difference"] == pytest.approx((second - first).mean())
    assert (tmp_path / "own.pdf").read_bytes().startswith(b"%PDF")
    for mistake in (["--csv", str(tmp_path / "results.parquet")], ["--metric", "x"], ["--against", "LinUCB"]):
        assert main(["report", str(tmp_path), *mistake]) == 2


def test_a_changed_table_is_a_different_experiment(tmp_path, capsys):
    table = tmp_path / "table.csv"
    command = ["run", "--env", f"TableBandit({str(table)!r}, 'y')", "--agent", "Uniform", "--rounds", "2"]
    for text, status in (("x,y\n1,a\n2,b\n", 0), ("x,y\n1,b\n2,a\n", 2)):
        table.write_text(text)
        assert main([*command, "--out", str(tmp_path / "out")]) == status
    assert "other data in a table" in capsys.readouterr().err


def test_a_users_own_file_in_out_is_kept(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    assert main([*RUN, "--out", str(tmp_path)]) == 2
    assert contents(tmp_path) == {"summary.csv": b"mine"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", *ENV], "--agent"),
        (["run", *ENV, "--agent", "LinUCB(ridge=0)"], "ridge must be greater than 0"),
        (["run", *ENV, "--agent", "Linear()"], "expected an agent"),
        (["run", "--env", "TableBandit('absent.csv', 'y')", "--agent", "Uniform()"], "absent.csv"),
        ([*RUN, "--rounds", "many"], "--rounds"),
        ([*RUN, "--seeds", "0"], "seeds must be from 1"),
        ([*RUN, "--out", __file__], "cannot write to the folder"),
        (["list", "UCB"], "unknown name"),
        (["walk"], "walk"),
        (["report", "absent"], "does not exist"),
        (["run", "absent.toml"], "cannot read absent.toml"),
        ([*RUN, "extra"], "is a quote missing"),
        ([*RUN, "--checkpoint-seconds", "nan"], "checkpoint_seconds must be a number above 0"),
        ([*RUN, "--memory-gib", "1e-9"], "above the limit"),
        ([*RUN, "--processes", "2", "--process-id", "2"], "from 0 to 1"),
    ],
)
def test_a_mistake_exits_2_with_one_line(arguments, message, capsys):
    assert main(arguments) == 2
    captured = capsys.readouterr()
    assert not captured.out
    assert captured.err.count("\n") == 1
    assert message in captured.err


def test_list_shows_names_with_their_arguments(capsys):
    assert main(["list"]) == 0
    listing = capsys.readouterr().out
    for text in (
        "LinUCB(bonus=1.0, ridge=1.0",
        "UCBMLR.paper(",
        "Linear(intercept=True",
        "TableBandit(path, label",
    ):
        assert text in listing
    assert main(["list", "UCBMLR"]) == 0
    assert "radius: The confidence radius" in capsys.readouterr().out
