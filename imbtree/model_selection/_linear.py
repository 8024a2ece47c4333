"""The tuner's logistic regression as a term for each raw column, which files and exports read."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from imbtree._data import Schema, TableLike, encode_columns
from imbtree.model_selection._baselines import Baseline, as_matrix
from imbtree.tree import TableClassifier


class LinearModel(TableClassifier):
    """A fitted model whose probabilities are the softmax of a sum of terms, one for each column.

    Each term has a mean of 0 on the training rows.

    Attributes
    ----------
    intercepts_ : ndarray of shape (n_classes,)
        The mean of each class's score.
    means_ : ndarray of shape (n_features,)
        The mean of each column that is not nominal. It stands for a missing value.
    terms_ : list of ndarray
        For each column, an array with a column for each class. Its one row holds the slopes, or
        for a nominal column it has a row for each level, for any other level, and for a gap.
    """

    @classmethod
    def of(
        cls, schema: Schema, classes: np.ndarray, intercepts: Any, means: Any, terms: Any
    ) -> Self:
        model = cls()
        model.schema_, model.n_features_in_ = schema, schema.n_features
        model.classes_, model.n_classes_ = classes, len(classes)
        model.intercepts_, model.means_, model.terms_ = intercepts, means, terms
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "terms_")

    def fit(self, X: TableLike, y: Any) -> Self:
        raise TypeError("A LinearModel cannot be fitted again. Fit the AutoImbalanceClassifier.")

    def term(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return what an encoded column adds to each class's score. NaN is missing."""
        if self.schema_.n_levels[feature] >= 0:
            return self.terms_[feature][np.nan_to_num(values, nan=-1).astype(np.intp)]
        return np.nan_to_num(values - self.means_[feature])[:, None] * self.terms_[feature]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each class's probability, at the rates of the rows that it was fitted to."""
        columns = as_matrix(encode_columns(X, self.schema_)).T
        if np.isinf(columns).any():
            raise ValueError("X contains infinity.")
        terms = (self.term(j, values) for j, values in enumerate(columns))
        return softmax(sum(terms, self.intercepts_), axis=1)

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def with_columns(self, schema: Schema, columns: np.ndarray) -> Self:
        """Return the model for a wider table, in which its own columns have these positions."""
        wide = self.schema_.spread(schema, columns)
        terms = [np.zeros((1 if n < 0 else n + 2, self.n_classes_)) for n in wide.n_levels]
        means = np.zeros(wide.n_features)
        for j, mean, own in zip(columns, self.means_, self.terms_, strict=True):
            means[j], terms[j] = mean, own
        return self.of(wide, self.classes_, self.intercepts_, means, terms)

    @property
    def used_features(self) -> np.ndarray:
        """The positions of the columns that change some score."""
        return np.flatnonzero([own.any() for own in self.terms_])


def is_linear(model: Any) -> bool:
    """Tell whether a model is a logistic regression behind the tuner's encoding."""
    return isinstance(model, Baseline) and type(model[-1]) is LogisticRegression


def as_linear(pipeline: Baseline) -> LinearModel:
    """Fold a fitted pipeline's indicators, imputation and scaling into its coefficients."""
    encoder, regression = pipeline[0], pipeline[-1]
    schema, slopes, intercepts = encoder.schema_, regression.coef_.T, regression.intercept_
    if len(intercepts) == 1:
        slopes, intercepts = slopes * [0, 1], intercepts * [0, 1]
    levels, numbers, *_ = encoder.encoder_.named_transformers_.values()
    means, terms, start = np.zeros(schema.n_features), {}, 0
    for i, j in enumerate(np.flatnonzero(schema.n_levels >= 0).tolist()):
        rare = levels.infrequent_categories_[i]
        codes = levels.categories_[i].astype(np.intp)
        is_rare = np.isin(codes, [] if rare is None else rare)
        places = start + np.where(is_rare, (~is_rare).sum(), (~is_rare).cumsum() - 1)
        own = slice(start, start := places.max() + 1)
        terms[j] = np.zeros((schema.n_levels[j] + 2, len(intercepts)))
        terms[j][codes] = slopes[places]
        terms[j] -= encoder.means_[own] @ slopes[own]
    for i, j in enumerate(np.flatnonzero(schema.n_levels < 0).tolist()):
        means[j] = numbers[0].statistics_[i]
        terms[j] = slopes[[start + i]] * numbers[1].scale_[i]
    intercepts = intercepts + encoder.means_ @ slopes
    ordered = [terms[j] for j in range(schema.n_features)]
    return LinearModel.of(schema, regression.classes_, intercepts, np.nan_to_num(means), ordered)
