"""The peers of FoldBoostingClassifier. All use one thread, and decide at the base rate."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from benchmarks.folds import Learner, Prediction, learner

_lightgbm = partial(LGBMClassifier, n_jobs=1, random_state=0, verbose=-1)
_xgboost = partial(XGBClassifier, enable_categorical=True, n_jobs=1, random_state=0)
_STOPPING = {"n_estimators": 2000, "learning_rate": 0.05, "early_stopping_rounds": 50}


class _CatBoost(BaseEstimator):
    """CatBoost must be told its nominal columns, and its number of threads again to predict."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.model_ = CatBoostClassifier(
            thread_count=1, random_seed=0, verbose=False, allow_writing_files=False
        ).fit(X, y, cat_features=list(X.select_dtypes("category")))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model_.predict_proba(X, thread_count=1)


class _EarlyStopped(BaseEstimator):
    """A booster that watches its log loss on a fifth of the training rows."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
        if isinstance(self.booster, LGBMClassifier):
            options = {"eval_X": X_stop, "eval_y": y_stop}
        else:
            options = {"eval_set": [(X_stop, y_stop)], "verbose": False}
        self.model_ = clone(self.booster).fit(X, y, **options)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model_.predict_proba(X)


def _peer(estimator: Any) -> Learner:
    def learn(X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> Prediction:
        return learner(estimator, at_base_rate=True)(_text_levels(X), y, _text_levels(X_test))

    return learn


def _text_levels(X: pd.DataFrame) -> pd.DataFrame:
    """Name each level, and a gap too, by text: the one form that every peer takes."""
    nominal = X.select_dtypes("category")
    return X.assign(**{name: _as_text(column) for name, column in nominal.items()})


def _as_text(column: pd.Series) -> pd.Series:
    return column.cat.rename_categories(str).cat.add_categories("(gap)").fillna("(gap)")


_logistic = make_pipeline(
    make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
        ),
    ),
    LogisticRegression(max_iter=1000),
)

BOOSTERS: dict[str, Learner] = {
    "Logistic regression": _peer(_logistic),
    "LightGBM": _peer(_lightgbm()),
    "LightGBM, early-stopped": _peer(_EarlyStopped(_lightgbm(**_STOPPING))),
    "XGBoost": _peer(_xgboost()),
    "XGBoost, early-stopped": _peer(_EarlyStopped(_xgboost(**_STOPPING))),
    "CatBoost": _peer(_CatBoost()),
    "EBM": _peer(ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, random_state=0)),
}
