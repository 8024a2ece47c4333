"""`DistilledTreeClassifier`. tests/defaults has what all the estimators share."""

import sqlite3

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import r2_score, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtree import (
    DistilledTreeClassifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    export,
    load,
    retarget,
    save,
)
from imbtree.ensemble import _student
from tests.checks import excused_checks
from tests.tables import risks

(X, y), (X_test, y_test) = risks(3000, 0), risks(20_000, 1)
QUICK = FoldBoostingClassifier(n_estimators=8)


def distilled(teacher=None, **settings):
    return DistilledTreeClassifier(teacher, **{"random_state": 0} | settings)


def with_text(table):
    return pd.DataFrame(table).rename(columns=str).assign(text=np.where(table[:, 0] > 0, "a", "b"))


def auc(model):
    return roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])


@pytest.fixture(scope="module")
def model():
    return distilled().fit(X, y)


@parametrize_with_checks(
    [distilled(QUICK), distilled(QUICK, weight_kind="frequency")],
    expected_failed_checks=excused_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_ranks_better_than_a_tree_of_its_size_on_the_labels(model):
    plain = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=16, random_state=0)
    assert model.get_n_leaves() == 16
    assert auc(model) > max(auc(plain.fit(X, y)), auc(model.teacher_) - 0.02)


def test_leaves_hold_the_real_counts_and_the_teachers_mean(model):
    rows = pd.DataFrame({"y": y, "taught": model.teacher_.predict_proba(X)[:, 1]})
    leaves = rows.groupby(model.apply(X)).agg(["sum", "mean", "size"])
    counts = model.tree_.counts[leaves.index]
    np.testing.assert_array_equal(counts[:, 1], leaves["y", "sum"])
    np.testing.assert_array_equal(counts.sum(axis=1), leaves["y", "size"])
    is_seen = (counts[:, 1] > 0) | (leaves["taught", "sum"] < 2.5).to_numpy()
    risk = model.tree_.probabilities[leaves.index, 1]
    np.testing.assert_allclose(risk[is_seen], leaves["taught", "mean"][is_seen], rtol=0.1)


def test_a_leaf_that_refutes_its_teacher_flags_nothing():
    teacher = LogisticRegression().fit(X, X[:, 0] + X[:, 3] > 2)
    tree = distilled(teacher).fit(X, (X[:, 0] + X[:, 3] > 2) & (X[:, 0] > 1)).tree_
    is_refuted = (tree.counts[:, 1] == 0) & (tree.counts[:, 0] > 30)
    assert is_refuted.any()
    assert not tree.label[is_refuted].any()


def test_fidelity_is_r2_and_agreement(model):
    taught = model.teacher_.predict_proba(X)[:, 1]
    explained = r2_score(taught, model.predict_proba(X)[:, 1])
    agreement = np.mean((taught > y.mean()) == model.predict(X))
    assert model.fidelity_ == pytest.approx((explained, agreement), abs=0.01)


@pytest.mark.parametrize("teacher", [None, RandomForestClassifier(20)])
def test_noise_stays_tiny(teacher):
    labels = np.random.default_rng(5).random((5, 1000)) < 0.1
    sizes = [distilled(teacher).fit(X[:1000], each).get_n_leaves() for each in labels]
    assert np.median(sizes) <= 3
    assert max(sizes) <= 6


def test_clean_labels_get_their_own_short_tree():
    labels = (X[:, 0] > 0.8) & (X[:, 2] < 0)
    model = distilled().fit(X, labels)
    assert (model.get_n_leaves(), model.score(X, labels)) == (3, 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, with_text])
def test_xor_is_found_beside_columns_of_noise(form, monkeypatch):
    table = np.random.default_rng(1).uniform(-1, 1, (1600, 6))
    labels = (table[:, 4] > 0) ^ (table[:, 5] > 0)
    train, test = form(table[:600]), form(table[600:])
    model = distilled().fit(train, labels[:600])
    assert model.score(test, labels[600:]) > 0.97
    monkeypatch.setattr(_student, "FEW_COLUMNS", ())
    assert distilled(model.teacher_).fit(train, labels[:600]).score(test, labels[600:]) < 0.95


@pytest.mark.parametrize(
    "teacher", [LogisticRegression(class_weight="balanced"), RidgeClassifier()]
)
@pytest.mark.parametrize("is_fitted", [False, True])
def test_any_teacher_gives_the_true_base_rate(teacher, is_fitted):
    teacher = clone(teacher).fit(X, y) if is_fitted else teacher
    model = distilled(teacher).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)
    assert auc(model) > 0.85
    assert (model.teacher_ is teacher) == is_fitted == hasattr(teacher, "coef_")


