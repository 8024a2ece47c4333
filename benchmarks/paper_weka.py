"""The paper's learners, from Weka itself, as classifiers that `ir_sweep` can take."""

from functools import partial
from hashlib import sha256
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from tests import weka_driver as weka
from tests.cache import CACHE, cached


class WekaClassifier(ClassifierMixin, BaseEstimator):
    """Weka fits and predicts in one call, so `fit` only keeps the rows.

    Results are kept under a hash of the rows, so a change to the folds cannot find stale ones.
    """

    def __init__(self, name: str, options: str = "") -> None:
        self.name = name
        self.options = options

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._result(X).labels

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._result(X).probabilities

    def _result(self, X: pd.DataFrame) -> weka.Result:
        rows = pd.util.hash_pandas_object(pd.concat([self.X_, X])).to_numpy()
        key = sha256(rows.tobytes() + self.y_.tobytes()).hexdigest()
        file = CACHE / "paper" / f"{self.name}{self.options}" / f"{key}.pickle"
        return cached(file, partial(weka.run, self.name, self.options, self.X_, self.y_, X))


SIX = {
    "kNN": WekaClassifier("IBk"),
    "C4.5": WekaClassifier("J48"),
    "SVM": WekaClassifier("SMO"),
    "MLP": WekaClassifier("MultilayerPerceptron"),
    "NB": WekaClassifier("NaiveBayes"),
    "AdaBoost": WekaClassifier("AdaBoostM1"),
}
UNPRUNED = {"C4.5, unpruned": WekaClassifier("J48", "-U")}
