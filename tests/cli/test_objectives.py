import sqlite3

import numpy as np
import pandas as pd
import pytest

from imbtree import load, predict_by_value, retarget


@pytest.fixture
def payments(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"risk": rng.normal(size=1500), "amount": rng.integers(1, 900, 1500)})
    frame["status"] = np.where(frame["risk"] + rng.normal(size=1500) > 1.5, "bad", "good")
    frame.to_csv(tmp_path / "pay.csv", index=False)
    frame.drop(columns="status").to_csv(tmp_path / "new.csv", index=False)
    return pd.read_csv(tmp_path / "pay.csv")


def test_fit_says_what_to_expect_of_the_positive_class(run, payments):
    said = run("fit pay.csv -m m -l boosting --objective 'recall >= .9' --positive good").err
    model = load("m")
    assert f"imbtree: {model.operating_point_}" in said
    assert model.objective == "recall>=0.9"
    is_good = payments["status"] == "good"
    flagged = run("predict m new.csv").frame["prediction"] == "good"
    assert flagged[is_good].mean() == pytest.approx(0.9, abs=0.03)


def test_evaluate_aims_the_learners_that_can_be_aimed(run, payments):
    outcome = run("evaluate pay.csv -l imbtree,c45 --folds 2 --objective 'precision>=0.999'")
    assert "--objective does not apply to c45" in outcome.err
    assert "precision>=0.999 cannot be reached" in outcome.err


def test_predict_show_and_retarget_move_the_threshold_alike(run, payments):
    run("fit pay.csv -m m --objective 'recall>=0.8'")
    X = payments.drop(columns="status")
    expected = retarget(load("m"), "p>=0.4").predict(X).tolist()
    assert expected != load("m").predict(X).tolist()
    assert run("predict m new.csv --objective 'p>=0.4'").frame["prediction"].tolist() == expected
    run("retarget m --objective 'p>=0.4' -o moved")
    assert load("moved").predict(X).tolist() == expected
    database = sqlite3.connect(":memory:")
    X.to_sql("data", database)
    found = pd.read_sql(run("show m -f sql --objective 'p>=0.4'").out, database)
    database.close()
    assert found["prediction"].tolist() == expected


def test_retarget_takes_its_threshold_from_a_file(run, payments):
    run("fit pay.csv -m m -l boosting")
    assert "10% of rows flagged" in run("retarget m new.csv --objective top=0.1 -o top").err
    assert (run("predict top new.csv").frame["prediction"] == "bad").sum() == 150
    run("retarget m pay.csv -t status --objective 'recall>=0.7' -o caught")
    flagged = run("predict caught new.csv").frame["prediction"] == "bad"
    assert 0.7 <= flagged[payments["status"] == "bad"].mean() < 0.72


def test_predict_follows_the_amount_at_stake(run, payments):
    run("fit pay.csv -m m")
    found = run("predict m new.csv --value amount --cost 50").frame
    np.testing.assert_allclose(found["expected_loss"], found["p_bad"] * payments["amount"])
    expected = predict_by_value(load("m"), payments.iloc[:, :2], payments["amount"], 50)
    assert found["prediction"].tolist() == expected.tolist()
    payments.assign(amount=payments["amount"][:700]).to_csv("gap.csv", index=False)
    outcome = run("predict m gap.csv --value amount --cost 50")
    assert "rows with no 'amount' keep the model's own decision" in outcome.err
    assert outcome.frame["expected_loss"][700:].isna().all()
    own = run("predict m gap.csv").frame["prediction"][700:]
    assert outcome.frame["prediction"].tolist() == [*expected[:700], *own]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("fit pay.csv -m x --objective recall", 2, "quote it"),
        ("fit pay.csv -m x --objective 'recall>=95'", 2, "'recall>=0.95'"),
        ("fit pay.csv -m x -l c45 --objective f1", 1, "no chosen learner takes --objective"),
        ("predict m new.csv --objective top=0.1", 1, "run imbtree retarget on a FILE"),
        ("predict m new.csv --value amount", 2, "--value and --cost go together"),
        ("retarget m new.csv --objective f1 -o x", 1, "name its classes with --target"),
        ("retarget m -t status --objective f1 -o x", 2, "FILE, which was not given"),
    ],
)
def test_mistakes_are_named(run, fails, payments, line, status, words):
    run("fit pay.csv -m m")
    assert words in fails(line, status)


def test_a_target_given_as_a_parameter_is_about_the_positive_class(run, payments):
    run("fit pay.csv -m m -l boosting -p objective=top=0.3 --positive good")
    flagged = run("predict m new.csv").frame["prediction"] == "good"
    assert flagged.mean() == pytest.approx(0.3, abs=0.1)


def test_too_few_rows_set_no_threshold(run, fails, payments, tmp_path):
    run("fit pay.csv -m m")
    for n_rows, message in (0, "few.csv: there are no rows"), (9, "at least 50 rows, not 9"):
        payments[:n_rows].to_csv("few.csv", index=False)
        assert message in fails("retarget m few.csv --objective top=0.02 -o out")
    assert not (tmp_path / "out").exists()
