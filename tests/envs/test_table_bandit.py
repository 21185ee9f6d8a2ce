import gzip

import numpy as np
import pytest

import mlr_jax as mlr
from tests.helpers import final_regret, sweep

CLEAN = "size,colour,kind\n1.5,red,cat\n2.5,blue,dog\n3.5,red,cat\n4.5,green,bird\n"


@pytest.fixture
def table(tmp_path):
    def load(text, label="kind", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return mlr.TableBandit(path, label, **options)

    return load


def test_numbers_are_standardised_and_categories_one_hot(table):
    env = table(CLEAN)
    sizes = np.array([-3, -1, 1, 3]) / np.sqrt(5)
    colours = [[0, 0, 1], [1, 0, 0], [0, 0, 1], [0, 1, 0]]
    np.testing.assert_allclose(env.contexts, np.column_stack([sizes, colours, np.ones(4)]), rtol=1e-6)
    assert env.classes == ("bird", "cat", "dog")
    assert env.answers.tolist() == [1, 2, 1, 0]
    assert env.spec(4).feature_norm == pytest.approx(np.sqrt(3))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.upper(),
        CLEAN.replace("red,cat", "red,\uff43at", 1),
        "".join(
            f"{index},{line}\n" for index, line in zip(["Unnamed: 0", *"0123"], CLEAN.split(), strict=True)
        ),
        "\ufeff" + CLEAN,
        "Pets, by kind\n\n" + CLEAN,
        "kind,,\n" + CLEAN,
        CLEAN.replace("3.5", "size,colour,kind\n3.5"),
        "".join(f"{index},{line}\n" for index, line in zip(["", 0, 1, 2, 3], CLEAN.split(), strict=True)),
    ],
    ids=repr,
)
def test_ordinary_spellings_give_the_clean_table(table, text):
    env, clean = table(text), table(CLEAN)
    np.testing.assert_array_equal(env.contexts, clean.contexts)
    np.testing.assert_array_equal(env.answers, clean.answers)


def test_a_gzipped_file_gives_the_clean_table(table, tmp_path):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    np.testing.assert_array_equal(
        mlr.TableBandit(tmp_path / "table.csv.gz", "kind").contexts, table(CLEAN).contexts
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("size,kind\n", "no rows"),
        (CLEAN.replace("kind", "type"), "no label column 'kind'; the columns are 'size', 'colour', 'type'"),
        (CLEAN.replace("colour", "kind"), "2 columns are named 'kind'"),
        (CLEAN.replace("dog", ""), "label 'kind' is missing: row 3"),
        (CLEAN.replace("2.5", "2.5kg"), "mostly numbers, but row 3 has '2.5kg'"),
        (CLEAN.replace(".5", "%"), "mostly numbers"),
        (CLEAN.replace("2.5", "inf"), "not a plain finite number"),
        (CLEAN.replace("dog", "Cat"), "both 'cat' and 'Cat'"),
        (CLEAN + "1,red,cat,extra\n", "row 6 has 4 cells, but the header has 3"),
        ("kind,a,b\ncat,1,2\ndog,3\n", "row 3 has 2 cells"),
        (CLEAN.replace("red", '"red', 1).replace("3.5,red", '3.5,red"'), "line break in row 2"),
        (CLEAN.replace("dog", "cat."), "both 'cat' and 'cat.'"),
        (CLEAN + "12,,Total\n", "row of totals"),
        (CLEAN.replace(".5", "kg"), "mostly numbers"),
        ("a;kind\n1,200;x\n950;y\n", "thousands or decimals"),
        ("a;kind\n1.200;x\n950;y\n", "thousands or decimals"),
        (CLEAN.replace("dog", "cat").replace("bird", "cat"), "only one class"),
        ("a,kind\n1,0.5\n2,0.7\n", "looks continuous"),
        ("id,kind\n" + "".join(f"row{at},{at % 2}\n" for at in range(50)), "identifiers.*ignore="),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_bad_or_ambiguous_tables_are_named(table, text, message):
    with pytest.raises(mlr.InputError, match=message):
        table(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(mlr.InputError, match=r"absent\.csv: cannot read the file"):
        mlr.TableBandit(tmp_path / "absent.csv", "kind")


def test_options_settle_what_is_ambiguous(table):
    assert table(CLEAN.replace("dog", "Cat"), match_case=False).classes == ("bird", "cat")
    assert table(CLEAN.replace("dog", "Cat"), match_case=True).classes == ("bird", "Cat", "cat")
    assert table("a;kind\n1,200;x\n950;y\n", decimal=",").contexts[:, 0].tolist() == [-1, 1]
    assert table(CLEAN, ignore="colour").contexts.shape == (4, 2)
    assert table(CLEAN, categorical=("size",)).contexts.shape == (4, 8)


def test_a_missing_number_becomes_the_mean(table):
    assert table(CLEAN.replace("2.5", "?")).contexts[1, 0] == 0


def test_each_pass_deals_every_row_once_in_a_uniformly_random_order(table):
    probes = {"size": lambda played: played.scene.observation.x[0]}
    sizes = sweep(mlr.Uniform(), table(CLEAN, repeat=True), rounds=8, seeds=2400, probes=probes)[0].probes[
        "size"
    ]
    for one_pass in (sizes[:, :4], sizes[:, 4:]):
        assert (np.diff(np.sort(one_pass)) > 0).all()
        counts = np.unique(one_pass, axis=0, return_counts=True)[1]
        assert len(counts) == 24
        assert 65 < counts.min() < counts.max() < 135


def test_more_rounds_than_rows_is_refused_by_default(table):
    with pytest.raises(mlr.InputError, match="has 4 rows, fewer than 5 rounds"):
        sweep(mlr.Uniform(), table(CLEAN), rounds=5)


def test_agents_learn_a_sorted_table(table, dtype):
    rng = np.random.default_rng(0)
    rows = [f"{kind + 0.2 * rng.normal()},{rng.normal()},{kind}\n" for kind in (0, 1) for _ in range(200)]
    env = table("x,y,kind\n" + "".join(rows))
    result = sweep([mlr.Uniform(), mlr.LinUCB(), mlr.UCBMLR()], env, rounds=400, seeds=8)
    uniform, *learners = (final_regret(trial).mean() for trial in result)
    assert uniform == pytest.approx(200, rel=0.06)
    assert max(learners) < 20
