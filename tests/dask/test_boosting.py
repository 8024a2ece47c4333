"""The booster on a Dask frame, whole where it fits and sampled where it does not."""

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy.special import expit
from sklearn.metrics import log_loss, recall_score

from imbtree import FoldBoostingClassifier
from imbtree.dask import _boosting, _job, fit_folds, predict_partitions
from tests.dask.test_dask import cluster, cut  # noqa: F401

MAX_ROWS = 4000


def booster(**settings):
    return FoldBoostingClassifier(**{"random_state": 0} | settings)


def table(n_rows, seed, start=-6.5):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    risks = expit(1.5 * frame["a"] + 1.2 * frame["b"] + start)
    return frame.assign(y=(rng.random(n_rows) < risks) * 1), risks


@pytest.fixture
def samples(monkeypatch):
    """Leave a thread the memory for few rows, and list the tables that are fitted."""
    memory = MAX_ROWS * (4 * 8 + _job._ROW_OVERHEAD) * _job._FOLD_COPIES
    monkeypatch.setattr(_job, "_thread_memory", lambda: memory)
    seen, fit = [], FoldBoostingClassifier.fit
    monkeypatch.setattr(FoldBoostingClassifier, "fit", lambda m, *a: seen.append(a) or fit(m, *a))
    return seen


@pytest.mark.parametrize("weight_kind", [None, "relative", "frequency"])
def test_few_rows_give_the_local_fit(loans, weight_kind):
    X, y = loans
    weights = weight_kind and np.arange(len(y)) % 4
    frame = X.assign(y=y, w=weights) if weight_kind else X.assign(y=y)
    given = booster(weight_kind=weight_kind or "relative")
    model = fit_folds(given, cut(frame), target="y", sample_weight=weight_kind and "w")
    assert not hasattr(given, "classes_")
    expected = given.fit(X, y, weights)
    answers = predict_partitions(model, cut(frame)).compute()
    np.testing.assert_array_equal(answers[["p_bad", "p_good"]], expected.predict_proba(X))
    np.testing.assert_array_equal(answers["prediction"], expected.predict(X))


@pytest.mark.parametrize("start", [-6.5, -2], ids=["rare rows fit", "they do not"])
@pytest.mark.parametrize("weight_kind", ["relative", "frequency"])
def test_a_sample_gives_probabilities_at_the_true_base_rate(samples, weight_kind, start):
    (frame, _), (new, risks) = table(60_000, 0, start), table(60_000, 1, start)
    given = booster(weight_kind=weight_kind, random_state=1)
    model = fit_folds(given, cut(frame.sort_values("y")), target="y")
    X, y, weights = samples[-1]
    assert len(X) == pytest.approx(MAX_ROWS, rel=0.05)
    assert y.sum() == pytest.approx(min(frame["y"].sum(), MAX_ROWS / 3), rel=0.07 * (start > -6))
    assert X["a"][y == 0].mean() > frame["a"][frame["y"] == 0].mean() + 0.2  # the hard rows
    np.testing.assert_allclose(np.bincount(y, weights), np.bincount(frame["y"]))
    scores = model.predict_proba(new)[:, 1]
    assert scores.mean() == pytest.approx(frame["y"].mean(), rel=0.12)
    assert log_loss(new["y"], scores) < 1.06 * log_loss(new["y"], risks)
    assert model.imbalance_ratio_ == (frame["y"] == 0).sum() / frame["y"].sum()
    assert model.pos_label_ == 1
    assert recall_score(new["y"], model.predict(new), average=None).min() > 0.72


def test_a_sample_keeps_weights_levels_and_stray_labels(samples):
    frame = table(30_000, 0, -5)[0]
    frame["w"] = np.where(frame["y"], 3.0, 1)
    frame["y"] = np.where(frame.index == 7, "Yes", np.where(frame["y"], "yes", "no"))
    frame["c"] = np.where(frame.index % 10_000 == 5, "seldom", "often")
    with pytest.warns(UserWarning, match="mistyped"):
        model = fit_folds(booster(random_state=None), cut(frame), target="y", sample_weight="w")
    assert model.random_state is None
    assert model.classes_.tolist() == ["Yes", "no", "yes"]
    assert set(model.schema_[2].levels) == {"seldom", "often"}
    rates = np.average(model.predict_proba(frame), axis=0, weights=frame["w"])
    expected = frame.groupby("y")["w"].sum() / frame["w"].sum()
    np.testing.assert_allclose(rates, expected, rtol=0.2, atol=1e-4)


def test_a_cluster_gives_the_model_of_one_thread(samples, cluster):  # noqa: F811
    frame = table(20_000, 0, -5)[0]
    with dask.config.set(scheduler="synchronous"):
        expected = fit_folds(booster(), cut(frame), target="y").predict_proba(frame)
    with Client(cluster):
        model = fit_folds(booster(), cut(frame), target="y")
        answers = predict_partitions(model, cut(frame)).compute()
    assert len(samples) == 2  # the cluster's fits ran on its workers
    np.testing.assert_array_equal(answers[["p_0", "p_1"]], expected)


def test_too_little_memory_is_refused(monkeypatch):
    monkeypatch.setattr(_job, "_thread_memory", lambda: 100_000)
    with pytest.raises(MemoryError, match="needs 1,500 rows or more"):
        fit_folds(booster(), cut(table(5000, 0)[0]), target="y")


def test_small_classes_are_kept_whole_and_large_ones_share_the_rest():
    quotas = _boosting.count_quotas(np.array([10**6, 40, 10**5, 960]), 9000)
    assert quotas.tolist() == [4000, 40, 4000, 960]
