import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.cli import _predictions
from imbtree.io import _table
from imbtree.persistence._model import load, save


def as_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def as_arff(frame):
    return (
        "@relation loans\n@attribute income real\n@attribute grade {A, B, C, D, É}\n"
        "@attribute owner {False, True}\n@attribute opened date yyyy-MM-dd\n"
        f"@attribute status {{bad, good}}\n@data\n{as_csv(frame, header=False, na_rep='?')}"
    )


FORMS = {
    "CSV": lambda f: as_csv(f).encode(),
    "TSV": lambda f: as_csv(f, sep="\t").encode(),
    "gzip": lambda f: gzip.compress(as_csv(f).encode()),
    "decimal commas": lambda f: as_csv(f, sep=";", decimal=",", date_format="%d.%m.%Y").encode(),
    "BOM and CRLF": lambda f: as_csv(f, lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": lambda f: as_csv(f, sep="\t").encode("utf-16"),
    "cp1252": lambda f: as_csv(f).encode("cp1252"),
    "title": lambda f: f"Loans in 2024\n\n{as_csv(f)}".encode(),
    "blank rows": lambda f: as_csv(f).replace("\n", "\n\n,,,,\n").encode(),
    "stray spaces": lambda f: as_csv(f).replace(",", " , ").encode(),
    "trailing separators": lambda f: as_csv(f).replace("\n", ",\n").encode(),
    "question marks": lambda f: as_csv(f, na_rep="?", quoting=csv.QUOTE_ALL).encode(),
    "ARFF": lambda f: as_arff(f).encode(),
    "Parquet": lambda f: f.to_parquet(),
}


def assert_answers(found, model, X):
    assert list(found) == ["prediction", *(f"p_{label}" for label in model.classes_)]
    np.testing.assert_array_equal(found["prediction"], model.predict(X))
    np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(X), rtol=0, atol=1e-15)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_predictions_of_the_frame(run, table, form):
    table = table.replace({"grade": {"E": "É"}})
    X, y = table.iloc[:, :-1], table["status"]
    model = C45Classifier(pruning=None, collapse=False, criterion="gini").fit(X, y)
    assert model.feature_importances_.all()
    save(model, "from_frame")
    Path("form").write_bytes(FORMS[form](table))
    Path("plain").write_bytes(FORMS["CSV"](table))
    run("fit form -m from_form -l c45 -p pruning=none -p collapse=false -p criterion=gini")
    for pair in ("from_form form", "from_form plain", "from_frame form"):
        assert_answers(run(f"predict {pair}").frame, model, X)


def test_the_default_learner_and_columns_matched_by_name(run, table, loans):
    assert run("fit loans.csv --model m").out == ""
    new = loans[0].iloc[:, ::-1].replace({"grade": {"A": "unseen"}})
    new.assign(other=1).to_csv("new.csv", index=False)
    outcome = run("predict m new.csv")
    assert_answers(outcome.frame, ImbTreeClassifier().fit(*loans), new)
    assert outcome.err.count("\n") == 1
    assert "'grade' has new values such as 'unseen'" in outcome.err


@pytest.mark.parametrize("form", ["CSV", "ARFF", "Parquet"])
@pytest.mark.parametrize("depth", [0, 1])
def test_only_the_tested_columns_are_read(run, table, form, depth):
    table = table.replace({"grade": {"E": "É"}}).dropna()
    X = table.iloc[:, :-1].assign(key=table.index.astype(str), wait=pd.Timedelta("1h"))
    y = X["income"] > X["income"].median()
    save(model := C45Classifier(min_samples_leaf=2 if depth else len(X)).fit(X, y), "m")
    assert model.get_depth() == depth
    Path("t").write_bytes(FORMS[form](table.assign(opened="never", grade="unseen")))
    outcome = run("predict m t")
    assert_answers(outcome.frame, model, X)
    assert outcome.err == ""


def test_dates_as_levels(run):
    X = pd.DataFrame({"day": pd.to_datetime(["2024-01-30", "2024-01-31", "2024-02-01"] * 20)})
    model = ImbTreeClassifier(categorical_features=["day"]).fit(X, [0, 1, 0] * 20)
    save(model, "m")
    X.to_csv("t.csv", index=False, date_format="%d.%m.%Y")
    outcome = run("predict m t.csv")
    assert (list(outcome.frame["prediction"]), outcome.err) == ([0, 1, 0] * 20, "")


def test_levels_that_the_model_file_left_out_are_not_called_new(run):
    rows = "a,1,rare\n" * 60 + "b,1,usual\n" * 20 + "a,0,usual\n" * 300 + "c,0,usual\n" * 10
    Path("t.csv").write_text("town,x,y\n" + rows)
    run("fit t.csv -m m")
    assert load("m").schema_[0].levels in [("a",), ("b",), ("a", "b")]
    assert run("predict m t.csv").err == ""


