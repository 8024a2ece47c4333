"""A stored model holds only the levels that its tests need, and answers as before."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier, load, save
from imbtree.tree._nodes import Tree

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["file", "pickle"])
def store(request, tmp_path):
    """Return a model's stored bytes, and the model that they hold."""

    def store(model):
        if request.param == "pickle":
            return (content := pickle.dumps(model)), pickle.loads(content)
        save(model, tmp_path / "model")
        return (tmp_path / "model").read_bytes(), load(tmp_path / "model")

    return store


def shops(towns=("east", "west", "hidden")):
    """The town matters only for large sales, which the last town does not have."""
    rows = np.arange(600)
    X = pd.DataFrame({"name": [f"customer-{i // 3}" for i in rows], "sale": rows % 20 * 1.0})
    X["town"] = np.array(towns, object)[np.where(X["sale"] > 14, rows // 20 % 2, rows // 20 % 3)]
    X["name"] = X["name"].where(X["sale"] < 15)
    return X, (X["sale"] > 14) & (X["town"] == towns[1])


@pytest.mark.parametrize(
    "model",
    [
        ImbTreeClassifier(missing="fractional"),
        C45Classifier(),
        C45Classifier(binary_splits=True),
        FoldVotingClassifier(C45Classifier(), n_rounds=1, minority_share=0.3, random_state=0),
    ],
)
def test_an_untested_column_leaves_no_value(store, model):
    X, y = shops()
    model.fit(X, y)
    before = model.predict_proba(X)
    content, loaded = store(model)
    assert b"customer-" not in content
    assert_array_equal(loaded.predict_proba(X), before)
    for whole in model, copy.copy(model), copy.deepcopy(model):
        assert len(whole.schema_[0].levels) > 100
        assert_array_equal(whole.predict_proba(X), before)


@pytest.mark.parametrize("learner", [ImbTreeClassifier, C45Classifier, FoldVotingClassifier])
@pytest.mark.parametrize("seed", range(6))
def test_any_level_gets_the_answer_that_it_did(store, learner, seed):
    rng = np.random.default_rng(seed)
    pools = [[f"v{i}" for i in range(40)], [*range(20), *map(str, range(20))], np.arange(40) / 10]
    picks = np.minimum(rng.geometric(0.12, (2, 300, 3)), 40) - 1
    X, fresh = (
        pd.DataFrame({j: np.array(pool, object)[part[:, j]] for j, pool in enumerate(pools)})
        .mask(rng.random((300, 3)) < 0.1)
        .assign(x=rng.random(300))
        .rename(columns=str)
        for part in picks
    )
    y = (X["x"] > 0.6) & (picks[0, :, seed % 3] % 2 == 0)
    settings = {"categorical_features": [0, 1, 2]}
    if learner is FoldVotingClassifier:
        model = learner(ImbTreeClassifier(**settings), n_rounds=1, random_state=0)
    else:
        model = learner(
            **settings, **{"binary_splits": seed < 3} if learner is C45Classifier else {}
        )
    loaded = store(store(model.fit(X, y))[1])[1]
    assert loaded.schema_.n_levels.sum() < model.schema_.n_levels.sum() or learner is C45Classifier
    for rows in X, fresh:
        assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))


def test_a_level_that_no_test_lists_is_left_out_and_raises_no_warning(store):
    sale, town = np.arange(600) % 20, np.array(["east", "west"])[np.arange(600) // 20 % 2]
    X = pd.DataFrame(
        {"sale": sale, "town": np.where((sale < 15) & (sale % 3 == 0), "hidden", town)}
    )
    model = ImbTreeClassifier().fit(X, (sale > 14) & (town == "west"))
    content, loaded = store(model)
    assert b"hidden" not in content
    assert not loaded.predict(X[X["town"] == "hidden"]).any()
    with pytest.warns(UserWarning, match="'town'"):
        loaded.predict(X.assign(town=X["town"].str.upper()))


@pytest.mark.parametrize("learner", [ImbTreeClassifier, C45Classifier, FoldVotingClassifier])
def test_assigned_costs_are_stored(store, learner):
    X, y = np.arange(200.0)[:, None] % 2, np.arange(200) % 10 < 3
    model = learner().fit(X, y)
    for costs, label in ([1.0, 1e3], True), ([1e3, 1.0], False):
        model.class_costs_ = np.array(costs)
        assert (store(model)[1].predict(X) == label).all()


def test_a_tree_pickled_before_it_had_cutoffs_opens():
    tree = C45Classifier().fit(*shops()).tree_
    former = Tree.__new__(Tree)
    new_fields = ("cutoff", "unlisted_share")
    former.__setstate__({k: v for k, v in tree.__getstate__().items() if k not in new_fields})
    assert_array_equal(former.cutoff, tree.threshold)
    assert_array_equal(former.unlisted_share, tree.share)
