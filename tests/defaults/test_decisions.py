"""`predict`, `decision_function` and `class_costs_` agree, for any copy of a row."""

import pickle
from functools import partial

import numpy as np
import pytest

import imbtree
from imbtree import C45Classifier, FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier
from tests.paths import forced
from tests.tables import risks, untidy_table

X, y = risks(2000, 0)
MODELS = {
    "C4.5": C45Classifier,
    "smoothed C4.5": partial(C45Classifier, laplace=True),
    "tree": ImbTreeClassifier,
    "random cuts": partial(ImbTreeClassifier, splitter="random", random_state=0),
    "ensemble": partial(FoldVotingClassifier, n_rounds=1, random_state=0),
    "hard vote": partial(FoldVotingClassifier, n_rounds=1, voting="hard", random_state=0),
    "boosting": partial(FoldBoostingClassifier, n_estimators=16, random_state=0),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def decided(model, rows):
    scores = model.decision_function(rows)
    assert np.isfinite(scores).all()
    return model.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1]


@each_model
@pytest.mark.filterwarnings("ignore:The classes .* have too few rows")
@pytest.mark.parametrize("seed", range(4))
def test_the_decision_function_agrees_with_predict(make, seed):
    table = untidy_table(seed, weights=[None, "fractional"][seed % 2])
    model = make().fit(*table)
    np.testing.assert_array_equal(decided(model, table.X), model.predict(table.X))


@each_model
@pytest.mark.parametrize("labels", ["abab", "baba", "abcabc"])
def test_it_does_so_on_a_tie(make, labels):
    model = make().fit(np.zeros((len(labels), 1)), list(labels))
    assert decided(model, [[0]]) == model.predict([[0]])


@each_model
def test_assigned_costs_move_decisions_and_are_stored(make, tmp_path):
    model = make().fit(X, y)
    probabilities, before = model.predict_proba(X), model.predict(X)
    model.class_costs_ = [1, 400]
    after = model.predict(X)
    assert after.sum() > before.sum()
    np.testing.assert_array_equal(model.predict_proba(X), probabilities)
    np.testing.assert_array_equal(decided(model, X), after)

    model.class_costs_[1] = 0
    imbtree.save(model, tmp_path / "model")
    for copy in imbtree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), model:
        assert not copy.predict(X).any()
    np.testing.assert_array_equal(model.fit(X, y).predict(X), before)


@each_model
@pytest.mark.parametrize("costs", [[1], [1, -1], [0, 0], [1, np.nan], [1, np.inf]])
def test_bad_costs_are_named(make, costs):
    model = make().fit(X[:200], y[:200])
    model.class_costs_ = costs
    with pytest.raises(ValueError, match="class_costs_"):
        model.predict(X)


@each_model
@pytest.mark.parametrize("fitted_on", [np.float32, np.float64])
def test_float32_and_float64_copies_of_readings_get_one_answer(make, fitted_on):
    """Training has only even hundredths, so many new readings fall on a midpoint."""
    model = make().fit(((X * 50).round() / 50).astype(fitted_on), y)
    readings = risks(5000, 1)[0].round(2)
    expected = model.predict_proba(readings)
    np.testing.assert_array_equal(model.predict_proba(readings.astype(np.float32)), expected)


@pytest.mark.filterwarnings("ignore:The classes .* have too few rows")
@pytest.mark.parametrize("seed", range(3))
def test_threads_change_nothing_on_weights_gaps_and_long_tails(learner, seed):
    table, labels, weights = untidy_table(seed, weights="fractional")
    rows = np.random.default_rng(seed).integers(len(table), size=3000)
    table, labels, weights = table.iloc[rows], labels.iloc[rows], weights[rows]
    with forced("shared between threads") as n_jobs:
        one, many = (learner(n_jobs=n).fit(table, labels, weights) for n in (1, n_jobs))
    np.testing.assert_array_equal(one.predict_proba(table), many.predict_proba(table))
