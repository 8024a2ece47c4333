"""Cross-validated predictions, on folds that every model shares."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.data import load

FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)


class Prediction(NamedTuple):
    labels: np.ndarray
    probabilities: np.ndarray  # rows x sorted classes
    leaves: float = np.nan  # of a single tree


# Takes the training rows, their classes and the test rows.
Learner = Callable[[pd.DataFrame, np.ndarray, pd.DataFrame], Prediction]


def learner(estimator: Any) -> Learner:
    """Make a learner of a scikit-learn classifier, which may be inside a pipeline or a search."""

    def learn(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> Prediction:
        model = clone(estimator).fit(X, y)
        return Prediction(model.predict(X_test), model.predict_proba(X_test), _leaves(model))

    return learn


def cross_predict(learn: Learner, table: str) -> list[Prediction]:
    X, y = load(table)
    return [learn(X.iloc[train], y[train], X.iloc[test]) for train, test in FOLDS.split(X, y)]


def true_labels(table: str) -> list[np.ndarray]:
    X, y = load(table)
    return [y[test] for _, test in FOLDS.split(X, y)]


def _leaves(model: Any) -> float:
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        model = model[-1]
    return model.get_n_leaves() if hasattr(model, "get_n_leaves") else np.nan
