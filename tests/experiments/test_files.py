import json

import pytest

import mlr_jax as mlr
from mlr_jax.cli.main import main

PAPER = """
rounds = 4
seeds = 3
out = "results"
agents = ["Uniform()", "LinUCB(bonus=[0.5, 1.0])"]

[tables]
envs = 'TableBandit("pets.csv", "kind")'

[figure-2]
envs = ["LinearBandit(dim=3, arms=4, noise=[0.1, 0.2])"]
agents = "Uniform()"
rounds = 1e1
"""


@pytest.fixture
def paper(tmp_path):
    (tmp_path / "pets.csv").write_text("size,kind\n" + "1,cat\n2,dog\n" * 2)

    def write(text=PAPER):
        (tmp_path / "paper.toml").write_bytes(text.encode())
        return str(tmp_path / "paper.toml")

    return write


def test_experiments_inherit_settings_and_find_their_files_beside_the_toml(paper, tmp_path):
    tables, figure = mlr.read_experiments(paper()).values()
    assert (len(tables["agents"]), tables["envs"][0].rows, tables["rounds"]) == (3, 4, 4)
    assert figure == {
        "agents": [mlr.Uniform()],
        "envs": mlr.grid(mlr.LinearBandit(dim=3, arms=4), noise=[0.1, 0.2]),
        "rounds": 10,
        "seeds": 3,
        "out": tmp_path / "results" / "figure-2",
    }
    as_saved = "\ufeff" + PAPER.replace("\n", "\r\n").replace("seeds", "Seeds").replace("envs", "env")
    assert mlr.read_experiments(paper(as_saved), only=["figure-2"]) == {"figure-2": figure}


def test_the_command_runs_them_all_and_its_options_override_the_file(paper, tmp_path, capsys):
    assert main(["run", paper(), "--seeds", "2", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    expected = [("tables", 4, 2)] * 3 + [("figure-2", 10, 2)] * 2
    assert [(row["experiment"], row["rounds"], row["seeds"]) for row in rows] == expected
    assert len(mlr.load(tmp_path / "results" / "figure-2")) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds = 3", "seeds = ", "line 3"),
        ("seeds = 3", "roundz = 3", "did you mean rounds"),
        ("seeds = 3", "seeds = 3\nSEEDS = 4", "given twice"),
        ("1e1", "'many'", "[figure-2]: rounds must be a whole number"),
        ('agents = "Uniform()"', "agents = [{name = 'Uniform'}]", "expressions in quotes"),
        ('agents = "Uniform()"', 'agents = "NDBUCB()"', "[figure-2]: NDBUCB needs 'duel'"),
        ("[figure-2]", '["../up"]', "a name is also a folder's"),
        ("[figure-2]", "[[figure-2]]", "no argument figure_2"),
        ("""envs = 'TableBandit("pets.csv", "kind")'""", "", "[tables]: envs is missing"),
    ],
)
def test_a_mistake_anywhere_is_named_before_anything_runs(old, new, message, paper, tmp_path, capsys):
    assert main(["run", paper(PAPER.replace(old, new))]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
