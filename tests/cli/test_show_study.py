import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier, FoldBoostingClassifier, export, save
from imbtree.persistence._model import load
from imbtree.study import ir_sweep


@pytest.fixture
def tree(run, table):
    run("fit loans.csv -m m")
    return load("m")


@pytest.fixture
def ensemble(run, table):
    run("fit loans.csv -m e -l ensemble -p n_rounds=2")
    return load("e")


def test_a_booster_is_shown_and_predicts(run, fails, table):
    X = table.drop(columns="status")
    model = FoldBoostingClassifier(n_estimators=3, random_state=0).fit(X, table["status"])
    save(model, "b")
    assert run("show b").out.startswith(f"FoldBoostingClassifier ({model.n_trees_} trees)\n")
    run("show b -o b.onnx")
    assert Path("b.onnx").read_bytes() == export.to_onnx(load("b")).SerializeToString()
    for options in "-f rules", "-o b.png", "--max-depth 2":
        assert "has only summary, sql and onnx" in fails(f"show b {options}", 2)
    assert "--member does not apply" in fails("show b --member 1", 2)
    answers = run("predict b loans.csv").frame
    assert answers["prediction"].tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(answers.iloc[:, 1:], model.predict_proba(X), atol=1e-12)


def test_each_text_format_is_the_librarys(run, tree):
    assert run("show m").out == export.export_text(tree)
    assert run("show m --max-depth 0").out == export.export_text(tree, max_depth=0)
    dot = export.export_graphviz(tree, max_leaves=2, pos_label="good")
    assert run("show m -f dot --max-leaves 2 --positive good").out.strip() == dot.strip()
    run("show m -o query.SQL --dialect duckdb --table loans --keep id")
    sql = export.to_sql(tree, "loans", "duckdb", keep="id")
    assert Path("query.SQL").read_text().strip() == sql.strip()
    rules = export.rules(tree)
    pd.testing.assert_frame_equal(run("show m -f csv").frame, rules, check_dtype=False)
    lines = run("show m -f rules").out.splitlines()[1:]
    assert all(line.endswith(rule) for line, rule in zip(lines, rules["rule"], strict=True))


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_a_picture_has_the_format_of_its_name(run, tree, suffix, start):
    run(f"show m --max-depth 1 -o tree.{suffix}")
    assert Path(f"tree.{suffix}").read_bytes().startswith(start)


def test_an_ensemble(run, fails, ensemble):
    summary = run("show e").out
    assert f"({len(ensemble.estimators_)} trees)" in summary
    assert f"{ensemble.feature_importances_.max():.3f}" in summary
    assert run("show e --member 2").out == export.export_text(ensemble.estimators_[1])
    run("show e -o model.onnx")
    assert Path("model.onnx").read_bytes() == export.to_onnx(ensemble).SerializeToString()
    run("show e -o search.svg")
    assert "share" in Path("search.svg").read_text()
    assert "--member" in fails("show e -f rules", 2)
    assert "no member 999" in fails("show e --member 999", 2)


def test_show_refuses(fails, tree, monkeypatch):
    assert "--table does not apply" in fails("show m --table t", 2)
    assert "no format has the suffix" in fails("show m -o tree.docx", 2)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install 'imbtree[plot]'" in fails("show m -o tree.png")
    assert not Path("tree.png").exists()


def test_a_study_is_the_librarys(run, table, loans):
    line = "study loans.csv -l c45 --ratios 20,40 --folds 3 --seed 2"
    printed = run(f"{line} -o folds.csv --plot curves.svg --metric bgm").out.splitlines()
    expected = ir_sweep(
        {"c45": C45Classifier()}, *loans, ratios=[20, 40], n_folds=3, random_state=2
    )
    pd.testing.assert_frame_equal(pd.read_csv("folds.csv"), expected)
    assert run(f"{line} -o -").out == Path("folds.csv").read_text()
    assert "BGM" in Path("curves.svg").read_text()
    last = dict(zip(printed[0].split(), printed[-1].split(), strict=True))
    found, missed = expected.query("ir == 40")[["tp", "fn"]].sum()
    assert (last["ir"], last["tpr"]) == ("40", f"{found / (found + missed):.3f}")


def test_a_study_runs_the_papers_learners_by_default(run, table):
    table[:200].to_csv("few.csv", index=False)
    results = run("study few.csv --ratios 1 --folds 2 -p n_rounds=2 -o -").frame
    assert results["model"].nunique() == 11


def test_a_study_refuses(fails):
    Path("w.arff").write_text(
        "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n1,a,{2}\n2,b\n"
    )
    assert "--no-weights" in fails("study w.arff")
    assert ".png" in fails("study w.arff --plot curves.csv", 2)
    assert "'fast' is not" in fails("study w.arff --ratios 2,fast", 2)
