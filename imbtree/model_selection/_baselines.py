"""scikit-learn's classifiers, prepared to take the raw tables that imbtree's own take."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from imbtree._data import TableLike, encode_columns, learn_columns

MAX_INDICATORS = 100  # for a nominal column; its rarer levels share one


class NumberEncoder(TransformerMixin, BaseEstimator):
    """Turn any table into complete rows of numbers: levels one-hot, the rest scaled to [0, 1]."""

    def fit(self, X: TableLike, y: ArrayLike | None = None) -> Self:
        self.schema_, columns = learn_columns(X)
        nominal = self.schema_.n_levels >= 0
        levels = OneHotEncoder(
            handle_unknown="ignore", sparse_output=False, max_categories=MAX_INDICATORS
        )
        numbers = make_pipeline(SimpleImputer(keep_empty_features=True), MinMaxScaler())
        self.encoder_ = make_column_transformer((levels, nominal), (numbers, ~nominal))
        self.means_ = self.encoder_.fit_transform(as_matrix(columns)).mean(axis=0)
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        return self.encoder_.transform(as_matrix(encode_columns(X, self.schema_)))


class Baseline(Pipeline):
    """A pipeline whose iteration limit is a budget, as Weka's are, so reaching it is no news."""

    def fit(self, X: TableLike, y: ArrayLike | None = None, **params: Any) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(X, y, **params)


def on_raw_tables(classifier: BaseEstimator) -> Baseline:
    """Return a classifier behind the encoding that lets it take text, dates and gaps."""
    return Baseline([("encoder", NumberEncoder()), ("classifier", classifier)])


def as_matrix(columns: Any) -> np.ndarray:
    if sparse.issparse(columns):
        return columns.toarray()
    return np.asarray(np.column_stack(columns) if isinstance(columns, list) else columns, float)
