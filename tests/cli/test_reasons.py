"""Reasons and the tuner's files on the command line."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from imbtree import export, load, save
from tests.export.wrapped import loans, wrapped


@pytest.mark.parametrize("learner", ["imbtree", "boosting"])
def test_reasons_are_the_librarys_and_stay_text(run, learner):
    X, y = loans()
    X = X.rename(columns={"debt": "=debt"}).replace({"grade": {"E": 'E,"x"'}})
    X.assign(status=y).to_csv("loans.csv", index=False)
    run(f"fit loans.csv --target status --learner {learner} --model m")
    found = run("predict m loans.csv --reasons 2 --keep age").frame
    assert list(found) == ["age", "prediction", "p_bad", "p_good", "reason_1", "reason_2"]
    expected = export.reasons(load("m"), X, 2).fillna("")
    expected = expected.map(lambda text: f"'{text}" if text.startswith("=") else text)
    assert (
        found.iloc[:, -2:].astype(object).fillna("").to_numpy().tolist()
        == expected.to_numpy().tolist()
    )
    assert {"'=debt is missing", "grade = 'E,\"x\"'"} <= set(found["reason_1"])


@pytest.mark.parametrize(
    "name", ["tuned narrow linear", "tuned narrow vote", "f1 of bad predict_proba"]
)
def test_a_wrappers_file_predicts_and_shows(run, name):
    model, X = wrapped(name), loans()[0][:200]
    save(model, "m")
    X.to_csv("rows.csv", index=False)
    found = run("predict m rows.csv --reasons 1").frame
    assert found["prediction"].tolist() == model.predict(X).tolist()
    assert "positive bad" in run("show m --format summary").out
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("data", database)
        scored = pd.read_sql(run("show m --format sql --reasons 1").out, database)
    assert scored["prediction"].equals(found["prediction"])
    assert scored["reason_1"].str[:5].equals(found["reason_1"].str[:5])


def test_fit_takes_the_tuner(run):
    X, y = loans(300)
    X.assign(status=y).to_csv("loans.csv", index=False)
    aim = "--objective top=0.1 --positive bad"
    fitted = run(f"fit loans.csv --learner auto --param cv=2 --param estimators=[] {aim} --model m")
    assert "saved AutoImbalanceClassifier with " in fitted.err
    assert "warning" not in fitted.err
    assert 0.05 < (run("predict m loans.csv").frame["prediction"] == "bad").mean() < 0.15
