import pickle

import numpy as np
import pytest
import sklearn
from sklearn import metrics as reference
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from imbtree.metrics import get_scorer

pytestmark = pytest.mark.filterwarnings("error")

X, codes = make_classification(300, 5, weights=[0.2], class_sep=0.6, random_state=0)
y = np.array(["bad", "good"])[codes]
weights = np.random.default_rng(0).integers(1, 5, len(y))
F2_OF_BAD = {"score_func": reference.fbeta_score, "beta": 2, "pos_label": "bad"}


class Remembering(LogisticRegression):
    def fit(self, X, y):
        classes, counts = np.unique(y, return_counts=True)
        self.pos_label_ = classes[counts.argmin()]
        return super().fit(X, y)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("name", ["recall", "precision", "f1", "roc_auc", "average_precision"])
def test_text_labels_score_as_scikit_learn_scores_a_rare_one(model, name):
    np.testing.assert_allclose(
        cross_val_score(model, X, y, scoring=get_scorer(name), cv=2),
        cross_val_score(model, X, y == "bad", scoring=name, cv=2),
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(
            make_pipeline(model), {"remembering__fit_intercept": [True]}, cv=2
        ),
        lambda model: FixedThresholdClassifier(model),
        lambda model: FrozenEstimator(make_pipeline(model).fit(X, y)),
    ],
)
def test_the_fitted_positive_class_is_kept_where_it_is_the_majority(wrap):
    model = wrap(Remembering()).fit(X, y)
    rows = (y == "bad") | (np.arange(len(y)) < 20)
    recalls = reference.recall_score(y[rows], model.predict(X[rows]), average=None)
    assert recalls[0] != recalls[1]
    assert get_scorer("tpr")(model, X[rows], y[rows]) == recalls[0]
    assert get_scorer("tpr", pos_label="good")(model, X[rows], y[rows]) == recalls[1]


def test_a_resampling_step_does_not_change_the_positive_class():
    class KeepFewGood(FunctionTransformer):
        def fit_resample(self, X, y):
            rows = (y == "bad") | (np.arange(len(y)) < 20)
            return X[rows], y[rows]

    sampler = KeepFewGood().fit(X)
    model = make_pipeline(sampler, Remembering().fit(*sampler.fit_resample(X, y)))
    assert model[-1].pos_label_ == "good"
    expected = reference.recall_score(y, model.predict(X), pos_label="bad")
    assert get_scorer("tpr")(model, X, y) == expected


def test_a_pos_label_given_to_a_wrapped_model_is_followed():
    template = LogisticRegression()
    model = CalibratedClassifierCV(template, cv=2).fit(X, y)
    template.pos_label = "good"
    expected = reference.recall_score(y, model.predict(X), pos_label="good")
    assert get_scorer("tpr")(model, X, y) == expected


def test_weights_do_not_flip_a_scorers_positive_class():
    model, heavy = LogisticRegression().fit(X, y), np.where(y == "bad", 100, 1)
    expected = reference.recall_score(y, model.predict(X), pos_label="bad")
    assert get_scorer("tpr")(model, X, y, sample_weight=heavy) == pytest.approx(expected)


def test_a_fold_without_the_rare_class_does_not_score_another():
    labels = np.where(np.arange(len(y)) < 3, "odd", y)
    model = LogisticRegression().fit(X, labels)
    with pytest.warns(UserWarning, match="no row is of the class 'odd'"):
        assert get_scorer("tpr")(model, X[3:], labels[3:]) == 0


def test_a_class_that_the_model_never_saw_ranks_by_chance():
    model = LogisticRegression().fit(X, y)
    labels = np.where(np.arange(len(y)) < 3, "odd", y)
    assert get_scorer("ap")(model, X, labels) == pytest.approx(3 / len(y))


def search_scores(scorer, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = LogisticRegression()
        if routing:
            model.set_fit_request(sample_weight=True)
            scorer = pickle.loads(pickle.dumps(scorer.set_score_request(sample_weight=True)))
        grid = {"fit_intercept": [False, True]}
        search = GridSearchCV(model, grid, scoring={"f2": scorer}, refit="f2")
        search.fit(X, y, sample_weight=weights)
    return pickle.loads(pickle.dumps(search)).cv_results_["mean_test_f2"]


@pytest.mark.parametrize("routing", [False, True])
def test_weighted_searches_pickle_and_agree_with_scikit_learn(routing):
    np.testing.assert_allclose(
        search_scores(get_scorer("f2"), routing),
        search_scores(reference.make_scorer(**F2_OF_BAD), routing),
    )


@pytest.mark.parametrize("pos_label", [None, "bad"])
def test_threshold_tuning(pos_label):
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer, cv=2, thresholds=30)
        for scorer in (get_scorer("f2", pos_label=pos_label), reference.make_scorer(**F2_OF_BAD))
    )
    assert ours.fit(X, y).best_score_ == pytest.approx(theirs.fit(X, y).best_score_, abs=0.01)
    assert (ours.predict(X) == theirs.predict(X)).mean() > 0.97
    assert (ours.predict(X) == "bad").sum() > (ours.estimator_.predict(X) == "bad").sum()
