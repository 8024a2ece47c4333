"""A few mistyped labels change nothing for the real classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

import imbtree
from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import export_text, rules, shap_values
from tests.tables import risks

pytestmark = pytest.mark.filterwarnings("ignore:The classes .* have too few rows")

X, y = risks(3000, 0)
LABELS = np.where(y, "no", "yes").astype(object)


def mistyped(*labels):
    return np.append(labels, LABELS[len(labels) :])


@pytest.mark.parametrize("strays", [["No"], ["nope"] * 2, ["No", "yes ", "yes "], ["?"] * 8])
@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"class_weight": {"no": 9}}])
def test_the_model_is_that_of_the_other_rows(learner, strays, options):
    with pytest.warns(UserWarning, match="mistyped labels"):
        model = learner(**options).fit(X, mistyped(*strays))
    expected = learner(**options).fit(X[len(strays) :], LABELS[len(strays) :])
    is_real = np.isin(model.classes_, ["no", "yes"])
    assert set(model.classes_[~is_real]) == set(strays)
    assert model.pos_label_ == "no"
    np.testing.assert_allclose(model.predict_proba(X)[:, is_real], expected.predict_proba(X))
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    best = model.decision_function(X).argmax(axis=1)
    np.testing.assert_array_equal(model.classes_[best], model.predict(X))


@pytest.mark.parametrize("convert", [pd.DataFrame, sparse.csr_array])
def test_balanced_and_zero_weights_do_not_bring_a_stray_back(learner, convert):
    labels = mistyped("yes", "No", "No")
    weights = compute_sample_weight("balanced", labels) * (np.arange(len(y)) % 7 > 0)
    predicted = learner().fit(convert(X), labels, weights).predict(convert(X))
    assert "No" not in predicted
    assert (predicted[y == 1] == "no").mean() > 0.7


@pytest.mark.filterwarnings("error")
def test_a_tiny_class_that_a_column_sets_apart_is_learned(learner):
    apart = X + np.outer(np.arange(len(y)) < 4, [0, 0, 0, 12])
    predicted = learner().fit(apart, mistyped(*["odd"] * 4)).predict(apart)
    assert (predicted[:4] == "odd").all()
    assert (predicted == "odd").mean() < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"pos_label": "odd"}, {"class_weight": {"odd": 5000}}])
def test_a_class_that_the_user_names_is_no_stray(learner, options):
    model = learner(**options).fit(X, mistyped("odd", "odd"))
    assert (model.predict_proba(X[:2])[:, 1] > 0).all()


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("member", [C45Classifier(), ImbTreeClassifier(), LogisticRegression()])
def test_any_member_votes_without_it(member, voting):
    model = FoldVotingClassifier(
        member, minority_share=0.3, n_rounds=1, voting=voting, random_state=0
    )
    expected = model.fit(X[1:], LABELS[1:]).predict(X)
    np.testing.assert_array_equal(model.fit(X, mistyped("nope")).predict(X), expected)
    assert not model.predict_proba(X)[:, 1].any()
    assert 0 not in np.concatenate(model.estimators_samples_)


def test_files_and_explanations_keep_the_class(learner, tmp_path):
    model = learner().fit(X, mistyped("No"))
    imbtree.save(model, tmp_path / "model")
    for copy in imbtree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.classes_.tolist() == ["No", "no", "yes"]
        np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))
    assert np.isfinite(shap_values(model, X[:5])[0]).all()


def test_the_printed_tree_has_the_rules_of_the_other_rows():
    model, expected = ImbTreeClassifier().fit(X, mistyped("No")), ImbTreeClassifier()
    expected.fit(X[1:], LABELS[1:])
    assert rules(model).iloc[:, 0].tolist() == rules(expected).iloc[:, 0].tolist()
    assert export_text(model).count("\n") == export_text(expected).count("\n")