def test_lists_of_columns(run, table):
    table.assign(**{"a,b": 1, "a": 2, "b": 3}).to_csv("t.csv", index=False)
    run("fit t.csv -m m -t status --ignore 'owner, opened' --ignore a,b")
    assert load("m").schema_.names == ["income", "grade", "a", "b"]
    assert list(run("predict m t.csv --keep b,a --keep a,b").frame)[:3] == ["b", "a", "a,b"]


def test_a_folder_of_parts_is_read_and_not_written_to(run, fails, table):
    Path("parts").mkdir()
    table[:500].to_parquet("parts/0.parquet")
    table[500:].to_parquet("parts/1.parquet")
    run("fit parts -m m")
    assert run("predict m parts").out == run("predict m loans.csv").out
    assert "uses that file" in fails("predict m parts -o parts/0.parquet", 2)


def test_options_reach_the_learner(run, table):
    run(
        "fit loans.csv -m m -l ensemble -t owner --ignore status --ignore opened --seed 5 "
        "-p estimator__class_weight={True:2} -p estimator=c45 -p n_rounds=1 --positive true"
    )
    member = C45Classifier(class_weight={True: 2})
    X = table[["income", "grade"]]
    model = FoldVotingClassifier(member, n_rounds=1, random_state=5).fit(X, table["owner"])
    assert_answers(run("predict m loans.csv").frame, model, X)
    assert repr(load("m")) == repr(model)
    assert load("m").pos_label_


def test_a_stream_of_small_parts_equals_one_part(run, table, monkeypatch):
    table.assign(key=[f"{i:05}" if i % 9 else None for i in table.index]).to_csv(
        "k.csv", index=False
    )
    run("fit loans.csv -m m")
    whole = run(line := "predict m k.csv --keep key --keep income").out
    monkeypatch.setattr(_table, "STREAM_BYTES", 20_000)
    monkeypatch.setattr(_predictions, "_BATCH_CELLS", 1000)
    assert run(line).out == whole
    kept, original = (pd.read_csv(file, dtype=str) for file in (io.StringIO(whole), "k.csv"))
    pd.testing.assert_frame_equal(kept.iloc[:, :2], original[["key", "income"]])


def test_a_model_fitted_to_an_array_reads_x0_x1(run):
    X = np.random.default_rng(0).normal(size=(50, 2))
    save(model := C45Classifier().fit(X, X[:, 1] > 1), "m")
    pd.DataFrame({"x1": X[:, 1], "x0": X[:, 0]}).to_csv("t.csv", index=False)
    outcome = run("predict m t.csv")
    assert_answers(outcome.frame, model, X)
    assert outcome.err == ""


def test_kept_columns_stay_beside_their_predictions(run):
    X = pd.DataFrame({"x": np.arange(100.0)})
    save(model := C45Classifier().fit(X, X["x"] > 70), "m")
    # Arrow ends a batch at each row group only if it reads a column of categories.
    X.assign(key=pd.Categorical(X["x"].astype(str))).to_parquet("t", row_group_size=30)
    run("predict m t --keep key,x -o out.csv")
    found = pd.read_csv("out.csv")
    assert list(found["key"]) == list(found["x"]) == list(X["x"])
    assert list(found["prediction"]) == list(model.predict(X))


def test_a_kept_question_mark_comes_out_as_it_went_in(run):
    save(C45Classifier().fit(pd.DataFrame({"x": [1.0, 1, 2, 2]}), list("aabb")), "m")
    Path("t.csv").write_text("key,x\n?,1\n1.0,?\n,2\nTRUE,2\n")
    _, *rows = csv.reader(io.StringIO(run("predict m t.csv --keep key,x").out))
    assert [row[:2] for row in rows] == [["?", "1"], ["1.0", "?"], ["", "2"], ["TRUE", "2"]]


def test_formulas_stay_text_and_numbers_stay_numbers(run):
    labels = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=x", "-1", "-2.5e-3", "+", 'a,"b"\n;=c']
    X = pd.DataFrame({"=x": np.arange(18.0)})
    save(C45Classifier(pruning=None, criterion="gini").fit(X, np.repeat(labels, 2)), "m")
    X[::2].assign(key="=HYPERLINK(1)").to_csv("t.csv", index=False)
    header, *rows = csv.reader(io.StringIO(run("predict m t.csv --keep =x --keep key").out))
    assert header == ["'=x", "key", "prediction", *(f"p_{label}" for label in sorted(labels))]
    assert {row[1] for row in rows} == {"'=HYPERLINK(1)"}
    assert [row[2] for row in rows] == [f"'{label}" for label in labels[:5]] + labels[5:]
    _, *rules = csv.reader(io.StringIO(run("show m -f csv").out))
    assert not [cell for rule in rules for cell in rule if cell.startswith(("=", "@"))]


