import gzip
import io

import jax
import numpy as np
import pandas as pd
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
        CLEAN.replace(",", ", ").replace("red", '"red, dark"').replace("blue", '"blue"'),
        CLEAN.replace("cat\n", "cat,\n"),
        CLEAN.replace("kind", "kind,"),
        CLEAN.replace("\n", "\n  \n"),
        CLEAN.replace(".5", ',5"').replace("\n", '\n"')[:-1],
        "".join(",".join(line.split(",")[::-1][:1] + line.split(",")[:2]) + "\n" for line in CLEAN.split()),
        CLEAN.replace("red,cat", "red,\uff43at", 1),
        "".join(
            f"{index},{line}\n" for index, line in zip(["Unnamed: 0", *"0123"], CLEAN.split(), strict=True)
        ),
        "".join(f"{index},{line}\n" for index, line in zip(["", 0, 1, 0, 1], CLEAN.split(), strict=True)),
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
        ((CLEAN + "1,red,cat\n" * 5000 + "1,r\xf8d,cat\n").encode("latin-1"), "not UTF-8"),
        ("Title\n\n" + CLEAN + "\n1,red\n", "row 9 has 2 cells"),
        ("n,kind\n" + "".join(f"{at},{at % 2}\n" for at in range(50)), "'n' has a different whole.*numeric="),
        ("n,kind\n" + "".join(f"{at % 49},{at % 2}\n" for at in range(50)), "in most rows"),
        ("n,kind\n" + "".join(f"u{at % 49},{at % 2}\n" for at in range(50)), "49 different values"),
        ("day,kind\n2024-01-31,a\n2024-01-31,b\n", "holds dates"),
        ("userId,kind\n907,a\n15,b\n", "looks like identifiers"),
        ("n,kind\n" + "".join(f"{at % 2},{at}\n" for at in range(50)), "continuous or like identifiers"),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_bad_or_ambiguous_tables_are_named(table, text, message):
    with pytest.raises(mlr.InputError, match=message):
        table(text)


@pytest.mark.parametrize(
    "text", [CLEAN, CLEAN.replace("blue", "").replace("2.5", "").replace("cat", "3")], ids=repr
)
def test_every_kind_of_source_gives_the_table_of_the_text_file(text, table, tmp_path):
    text = text.replace("dog", "1").replace("bird", "2") if ",3\n" in text else text
    clean, frame = table(text), pd.read_csv(io.StringIO(text))
    frame.set_axis([9, 7, 5, 3]).to_parquet(tmp_path / "table.parquet")
    frame.to_csv(tmp_path / "table.tsv.gz", sep="\t", na_rep="NULL")
    frame.to_csv(tmp_path / "bare.data", sep=";", decimal=",", header=False, index=False)
    np.save(tmp_path / "table.npy", frame.to_numpy(str))
    for env in (
        mlr.TableBandit(frame, "Kind"),
        mlr.TableBandit(frame.convert_dtypes().astype({"colour": "category"}), -1),
        mlr.TableBandit(frame.drop(columns="kind"), frame.kind).replace(repeat=True),
        mlr.TableBandit(frame.to_numpy(), 2),
        mlr.TableBandit(frame.to_numpy()[:, :2], list(frame.kind)),
        mlr.TableBandit(tmp_path / "table.parquet", "kind"),
        mlr.TableBandit(tmp_path / "table.tsv.gz", "kind"),
        mlr.TableBandit(tmp_path / "bare.data", -1, header=False),
        mlr.TableBandit(tmp_path / "table.npy", -1),
    ):
        np.testing.assert_array_equal(env.contexts, clean.contexts)
        assert (env.answers.tolist(), env.classes) == (clean.answers.tolist(), clean.classes)


FRAME = pd.DataFrame({"x": [0.5, 1.5, 2.5], "y": [0, 1, 0]})


@pytest.mark.parametrize(
    ("source", "label", "message"),
    [
        (FRAME, "z", "no label column 'z'; the columns are 'x', 'y'"),
        (FRAME, 2, "no column 2"),
        (FRAME, "x", "looks continuous"),
        (FRAME, FRAME.y, "'y' is the label itself"),
        (FRAME, FRAME[["y"]], "one entry for each row"),
        (FRAME.assign(x=pd.to_datetime(["2024-01-31"] * 3)), "y", "holds dates"),
        (FRAME, [0, 1], "2 labels for 3 rows"),
        (FRAME[["x"]], FRAME.y[::-1], "index is not the frame's"),
        (FRAME.assign(y=[0, 1, np.nan]), "y", "missing: row 2"),
        (FRAME.assign(x=[0, np.inf, 1]), "y", "row 1 has 'inf'"),
        (np.zeros(3), 0, "2-D array"),
        (np.broadcast_to(0.0, (10**6, 10**4)), 0, "above the limit"),
        ("table.csv", -1, "header=False"),
        ("table.xlsx", "y", "save the table as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_frames_and_arrays_are_named(source, label, message):
    with pytest.raises(mlr.InputError, match=message):
        mlr.TableBandit(source, label)


@pytest.mark.parametrize("header", ["colour,kind", "0,1"])
def test_a_header_is_not_taken_for_a_row(header, table):
    with pytest.raises(mlr.InputError, match="looks like a header"):
        table(header + "\nred,1\nblue,0" * 20, -1, header=False)


def test_a_masked_number_is_missing():
    assert mlr.TableBandit(np.ma.masked_equal([[1], [-999], [3]], -999), [0, 1, 0]).contexts[1, 0] == 0


def test_a_pickle_is_not_loaded(tmp_path):
    np.save(tmp_path / "table.npy", FRAME.to_numpy(object))
    with pytest.raises(mlr.InputError, match="cannot read the file"):
        mlr.TableBandit(tmp_path / "table.npy", 1)


def test_a_long_sorted_table_takes_no_memory_for_each_seed(key):
    labels = np.arange(100_000) >= 50_000
    env = mlr.TableBandit(labels[:, None] * 0.5 + 1, labels)
    assert sum(leaf.size for leaf in jax.tree.leaves(env.init(key, env.spec(10)))) < 100
    (trial,) = sweep(mlr.LinUCB(), env, rounds=200, seeds=8, actions=True)
    assert trial.probes["action"].mean() == pytest.approx(0.5, abs=0.05)
    assert final_regret(trial).max() < 10


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(mlr.InputError, match=r"absent\.csv: cannot read the file"):
        mlr.TableBandit(tmp_path / "absent.csv", "kind")


def test_options_settle_what_is_ambiguous(table):
    assert table(CLEAN.replace("dog", "Cat"), match_case=False).classes == ("bird", "cat")
    assert table(CLEAN.replace("dog", "Cat"), match_case=True).classes == ("bird", "Cat", "cat")
    assert table("a;kind\n1,200;x\n950;y\n", decimal=",").contexts[:, 0].tolist() == [-1, 1]
    assert table("id,kind\n9,a\n1,b\n", numeric="id").contexts[:, 0].tolist() == [1, -1]
    assert table("paid,kind\n9,a\n1,b\n").contexts.shape == (2, 2)
    assert table("a;kind\n1,200;x\n950;y\n", decimal=".").contexts[:, 0].tolist() == [1, -1]
    assert table("a;kind\n1.200,5;x\n950;y\n", decimal=",").contexts[:, 0].tolist() == [1, -1]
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
