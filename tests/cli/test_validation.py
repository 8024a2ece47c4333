import numpy as np
import pandas as pd
import pytest

from imbtree import FoldBoostingClassifier, ImbTreeClassifier, evaluate, load, score


@pytest.fixture
def keyed(table):
    """The loans with a key so long that neighbours would be one as floats."""
    frame = table.assign(customer_id=10**17 + np.arange(1200) // 4)
    frame.to_csv("keyed.csv", index=False)
    return frame


@pytest.mark.filterwarnings("ignore::imbtree.model_selection.ValidationWarning")
@pytest.mark.parametrize(
    ("flags", "given"), [("--repeats 2", {"n_repeats": 2}), ("--time opened", {"times": "opened"})]
)
def test_groups_times_and_repeats_give_the_librarys_figures(run, keyed, flags, given):
    line = f"evaluate keyed.csv -t status -l imbtree,c45 --folds 3 --group customer_id {flags}"
    report = run(f"{line} --budget 0.1 --json").json
    X, y = keyed.drop(columns="status"), keyed["status"]
    found = evaluate(
        {"": ImbTreeClassifier()}, X, y, groups="customer_id", n_folds=3, budget=0.1, **given
    )
    learner = report["learners"]["imbtree"]
    assert learner["metrics"] == found.results[""].metrics
    assert learner["intervals"] == {k: list(v) for k, v in found.results[""].intervals.items()}
    (difference,) = report["differences"]
    gap = learner["metrics"]["auc"] - report["learners"]["c45"]["metrics"]["auc"]
    assert (difference["first"], difference["metrics"]["auc"]) == ("imbtree", gap)


def test_suspect_columns_are_named_with_their_options(run, keyed):
    keyed.assign(**{"sent to court": keyed["status"] == "bad"}).to_csv("t.csv", index=False)
    out = run("evaluate t.csv -t status -l imbtree --folds 2").out
    for advice in "--ignore 'sent to court'", "--group customer_id", "--time opened":
        assert advice in out


def test_fit_hands_the_groups_on(run, keyed, loans):
    run("fit keyed.csv -t status -m m -l boosting -p n_estimators=5 --group customer_id")
    expected = FoldBoostingClassifier(n_estimators=5, random_state=0)
    expected.fit(*loans, groups=keyed["customer_id"])
    np.testing.assert_allclose(load("m").predict_proba(loans[0]), expected.predict_proba(loans[0]))


def test_a_wrong_group_or_time_is_refused(fails, table):
    assert "no column 'who'" in fails("evaluate loans.csv --group who")
    assert "a value in every row" in fails("evaluate loans.csv --group grade")
    assert "--repeats" in fails("evaluate loans.csv --time opened --repeats 2", 2)
    assert "--time" in fails("evaluate loans.csv --time opened --test loans.csv", 2)


def test_score_finds_the_labels_and_gives_the_librarys_figures(run, table, loans):
    run("fit loans.csv -m m")
    outcome, found = run("score m loans.csv --json"), score(load("m"), *loans)
    assert "'status'" in outcome.err
    assert (outcome.json["metrics"], outcome.json["shifted"]) == (found.metrics, False)
    pd.testing.assert_frame_equal(pd.DataFrame(outcome.json["drift"]), found.drift)
    assert run("score m loans.csv --no-labels --json").json["metrics"] is None
    assert "None of" in run("score m loans.csv").out


def test_score_names_a_shift_without_labels(run, table):
    run("fit loans.csv -m m")
    later = table.drop(columns="status").assign(income=table["income"].mask(table.index % 3 == 0))
    later.to_csv("later.csv", index=False)
    assert "SHIFTED  income is missing" in run("score m later.csv").out
    assert "SHIFTED" not in run("score m later.csv --reference later.csv").out


def test_score_takes_late_labels_and_refuses_a_doubtful_target(run, fails, table):
    run("fit loans.csv -m m")
    table.assign(late=table["status"].mask(table.index >= 700)).to_csv("t.csv", index=False)
    assert "--target" in fails("score m t.csv")
    report = run("score m t.csv -t late --json").json
    assert (report["rows"], np.sum(report["confusion"])) == (1200, 700)


def test_score_takes_a_tree_of_one_leaf(run, table):
    run("fit loans.csv -m m -p min_samples_leaf=900")
    assert run("score m loans.csv --json").json["metrics"]["auc"] == 0.5
    assert run("score m loans.csv --no-labels --json").json["rows"] == 1200


def test_score_tells_of_labels_that_are_no_class(run, table):
    run("fit loans.csv -m m")
    pending = table["status"].mask(table.index == 5, "pending")
    table.assign(status=pending).to_csv("later.csv", index=False)
    assert "pass --target" in run("score m later.csv").err
    assert "such as 'pending', which the model lacks" in run("score m later.csv -t status").err
