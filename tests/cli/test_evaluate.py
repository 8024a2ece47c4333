import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from imbtree import C45Classifier, ImbTreeClassifier

HEADER = "@relation r\n@attribute x numeric\n@attribute class {yes, no}\n@data\n"


def write_classes(name="t.csv", **sizes):
    labels = [label for label, size in sizes.items() for _ in range(size)]
    Path(name).write_text("x,y\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels)))


def test_cross_validation_equals_scikit_learns(run, table, loans):
    report = run("evaluate loans.csv -l imbtree,c45 --seed 4 --json").json
    folds, (X, y) = StratifiedKFold(10, shuffle=True, random_state=4), loans
    for name, model in {"imbtree": ImbTreeClassifier(), "c45": C45Classifier()}.items():
        labels = cross_val_predict(model, X, y, cv=folds)
        chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 0]
        found = report["learners"][name]
        assert found["confusion"] == metrics.confusion_matrix(y, labels).tolist()
        assert found["metrics"]["tpr"] == metrics.recall_score(y, labels, pos_label="bad")
        assert found["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(y == "bad", chances))
    data = report["data"]
    assert (report["positive"], report["folds"], data["ia"]) == ("bad", 10, 300)
    assert data["ir"] == (y == "good").sum() / (y == "bad").sum()
    assert [c["kind"] for c in data["columns"]] == ["numeric", "nominal", "nominal", "datetime"]
    assert [c["missing"] for c in data["columns"]] == X.isna().sum().tolist()


def test_the_text_holds_the_figures_of_the_json(run, table):
    line = "evaluate loans.csv --folds 2 -p n_rounds=1 --positive GOOD"
    learners, outcome = run(f"{line} --json").json["learners"], run(line)
    lines = [" ".join(line.split()) for line in outcome.out.splitlines()]
    assert outcome.err == ""
    assert "grade nominal {} A, B, C, D, E".format(table["grade"].isna().sum()) in lines
    assert "[95% interval] imbtree c45 ensemble boosting distilled" in lines
    cells = [(r["metrics"]["bgm"], *r["intervals"]["bgm"]) for r in learners.values()]
    assert "BGM " + " ".join("{:.3f} [{:.3f}, {:.3f}]".format(*cell) for cell in cells) in lines
    assert "c45 bad {} {}".format(*learners["c45"]["confusion"][0]) in lines
    missed, found = learners["c45"]["confusion"][1]
    assert learners["c45"]["metrics"]["tpr"] == found / (missed + found)


def test_a_test_file_is_matched_by_name(run, table, loans):
    table[:800].to_csv("train.csv", index=False)
    table[800:].iloc[:, ::-1].assign(extra="x").to_csv("test.csv", index=False, sep=";")
    report, (X, y) = run("evaluate train.csv --test test.csv -l c45 --json").json, loans
    labels = C45Classifier().fit(X[:800], y[:800]).predict(X[800:])
    assert (
        report["learners"]["c45"]["confusion"] == metrics.confusion_matrix(y[800:], labels).tolist()
    )
    assert (report["folds"], report["test"]["rows"]) == (None, 400)


def test_the_tuner_can_be_evaluated(run):
    write_classes(a=12, b=40)
    line = "evaluate t.csv --test t.csv -l auto -p scoring=f1 -p cv=2 -p estimators=[] --json"
    assert run(line).json["learners"]["auto"]["metrics"]["f1"] > 0.9


def test_a_test_file_with_other_classes(run, fails):
    write_classes(a=5, b=9)
    write_classes("some.csv", b=2, c=1)
    write_classes("none.csv", A=2, B=2)
    outcome = run("evaluate t.csv --test some.csv -l c45 --json")
    assert "['c']" in outcome.err
    assert outcome.json["learners"]["c45"]["confusion"] == [[0, 0, 0], [2, 0, 0], [1, 0, 0]]
    assert outcome.json["learners"]["c45"]["metrics"]["tpr"] is None
    assert "['A', 'B'] are not among" in fails("evaluate t.csv --test none.csv")


@pytest.mark.parametrize("options", ["-C 0.1 -M 5", "-U", "-R -N 4 -Q 7 -B -J"])
def test_j48_flags_give_wekas_tree(run, options):
    recorded = json.loads((Path(__file__).parents[1] / "weka/recorded/wine.json").read_text())
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    tree = recorded[options]["text"]
    assert tree in run(f"evaluate wine.csv --folds 2 --j48 '{options}'").out
    run(f"fit wine.csv --model m --j48 '{options}'")
    assert run("show m --format weka").out == tree


def test_row_weights_count_in_fitting_and_scoring(run, fails):
    Path("w.arff").write_text(HEADER + "1,yes,{9}\n" * 2 + "1,no\n" * 6 + "1,no,{0}\n")

    def confusion(flags):
        return run(f"evaluate w.arff -l c45,cart --json {flags}").json["learners"]["c45"][
            "confusion"
        ]

    assert confusion("") == confusion("--test w.arff") == [[0, 6], [0, 18]]
    assert confusion("--no-weights") == [[7, 0], [2, 0]]
    run("fit w.arff -m m -l c45")
    assert set(run("predict m w.arff").frame["p_yes"]) == {0.75}
    assert "--no-weights" in fails("evaluate w.arff -l knn")


def test_unlabelled_rows_are_counted_and_leave_whole_labels_whole(run):
    write_classes(**{"-1": 4, "1": 9, "?": 2, "": 1})
    report = run("evaluate t.csv -l c45 --json").json
    assert (report["data"]["rows"], report["data"]["unlabelled"], report["folds"]) == (13, 3, 4)
    assert list(report["data"]["class_sizes"]) == ["-1", "1"]
    assert "3 more dropped" in run("fit t.csv -m m").err


def test_na_is_a_class_if_the_target_is_typed(run):
    write_classes(EU=9, NA=3)
    assert run("evaluate t.csv -l c45 --type y=nominal --json").json["positive"] == "NA"


def test_a_column_that_numbers_the_rows_gets_a_warning(run, table):
    assert "warning" not in run("fit loans.csv -m m").err
    table.sort_values("status").assign(id=range(7, 7 + len(table))).to_csv("t.csv", index=False)
    assert "'id'; if it is a key, --ignore" in run("fit t.csv -m m -t status").err


def test_a_class_of_one_row_among_several(run):
    write_classes(a=1, b=3, c=12)
    outcome = run("evaluate t.csv -l c45,svm --json")
    assert "one row: ['a']" in outcome.err
    assert outcome.json["folds"] == 3
    assert np.sum(outcome.json["learners"]["svm"]["confusion"], axis=1).tolist() == [1, 3, 12]
    assert run("evaluate t.csv -l c45 --json --folds 8").json["folds"] == 8


@pytest.mark.parametrize(
    ("sizes", "flags", "cause"),
    [
        ({"a": 9}, "", "'y' is a in every row"),
        ({"a": 9, "b": 1}, "", "has one row"),
        ({"?": 3}, "", "no row has a value of 'y'"),
        ({"a": 9, "b": 5, "NA": 2}, "", "'NA', which may mean no label"),
        ({"a": 9, "b": 5, "#N/A": 2}, "", "--type COLUMN=nominal"),
        ({"0.5": 3, "1.5": 3}, "", "--target"),
        ({f"name{i}": 1 for i in range(30)}, "", "--target"),
        ({"a": 3, "b": 3}, "--folds 4", "4 folds"),
        ({"a": 3, "b": 3}, "--positive c", "the classes are ['a', 'b']"),
        ({"a": 3, "b": 3}, "--target z", "no column 'z'"),
        ({"a": 3, "b": 3}, "-p depth=3", "max_depth"),
        ({"a": 3, "b": 3}, "-p max_depth=deep", "'max_depth' parameter"),
        ({"a": 3, "b": 3}, "--j48 '-Z'", "Unknown J48 option '-Z'"),
    ],
)
def test_errors_name_their_cause(fails, sizes, flags, cause):
    write_classes(**sizes)
    assert cause in fails(f"evaluate t.csv {flags}")


def test_the_demo_prints_a_tree_and_finds_more_of_the_rare_class(run):
    out = run("demo").out
    assert "-> severe" in out
    (recalls,) = [line.split()[2::3] for line in out.splitlines() if line.startswith("recall (")]
    ours, *others = map(float, recalls)
    assert ours > max(others)