def test_a_file_with_no_rows_gives_the_header(run, table):
    run("fit loans.csv -m m")
    table[:0].to_csv("empty.csv", index=False)
    assert run("predict m empty.csv").out == "prediction,p_bad,p_good\n"


def test_a_late_fault_leaves_the_old_output(run, fails, table, tmp_path, monkeypatch):
    run("fit loans.csv -m m")
    assert run("predict m loans.csv -o out.csv").out == ""
    assert Path("out.csv").read_text() == (old := run("predict m loans.csv").out)
    Path("bad.csv").write_text(as_csv(table) + "lots,A,True,2020-01-01,bad\n")
    monkeypatch.setattr(_table, "STREAM_BYTES", 20_000)
    before = set(tmp_path.iterdir())
    assert "line 1202, column 'income'" in fails("predict m bad.csv -o out.csv")
    assert (Path("out.csv").read_text(), set(tmp_path.iterdir())) == (old, before)


def test_refusals(run, fails, table):
    run("fit loans.csv -m m")
    table.drop(columns="grade").to_csv("short.csv", index=False)
    assert "no column 'grade'" in fails("predict m short.csv")
    assert "not an imbtree model" in fails("predict loans.csv m")
    assert "nowhere.csv: No such file" in fails("predict m nowhere.csv")
    assert "two columns" in fails("predict m loans.csv --keep grade --keep grade")
    assert "uses that file" in fails("predict m loans.csv -o ./loans.csv", 2)
    assert "uses that file" in fails("fit loans.csv -m loans.csv", 2)
    assert "no folder" in fails("fit loans.csv -m nowhere/m", 2)
    assert "one --learner" in fails("fit loans.csv -m m -l c45 --j48 -U", 2)
    assert "NAME=VALUE" in fails("fit loans.csv -m m -p max_depth", 2)


@pytest.mark.parametrize("typo", ["Good", "good.", "\uff47ood"])
def test_a_mistyped_label_does_not_become_the_rare_class(run, fails, table, typo):
    table.loc[0, "status"] = typo
    table.to_csv("typo.csv", index=False)
    assert f"has both {typo!r} and 'good'" in fails("fit typo.csv -m m")
    run("fit typo.csv -m m --type status=nominal")
    assert typo in load("m").classes_
    assert "count as two values" in run("fit typo.csv -m m --target owner").err


def test_a_key_column_is_pointed_out(run, table):
    table.assign(name=[f"loan {i}" for i in table.index]).to_csv("named.csv", index=False)
    assert "'name'; if it is a key, --ignore" in run("fit named.csv -m m -t status").err


@pytest.mark.parametrize(
    ("content", "advice", "flags", "kind"),
    [
        (b"x;y\n1.234;a\n2.345;b\n", "--decimal", "--decimal ,", "numeric"),
        (b"x,y\n01/02/2024,a\n03/04/2024,b\n", "--day-first", "--month-first", "datetime"),
        (b"x,y\n1/31/65,a\n3/14/68,b\n", "--first-year", "--first-year 1930", "datetime"),
        (b"x,y\n'u,v',a\nw,b\nw,b\n", "--quotechar", '--quotechar "\'"', "nominal"),
        (b"x,y\n1,a\n2,b\n3,a\n4+,b\n", "--type COLUMN=nominal", "--type x=nominal", "nominal"),
        (b"z,x,y\n1,1,a\n2,2,b\n3,3,a\n4+,4,b\n", "--ignore", "--ignore z", "numeric"),
        (b"1,0\n2,1\n3,0\n", "--header-line", "--header-line 0", "numeric"),
        (b"x y\n1 a\n2 b\n", "--delimiter", "--delimiter ' '", "numeric"),
        ("x,y\nう、,a\nえ,b\n".encode("cp932"), "--encoding", "--encoding cp932", "nominal"),
        (
            b"@relation r\n@attribute x real\n@attribute y {a,b}\n@attribute z {a}\n"
            b"@outputs y, z\n@data\n1,a,a\n2,b,a\n",
            "--target",
            "--target y",
            "numeric",
        ),
    ],
)
def test_a_readers_error_names_the_flag_that_fixes_it(run, fails, content, advice, flags, kind):
    Path("t").write_bytes(content)
    assert advice in fails("fit t -m m")
    run(f"fit t -m m {flags}")
    assert [column.kind for column in load("m").schema_] == [kind]