def test_a_fitted_teacher_is_followed_whatever_the_labels():
    teacher = LogisticRegression().fit(X, X[:, 3] > 1.5)
    model = clone(distilled(FrozenEstimator(teacher), max_leaf_nodes=2)).fit(X, y.astype(bool))
    assert model.tree_.feature[0] == 3


def test_a_teacher_that_cannot_teach_is_named():
    with pytest.raises(ValueError, match="must be None or a scikit-learn classifier"):
        distilled(LinearRegression()).fit(X, y)
    with pytest.raises(ValueError, match=r"classes \['a', 'b'\], but the teacher knows only"):
        distilled(LogisticRegression().fit(X, y)).fit(X, np.where(y, "a", "b"))


def test_margins_for_pairs_of_classes_are_refused():
    with pytest.raises(ValueError, match="6 scores for 4 classes"):
        distilled(SVC(decision_function_shape="ovo")).fit(X[:80], np.arange(80) % 4)


def test_a_failure_on_held_out_rows_says_where_it_arose():
    teacher = make_pipeline(OneHotEncoder(), LogisticRegression())
    with pytest.raises(ValueError, match="a copy of the teacher"):
        distilled(teacher).fit(X[:200], y[:200])


@pytest.mark.parametrize("cv", [2, GroupKFold(2), StratifiedKFold(2)])
def test_a_search_gets_the_groups_if_its_splitter_takes_them(cv):
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=cv)
    assert auc(distilled(search).fit(X[:900], y[:900], groups=np.arange(900) // 3)) > 0.8


@pytest.mark.parametrize("objective", ["f1", "f2", "gmean"])
def test_retargeting_to_a_metric_decides_as_a_fit_does(model, objective):
    aimed = distilled(model.teacher_, objective=objective).fit(X, y)
    np.testing.assert_array_equal(retarget(model, objective).predict(X), aimed.predict(X))


def test_a_vote_of_distilled_trees_says_what_can_be_exported():
    vote = FoldVotingClassifier(distilled(QUICK), minority_share=0.3, n_rounds=1)
    with pytest.raises(TypeError, match="Pass one of its estimators_"):
        export.to_sql(vote.fit(X[:400], y[:400]))


def test_sampled_pieces_keep_each_class_s_weight(monkeypatch):
    monkeypatch.setattr(_student, "MAX_PIECES", 2000)
    risk = expit(2 * X_test[:, 0] - 3)
    pieces = np.column_stack([1 - risk, risk])
    rows, labels, weights = _student._sample_pieces(pieces, np.array([0.7, 3]))
    assert len(rows) < len(pieces) / 4
    np.testing.assert_allclose(np.bincount(labels, weights), pieces.sum(axis=0), rtol=0.01)


def test_targets_are_met_on_new_rows(model):
    aimed = distilled(objective="recall>=0.8").fit(X, y)
    assert recall_score(y_test, aimed.predict(X_test)) == pytest.approx(0.82, abs=0.07)
    np.testing.assert_array_equal(retarget(model, "recall>=0.8").predict(X), aimed.predict(X))


def test_files_and_exports_equal_the_model(loans, tmp_path):
    X, y = loans
    X = X.drop(columns="opened")
    model = distilled(FoldBoostingClassifier()).fit(X, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert (loaded.fidelity_, loaded.teacher) == (model.fidelity_, None)
    assert export.export_text(loaded) == export.export_text(model)
    assert f"Number of Leaves  : \t{model.get_n_leaves()}" in export.export_text(
        model, style="weka"
    )
    connection = sqlite3.connect(":memory:")
    X.to_sql("loans", connection)
    found = pd.read_sql(export.to_sql(model, table="loans", dialect="sqlite"), connection)
    connection.close()
    assert found["prediction"].tolist() == model.predict(X).tolist()


def test_onnx_and_shap_equal_the_model(model):
    session = onnxruntime.InferenceSession(export.to_onnx(model).SerializeToString())
    _, probabilities = session.run(None, {session.get_inputs()[0].name: X})
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-6)
    values, base = export.shap_values(model, X[:50])
    np.testing.assert_allclose(values.sum(axis=1) + base, model.predict_proba(X[:50]), atol=1e-9)
