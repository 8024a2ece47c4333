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
from imodels import HSTreeClassifierCV
from lightgbm import LGBMClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks import self_paced
from benchmarks.folds import Learner, Prediction, learner
from benchmarks.speed_peers import j48_leaves
from tests import weka_driver as weka

_tree = partial(DecisionTreeClassifier, random_state=0)

_MOST_LEVELS = 200  # of one column, one-hot: the job titles of loans would add thousands of columns


def _j48(options: str = "", class_weight: str | None = None) -> Learner:
    def learn(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> Prediction:
        weights = compute_sample_weight(class_weight, y)
        result = weka.run("J48", options, X, y, X_test, sample_weight=weights)
        return Prediction(result.labels, result.probabilities, j48_leaves(result.text))

    return learn


def one_hot(learn: Any, *, impute: bool = False) -> Learner:
    """Adapt a learner that takes only numbers or, with `impute`, only complete rows of them."""

    def encoded(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> Prediction:
        levels = {
            name: column.value_counts().index[:_MOST_LEVELS]
            for name, column in X.select_dtypes("category").items()
            if len(column.cat.categories) > _MOST_LEVELS
        }
        train, test = (_dummies(part, levels) for part in (X, X_test))
        if impute:
            imputer = SimpleImputer(strategy="median").fit(train)
            train, test = imputer.transform(train), imputer.transform(test)
        return Prediction(*learn(train, y, test))

    return encoded


def _dummies(X: pd.DataFrame, levels: dict[str, pd.Index]) -> np.ndarray:
    kept = {name: X[name].cat.set_categories(list(levels[name])) for name in levels}
    return pd.get_dummies(X.assign(**kept)).to_numpy(float)


def _smote_tree(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> Prediction:
    rarest = np.unique(y, return_counts=True)[1].min()
    smote = SMOTE(k_neighbors=min(5, rarest - 1), random_state=0)
    return learner(make_pipeline(smote, _tree()))(X, y, X_test)


class _ShrunkTree(HSTreeClassifierCV):
    def get_n_leaves(self) -> int:
        return self.estimator_.get_n_leaves()


def shrunk_tree(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, n_leaves: int = 16) -> Prediction:
    # Its inner folds are the thirds of the rows as they come, and each needs every class.
    thirds = StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)
    order = np.concatenate([rows for _, rows in thirds])
    classes, codes = np.unique(y, return_inverse=True)
    model = _ShrunkTree(_tree(criterion="entropy", max_leaf_nodes=n_leaves))
    result = learner(model, at_base_rate=True)(X[order], codes[order], X_test)
    return result._replace(labels=classes[result.labels])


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
    "scikit-learn": one_hot(learner(_tree())),
    "scikit-learn, balanced": one_hot(learner(_tree(class_weight="balanced"))),
    "SMOTE + scikit-learn": one_hot(_smote_tree, impute=True),
    "scikit-learn, tuned": one_hot(learner(_tuned_tree)),
    "HSTreeClassifierCV": one_hot(shrunk_tree, impute=True),
}

ENSEMBLES: dict[str, Learner] = {
    "BalancedBagging": one_hot(learner(BalancedBaggingClassifier(random_state=0))),
    "EasyEnsemble": one_hot(learner(EasyEnsembleClassifier(random_state=0)), impute=True),
    "BalancedRandomForest": one_hot(learner(BalancedRandomForestClassifier(random_state=0))),
    "SelfPacedEnsemble": one_hot(self_paced.fit_predict, impute=True),
    "LightGBM, balanced": learner(
        LGBMClassifier(class_weight="balanced", n_jobs=1, random_state=0, verbose=-1)
    ),
}
