"""Cross-validated predictions and their scores, on folds that every model shares."""

from collections.abc import Callable
from functools import lru_cache
from time import process_time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit

from benchmarks.data import LARGE
from imbtree.metrics import score_all
from tests.datasets import load

FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
HOLD_OUT = StratifiedShuffleSplit(n_splits=1, test_size=0.3, random_state=0)


class Prediction(NamedTuple):
    labels: np.ndarray
    probabilities: np.ndarray  # rows x sorted classes
    leaves: float = np.nan  # of a single tree
    fit_seconds: float = np.nan  # of CPU time
    predict_seconds: float = np.nan  # for the probabilities


# Takes the training rows, their classes and the test rows.
Learner = Callable[[pd.DataFrame, np.ndarray, pd.DataFrame], Prediction]


def learner(estimator: Any, *, at_base_rate: bool = False) -> Learner:
    """Make a learner of a scikit-learn classifier, which may be inside a pipeline or a search.

    With `at_base_rate`, a row gets the class whose probability is the largest multiple of its
    share of the training rows. With two classes, that is a threshold at the base rate.
    """

    def learn(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> Prediction:
        model = clone(estimator)
        start = process_time()
        model.fit(X, y)
        fitted = process_time()
        probabilities = model.predict_proba(X_test)
        seconds = fitted - start, process_time() - fitted
        if at_base_rate:
            classes, counts = np.unique(y, return_counts=True)
            labels = classes[(probabilities / counts).argmax(axis=1)]
        else:
            labels = model.predict(X_test)
        return Prediction(labels, probabilities, _leaves(model), *seconds)

    return learn


def cross_predict(learn: Learner, table: str, n_folds: int) -> list[Prediction]:
    """Predict the first `n_folds` folds of a table. A large table has only one."""
    X, y, splits = split(table)
    return [learn(X.iloc[train], y[train], X.iloc[test]) for train, test in splits[:n_folds]]


def mean_scores(table: str, folds: list[Prediction]) -> dict[str, float]:
    """Average the scores of what `cross_predict` returned."""
    _, y, splits = split(table)
    truth = [y[test] for _, test in splits]
    return pd.DataFrame(map(_scores, truth, folds)).mean().to_dict()


@lru_cache(maxsize=1)
def split(table: str) -> tuple[pd.DataFrame, np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    X, y = load(table)
    return X, y, list((HOLD_OUT if table in LARGE else FOLDS).split(X, y))


def _scores(y: np.ndarray, fold: Prediction) -> dict[str, float]:
    costs = {name: getattr(fold, name) for name in ["leaves", "fit_seconds", "predict_seconds"]}
    if fold.probabilities.shape[1] > 2:
        return {**score_all(y, fold.labels, fold.probabilities, zero_division=0), **costs}
    probability, base_rate = fold.probabilities[:, 1].clip(0, 1), y.mean()
    return {
        **score_all(y, fold.labels, probability, pos_label=1, zero_division=0),
        "inflation": probability.mean() / base_rate,
        "brier": np.mean((probability - y) ** 2) / (base_rate * (1 - base_rate)),
        **costs,
    }


def _leaves(model: Any) -> float:
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        model = model[-1]
    return model.get_n_leaves() if hasattr(model, "get_n_leaves") else np.nan
