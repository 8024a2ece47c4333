"""What a user would pick instead for imbalanced data, each at its defaults unless named so."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from imblearn.ensemble import (
    BalancedBaggingClassifier,
    BalancedRandomForestClassifier,
    EasyEnsembleClassifier,
)
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks import self_paced, weka
from benchmarks.cache import CACHE, cached
from benchmarks.folds import Learner, Prediction, cross_predict, learner
from benchmarks.speed_peers import j48_leaves

_tree = partial(DecisionTreeClassifier, random_state=0)


def predictions(peer: str, table: str) -> list[Prediction]:
    """Return a peer's predictions for each fold. They do not change, so they are kept."""
    file = CACHE / "quality" / "peers" / peer / f"{table}.pickle"
    return cached(file, partial(cross_predict, (TREES | ENSEMBLES)[peer], table))


def _j48(options: str = "", class_weight: str | None = None) -> Learner:
    def learn(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> Prediction:
        weights = compute_sample_weight(class_weight, y)
        result = weka.run("J48", options, X, y, X_test, sample_weight=weights)
        return Prediction(result.labels, result.probabilities, j48_leaves(result.text))

    return learn


def _one_hot(learn: Any, *, impute: bool = False) -> Learner:
    """Adapt a learner that takes only numbers or, with `impute`, only complete rows of them."""

    def encoded(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> Prediction:
        train, test = (pd.get_dummies(part).to_numpy(float) for part in (X, X_test))
        if impute:
            imputer = SimpleImputer(strategy="median").fit(train)
            train, test = imputer.transform(train), imputer.transform(test)
        return Prediction(*learn(train, y, test))

    return encoded


def _smote_tree(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> Prediction:
    rarest = np.unique(y, return_counts=True)[1].min()
    smote = SMOTE(k_neighbors=min(5, rarest - 1), random_state=0)
    return learner(make_pipeline(smote, _tree()))(X, y, X_test)


_tuned_tree = GridSearchCV(
    _tree(class_weight="balanced", criterion="entropy"),
    {"min_weight_fraction_leaf": [0.003, 0.01, 0.03, 0.1]},
    scoring="balanced_accuracy",
    cv=3,
)

TREES: dict[str, Learner] = {
    "J48": _j48(),
    "J48 -U": _j48("-U"),
    "J48, balanced weights": _j48(class_weight="balanced"),
    "scikit-learn": _one_hot(learner(_tree())),
    "scikit-learn, balanced": _one_hot(learner(_tree(class_weight="balanced"))),
    "SMOTE + scikit-learn": _one_hot(_smote_tree, impute=True),
    "scikit-learn, tuned": _one_hot(learner(_tuned_tree)),
}

ENSEMBLES: dict[str, Learner] = {
    "BalancedBagging": _one_hot(learner(BalancedBaggingClassifier(random_state=0))),
    "EasyEnsemble": _one_hot(learner(EasyEnsembleClassifier(random_state=0)), impute=True),
    "BalancedRandomForest": _one_hot(learner(BalancedRandomForestClassifier(random_state=0))),
    "SelfPacedEnsemble": _one_hot(self_paced.fit_predict, impute=True),
    "LightGBM, balanced": learner(
        LGBMClassifier(class_weight="balanced", n_jobs=1, random_state=0, verbose=-1)
    ),
}
