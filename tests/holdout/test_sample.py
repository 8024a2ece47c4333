import numpy as np
import pytest
import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imbtree._holdout.predictions import predict_rows
from imbtree._holdout.sample import Sample, fit_sample

X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2
WEIGHTS = np.linspace(0.5, 1.5, 60)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("searched", [False, True])
def test_a_pipelines_last_step_gets_the_weights(routing, searched):
    model = make_pipeline(StandardScaler(), LogisticRegression())
    if searched:
        model = GridSearchCV(model, {}, cv=2)
    with sklearn.config_context(enable_metadata_routing=routing):
        fit_sample(model, Sample(X, y, WEIGHTS))
    expected = LogisticRegression().fit(StandardScaler().fit_transform(X), y, WEIGHTS)
    np.testing.assert_allclose(getattr(model, "best_estimator_", model)[-1].coef_, expected.coef_)


def test_a_pipelines_own_requests_are_followed():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = StandardScaler(), LogisticRegression()
        model = make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))
        fit_sample(model, Sample(X, y, WEIGHTS))
    np.testing.assert_allclose(model[0].mean_, np.average(X, 0, WEIGHTS))


def test_the_copies_of_a_row_are_one_group():
    class Grouped(DummyClassifier):
        def fit(self, X, y, groups=None):
            self.rows_, self.groups_ = X, groups
            return self

    model = fit_sample(Grouped(), Sample(X, y, 1.0 + np.arange(60) % 3))
    assert len(model.rows_) == 120
    np.testing.assert_array_equal(model.rows_, X[model.groups_])


def test_a_class_that_the_model_never_saw_gets_the_lowest_score():
    model = LogisticRegression().fit(X, np.array(["a", "c"])[y])
    codes, scores = predict_rows(model, X, np.array(["a", "b", "c"]))
    np.testing.assert_array_equal(codes, 2 * (model.predict(X) == "c"))
    np.testing.assert_array_equal(scores, np.insert(model.predict_proba(X), 1, 0, axis=1))
