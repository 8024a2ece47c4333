"""Reasons name what raised the risk, for every model."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import imbtree
from imbtree import C45Classifier, ImbTreeClassifier, PerClassClassifier
from imbtree.export import _credits, _reasons, reasons, shap_values
from tests.export.models import BOOSTERS, ENSEMBLES, REROUTED, case
from tests.export.wrapped import TUNED, loans, tuned

# Each applicant has one cause of risk, and the last has none.
APPLICANTS = pd.DataFrame(
    {
        "noise": 0.5,
        "debt": [0.99, 0.3, np.nan, 0.3],
        "grade": ["A", "E", "A", "A"],
        "age": 40,
    },
    index=list("wxyz"),
)
CAUSES = ["debt = 0.99", "grade = E", "debt is missing"]


def encoded(model):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    steps = (OneHotEncoder(), ["grade"]), (numbers, ["debt", "age", "noise"])
    return make_pipeline(make_column_transformer(*steps), model)


MODELS = {
    "tree": ImbTreeClassifier(),
    "vote": imbtree.FoldVotingClassifier(minority_share=0.3, random_state=0),
    "booster": imbtree.FoldBoostingClassifier(random_state=0),
    "per class": PerClassClassifier(ImbTreeClassifier(), random_state=0),
    "pipeline": encoded(ImbTreeClassifier()),
    "threshold": FixedThresholdClassifier(encoded(C45Classifier()), threshold=0.9),
}


@pytest.mark.parametrize("method", ["path", "shap"])
@pytest.mark.parametrize("name", MODELS)
def test_the_planted_cause_comes_first(name, method):
    model = MODELS[name].fit(*loans())
    found = reasons(model, APPLICANTS, 2, method=method)
    assert list(found) == ["reason_1", "reason_2"]
    assert found["reason_1"][["w", "x", "y"]].tolist() == CAUSES
    assert not {"debt = 0.3", "grade = A"} & set(found["reason_2"][:2])


@pytest.mark.parametrize("name", TUNED)
def test_the_tuner_has_reasons_whichever_learner_wins(name):
    assert reasons(tuned(name), APPLICANTS)["reason_1"][:2].tolist() == CAUSES[:2]


def walked(tree, node, row, answers):
    """The credits of a row of numbers, by the definition."""

    def mean(node):
        below = [tree.cover[child] * mean(child) for child in tree.children(node)]
        return sum(below) if below else answers[node]

    credits, value = np.zeros(len(row)), row[tree.feature[node]]
    for branch, child in enumerate(tree.children(node)):
        share = tree.share[child] if np.isnan(value) else branch == (value > tree.cutoff[node])
        if share:
            credits += share * walked(tree, child, row, answers)
            credits[tree.feature[node]] += share * (mean(child) - mean(node))
    return credits


def spread(found, names):
    effects = pd.DataFrame(0.0, found.index, names)
    for i in range(1, len(found.columns) // 3 + 1):
        for name in names:
            effects[name] += found[f"effect_{i}"].where(found[f"column_{i}"] == name, 0)
    return effects.to_numpy()


@pytest.mark.parametrize("model", [C45Classifier(pruning=None), ImbTreeClassifier(pruning=None)])
def test_effects_are_the_positive_credits_in_order(model):
    X, y = loans()
    X = X.drop(columns="grade")
    tree, rows = model.set_params(max_depth=5).fit(X, y).tree_, X[:60]
    found = reasons(model, rows, 4, details=True)
    credits = np.array([walked(tree, 0, row, tree.probabilities[:, 0]) for row in rows.to_numpy()])
    np.testing.assert_allclose(spread(found, list(X)), credits.clip(0), atol=1e-9)
    assert not (found.filter(like="effect").diff(axis=1) > 0).any(axis=None)
    found = reasons(model, rows, details=True, method="shap", pos_label="good")
    values = shap_values(model, rows)[0][..., 1]
    np.testing.assert_allclose(spread(found, list(X)), values.clip(0), atol=1e-9)


def test_a_boosters_credits_add_up_to_its_log_odds():
    model, X = case("boosted german")
    risks = model.predict_log_proba(X)
    rest = risks[:, 0] - risks[:, 1]
    for label, sign in zip(model.classes_, [1, -1], strict=True):
        found = reasons(model, X, X.shape[1], details=True, pos_label=label)
        rest -= sign * found.filter(like="effect").sum(axis=1).to_numpy()
    np.testing.assert_allclose(rest, shap_values(model, X[:1])[1][0], atol=1e-7)


@pytest.mark.parametrize("name", [*list(REROUTED)[:4], "leaf", *ENSEMBLES, *BOOSTERS])
def test_the_wide_path_small_batches_and_a_stored_copy_agree(name, monkeypatch):
    model, X = case(name)
    expected = reasons(model, X[-40:], details=True)
    monkeypatch.setattr(_credits, "MAX_DENSE_CELLS", 0)
    monkeypatch.setattr(_reasons, "_BATCH_CELLS", 25 * X.shape[1])
    found = reasons(pickle.loads(pickle.dumps(model)), X[-40:], details=True)
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("container", [np.float32, sparse.csr_array, pl.DataFrame])
def test_containers(container):
    X = np.repeat([[0, 0.1], [0, 0.0]], [10, 90], axis=0)
    model = ImbTreeClassifier().fit(container(X), X[:, 1] > 0)
    found = reasons(model, container(X[9:11]), feature_names=["a", "b"]).fillna("")
    assert found.to_numpy().tolist() == [["b = 0.1", "", ""], ["", "", ""]]


def test_dates_and_unseen_levels_are_shown_as_they_are():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100)})
    model = ImbTreeClassifier().fit(X, np.arange(100) < 10)
    assert reasons(model, X)["reason_1"][2] == "day = 2024-01-03"
    X = pd.DataFrame({"city": ["Oslo"] * 90 + [f"v{i}" for i in range(10)]})
    model = ImbTreeClassifier().fit(X, X["city"] != "Oslo")
    assert reasons(model, pd.DataFrame({"city": ["a\nb"]}))["reason_1"][0] == "city = 'a\\nb'"


def test_a_column_made_of_several_stands_for_itself():
    X = np.repeat([[3.0, 3.0], [0.0, 0.0]], [10, 90], axis=0)
    model = make_pipeline(PCA(1), ImbTreeClassifier()).fit(X, X[:, 0] > 0)
    assert reasons(model, X)["reason_1"][0].startswith("pca0 = ")


@pytest.mark.parametrize(
    "model",
    [
        PerClassClassifier(GaussianMixture(), random_state=0),
        imbtree.FoldVotingClassifier(GaussianNB(), minority_share=0.5, n_rounds=1, random_state=0),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_other_libraries_learners_are_compared_with_reference_rows(model, container):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.arange(300) < 60
    X[y, 1] += 4
    X[0] = [0, 5, 0]
    model.fit(container(X), y)
    assert reasons(model, container(X[:1]), reference=container(X))["reason_1"][0] == "x1 = 5"
    with pytest.warns(UserWarning, match="Pass the training table as reference"):
        assert reasons(model, container(X))["reason_1"][0] == "x1 = 5"


def test_bad_input_is_refused():
    model, X = case("leaf")
    for options, message in [
        ({"top": 0}, "top must be"),
        ({"top": 1.5}, "top must be"),
        ({"method": "lime"}, "method must be"),
        ({"pos_label": "r"}, "'r'"),
    ]:
        with pytest.raises(ValueError, match=message):
            reasons(model, X, **options)
    with pytest.raises(TypeError, match="got LogisticRegression"):
        reasons(LogisticRegression().fit([[0], [1]], [0, 1]), X)
