import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import export_text, to_sql
from imbtree.persistence import _file
from imbtree.persistence._model import load, save
from imbtree.tree._nodes import Tree
from tests.export.models import CASES, case
from tests.tables import random_table


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        save(model, tmp_path / "model")
        return load(tmp_path / "model")

    return reload


def assert_same(first, second):
    """Compare every attribute, so that one added to an estimator and not to the format fails."""
    if isinstance(first, BaseEstimator):
        assert type(first) is type(second)
        assert vars(first).keys() == vars(second).keys()
        for name in vars(first):
            if not name.startswith("_"):
                assert_same(getattr(first, name), getattr(second, name))
    elif isinstance(first, Tree):
        for field in fields(first):
            np.testing.assert_array_equal(
                getattr(first, field.name), getattr(second, field.name), strict=True
            )
    elif isinstance(first, np.random.RandomState):
        assert_same(first.get_state(), second.get_state())
    elif isinstance(first, np.ndarray):
        np.testing.assert_array_equal(first, second)
        assert first.dtype.kind == second.dtype.kind
    elif isinstance(first, dict):
        assert_same(list(first.items()), list(second.items()))
    elif isinstance(first, list | tuple):
        assert type(first) is type(second)
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        assert first == second
        assert np.asarray(first).dtype.kind == np.asarray(second).dtype.kind


def assert_same_answers(model, loaded, X):
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X), strict=True)
    assert_same(model.predict(X), loaded.predict(X))
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize(
    "name", [name for name in CASES if name not in ("german", "stroke", "hypothyroid")]
)
def test_a_tree_keeps_its_attributes_answers_and_exports(reloaded, name):
    model, X = case(name)
    loaded = reloaded(model)
    assert_same(pickle.loads(pickle.dumps(model)), loaded)
    assert_same_answers(model, loaded, X)
    assert export_text(loaded) == export_text(model)


@pytest.mark.parametrize("options", ["", "-U -O -A", "-R -B", "-R -A -M 1", "-S -C 0.5"])
def test_the_checks_accept_whatever_c45_grows(reloaded, options):
    for seed in range(12):
        X, y, weights = random_table(seed, weights=[None, "fractional"][seed % 2])
        model = C45Classifier.from_weka_options(options).fit(X, y, weights)
        assert export_text(reloaded(model), "weka") == export_text(model, "weka")


@pytest.mark.parametrize(
    "settings",
    [
        {"n_rounds": 1},
        {"estimator": C45Classifier(laplace=True, class_weight={"bad": 2}), "n_rounds": 1},
        {"voting": "hard", "minority_share": 0.2, "n_rounds": 2, "objective": "f1", "n_jobs": 2},
    ],
)
def test_an_ensemble_keeps_its_attributes_and_answers(reloaded, loans, settings):
    X, y = loans
    weights = np.arange(len(y)) % 3
    model = FoldVotingClassifier(random_state=0, **settings).fit(X, y, weights)
    loaded = reloaded(model)
    assert_same(pickle.loads(pickle.dumps(model)), loaded)
    assert_same_answers(model, loaded, X)
    assert_same_answers(model, pickle.loads(pickle.dumps(loaded)), X)
    assert to_sql(loaded.estimators_[-1]) == to_sql(model.estimators_[-1])


@pytest.mark.parametrize(
    "params",
    [
        {"class_weight": {0: 1, 1: 2.5}},
        {"class_weight": {np.int64(1): np.float32(0.1)}, "max_depth": np.int8(3)},
        {"categorical_features": (1,)},
        {"categorical_features": np.array([False, True])},
        {"categorical_features": ["b"], "min_samples_leaf": 0.1, "max_features": 1.0},
        {"random_state": np.random.RandomState(3), "splitter": "random"},
        {"random_state": 2**70},
    ],
)
def test_parameters_survive_and_refit_alike(reloaded, tree_class, params):
    X, y = pd.DataFrame({"a": np.arange(40.0), "b": np.arange(40) % 3}), np.arange(40) // 31
    model = tree_class(**params).fit(X, y)
    loaded = reloaded(model)
    assert_same(model.get_params(), loaded.get_params())
    assert_same(clone(model).fit(X, y), clone(loaded).fit(X, y))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([2**64 - 1, 0], np.uint64),
        np.array([-1, 2], np.float32),
        np.array(["é\n", "\ud800"]),
        np.array(["1", "nan"], object),
        np.array([7, 7], np.int8),
    ],
)
def test_labels_keep_their_type(reloaded, labels):
    model = C45Classifier().fit(np.arange(8.0)[:, None], labels.repeat(4))
    np.testing.assert_array_equal(reloaded(model).classes_, model.classes_, strict=True)


def test_a_wide_model_makes_a_small_file(tmp_path):
    X = sparse.eye_array(20, 2**18, format="csr")
    model = C45Classifier().fit(X, np.arange(20) % 2)
    save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 2000
    assert_same_answers(model, load(tmp_path / "model"), X)


def test_a_model_that_compresses_like_a_bomb_still_opens(reloaded, monkeypatch):
    monkeypatch.setitem(_file.EXPANSION, 2, (0, 9))
    model = C45Classifier().fit(np.arange(200.0)[:, None], np.arange(200) // 2)
    assert_same(model, reloaded(model))


def test_the_same_model_gives_the_same_bytes(tmp_path, loans):
    for name in "ab":
        save(ImbTreeClassifier().fit(*loans), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


class Subclass(C45Classifier):
    pass


@pytest.mark.parametrize(
    ("model", "labels", "cause"),
    [
        (Subclass(), [0, 1], "Subclass"),
        (make_pipeline(C45Classifier()), [0, 1], "Pipeline"),
        (FoldVotingClassifier(GaussianNB()), [0, 1], "GaussianNB"),
        (C45Classifier(), np.array([b"a", b"b"]), "bytes"),
        (C45Classifier(random_state=np.random.RandomState(np.random.PCG64(0))), [0, 1], "Twister"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_and_the_old_file_kept(
    tmp_path, model, labels, cause
):
    (path := tmp_path / "model").write_text("old")
    model.fit(np.arange(8.0)[:, None], np.repeat(labels, 4))
    with pytest.raises(ValueError, match=f"{cause}.*pickle or skops"):
        save(model, path)
    assert path.read_text() == "old"


def test_an_unfitted_model_is_refused(tmp_path):
    with pytest.raises(NotFittedError, match="before saving"):
        save(ImbTreeClassifier(), tmp_path / "model")
