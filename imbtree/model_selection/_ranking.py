"""Ranks columns by what they tell about the rare class, and fits an estimator to the best."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from imbtree._data import describe_table, nominal_positions
from imbtree._holdout import Sample, fit_sample
from imbtree._utils.estimators import with_weight_kind
from imbtree.ensemble import FoldVotingClassifier
from imbtree.tree import TreeModel

SHARE = 0.1  # nearer to half, the few majority rows let more noise in


def score_columns(sample: Sample, seed: int, weight_kind: str) -> np.ndarray:
    """Return each column's importance in trees that see all rare rows and few of the others."""
    forest = FoldVotingClassifier(minority_share=SHARE, random_state=seed)
    return fit_sample(with_weight_kind(forest, weight_kind), sample).feature_importances_


def best_columns(scores: np.ndarray, n_columns: int) -> np.ndarray:
    """Return the positions, ascending, of the best columns. Ties go to the earlier column."""
    return np.sort(np.argsort(-scores, kind="stable")[:n_columns])


def _names_columns(estimator: BaseEstimator) -> bool:
    return isinstance(estimator, TreeModel) and hasattr(estimator, "categorical_features")


def narrowed(estimator: BaseEstimator, table: Any, columns: np.ndarray) -> BaseEstimator:
    """Return an unfitted copy whose `categorical_features` suit some columns of the table."""
    inner = copy = clone(estimator)
    while inner is not None and not _names_columns(inner):
        inner = getattr(inner, "estimator", None)
    if inner is not None and not isinstance(inner.categorical_features, str | None):
        listed = nominal_positions(inner.categorical_features, describe_table(table)[0])
        inner.categorical_features = np.isin(columns, list(listed))
    return copy
