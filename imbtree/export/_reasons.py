"""The columns and values that raised each row's risk, for any model."""

import warnings
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from imbtree._data import (
    Schema,
    TableLike,
    align_table,
    as_level,
    factorize,
    find_class,
    read_column,
    select_rows,
    take_rows,
)
from imbtree._utils import params
from imbtree.ensemble import PerClassClassifier
from imbtree.export._attribution import attribute
from imbtree.export._credits import LEAST_CREDIT, Steps, class_signs
from imbtree.export._sources import swap_credits, trace_columns
from imbtree.export._view import FeatureNames, ModelView, check_names, is_exportable
from imbtree.export._words import name_text, value_text
from imbtree.model_selection import Parts, take_apart

_BATCH_CELLS = 2**21  # rows x columns of credits at a time

Credits = Callable[[Any], np.ndarray]


def reasons(
    model: BaseEstimator,
    X: TableLike,
    top: int = 3,
    *,
    method: str = "path",
    details: bool = False,
    pos_label: Hashable = None,
    reference: TableLike | None = None,
    feature_names: FeatureNames = None,
) -> pd.DataFrame:
    """Return the columns and values that raised each row's risk most.

    The risk is the probability of the positive class. A column that lowered it, or left it alone,
    is never named, so a safe row may have no reason.

    Parameters
    ----------
    model : estimator
        Any fitted classifier of imbtree's, alone or in a pipeline, a search or a threshold
        classifier.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows, as `predict` takes them.
    top : int, default=3
        How many reasons a row may have.
    method : {"path", "shap"}, default="path"
        How trees share out the risk. "path" credits each test that a row meets with the change
        that it brings, as `to_sql` does. "shap" takes `shap_values`, and is far slower.
    details : bool, default=False
        Whether to give each reason's column and effect too.
    pos_label : object, optional
        The positive class. By default the model's `pos_label_`.
    reference : array or frame, optional
        Typical rows, such as the training table. Only a model that is built on another library's
        learner needs them, and it takes `X` if there are none.
    feature_names : sequence of str, optional
        Names to show in place of those of the training table's columns.

    Returns
    -------
    DataFrame
        A row for each of `X`, with its index if it is a pandas frame. `reason_1` is the strongest,
        as in "income = 20000" or "income is missing". A reason that a row lacks is missing.
        `details` adds `column_1` and `effect_1`, and so on. An effect is a change in a tree's
        probability, in a vote, or otherwise in log-odds.

    See Also
    --------
    explain : The whole rule that a row meets in one tree.
    shap_values : Every column's contribution, up or down.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> export.reasons(model, X[9:11], top=1).fillna("")
           reason_1
    9   income = 20
    10
    """
    return Reasons(model, top, method, pos_label, reference, feature_names).find(X, details)


class Reasons:
    """What `reasons` does, prepared once for many tables."""

    def __init__(
        self,
        model: BaseEstimator,
        top: int,
        method: str = "path",
        pos_label: Hashable = None,
        reference: TableLike | None = None,
        feature_names: FeatureNames = None,
    ) -> None:
        if not params.integer(1).contains(top):
            raise ValueError(f"top must be an integer >= 1, got {top!r}.")
        if method not in ("path", "shap"):
            raise ValueError(f"method must be 'path' or 'shap', got {method!r}.")
        self.top, self.reference, self.feature_names = top, reference, feature_names
        self.parts = parts = take_apart(model)
        if not hasattr(parts.learner, "schema_"):
            name = type(parts.learner).__name__
            raise TypeError(f"Expected one of imbtree's fitted classifiers, got {name}.")
        label = parts.pos_label if pos_label is None else pos_label
        self.positive = find_class(parts.learner.classes_, label)
        self.own = _own_credits(parts, self.positive, method)

    def find(self, X: TableLike, details: bool = False) -> pd.DataFrame:
        """Return the reasons of a table's rows."""
        learner = self.parts.learner
        table = _aligned(self.parts.transform(X), learner.schema_)
        features, credits_of = self.own or self._swaps(table)
        sources = trace_columns(self.parts, X, table, features)
        renamed = check_names("feature_names", self.feature_names, sources.n_given)
        n_rows, batch = table.shape[0], max(_BATCH_CELLS // max(len(features), 1), 1)
        chosen, effects = np.full((self.top, n_rows), -1), np.full((self.top, n_rows), np.nan)
        for start in range(0, n_rows, batch):
            rows = slice(start, start + batch)
            part = table if n_rows <= batch else select_rows(table, np.arange(n_rows)[rows])
            _pick(sources.gather(credits_of(part)), chosen[:, rows], effects[:, rows])

        texts, names = np.full(chosen.shape, None, object), np.full(chosen.shape, None, object)
        order = chosen.argsort(axis=None, kind="stable")
        ends = np.searchsorted(chosen.flat[order], np.arange(-1, len(sources.columns)), "right")
        for i in np.diff(ends).nonzero()[0]:
            cells, (origin, schema, j) = order[ends[i] : ends[i + 1]], sources.columns[i]
            name = renamed[j] if renamed and origin is sources.given else schema.names[j]
            texts.flat[cells] = _facts(name, _cells(origin, schema, j, cells % n_rows))
            names.flat[cells] = name
        kinds = {"reason": texts} | ({"column": names, "effect": effects} if details else {})
        columns = {f"{k}_{i + 1}": v[i] for k, v in kinds.items() for i in range(self.top)}
        return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)

    def _swaps(self, table: Any) -> tuple[np.ndarray, Credits]:
        learner, typical = self.parts.learner, table
        if self.reference is None:
            message = (
                f"This {type(learner).__name__} is built on another library's learner, so each "
                "row is compared with the other rows of X. Pass the training table as reference."
            )
            warnings.warn(message, stacklevel=4)
        else:
            typical = _aligned(self.parts.transform(self.reference), learner.schema_)
        features = np.arange(learner.schema_.n_features)
        return features, partial(swap_credits, learner, self.positive, typical)


def _own_credits(parts: Parts, positive: int, method: str) -> tuple[np.ndarray, Credits] | None:
    """Return the columns that a model uses and what credits them, if it can be read."""
    learner = parts.learner
    if isinstance(learner, PerClassClassifier):
        own = take_apart(learner.estimators_[positive])
        return None if own.transformers else _own_credits(own, 1, method)
    if not is_exportable(learner):
        return None
    view = ModelView(learner)
    if view.linear:
        return view.features, partial(_linear_credits, view, positive)
    if method == "shap":
        return view.features, partial(_shap_credits, view, positive)
    return view.features, Steps(view, positive).credits


def _linear_credits(view: ModelView, positive: int, X: Any) -> np.ndarray:
    signs = class_signs(view.model.intercepts_, positive)
    credits = view.encode(X, view.features)
    for j, values in zip(view.features, credits, strict=True):
        values[:] = np.einsum("ij,j", view.model.term(j, values), signs)
    return credits.T


def _shap_credits(view: ModelView, positive: int, X: Any) -> np.ndarray:
    parts, base = attribute(view, view.features, view.encode(X, view.features))
    if view.sum and len(base) > 2:
        return np.einsum("ijk,i->kj", parts, class_signs(base, positive))
    return parts[positive].T


def _aligned(X: TableLike, schema: Schema) -> Any:
    return align_table(X, schema, "the model")


def _pick(credits: np.ndarray, chosen: np.ndarray, effects: np.ndarray) -> None:
    """Note each row's greatest credits in turn. A tie goes to the earlier column."""
    rows = np.arange(len(credits))
    for rank in range(min(len(chosen), credits.shape[1])):
        best = credits.argmax(axis=1)
        raises = credits[rows, best] > LEAST_CREDIT
        chosen[rank, raises], effects[rank, raises] = best[raises], credits[rows, best][raises]
        credits[rows, best] = 0


def _cells(table: Any, schema: Schema, j: int, rows: np.ndarray) -> Any:
    if sparse.issparse(table):
        return np.ravel(table[rows, np.full(len(rows), j)])
    return take_rows(read_column(table, schema, j), rows)


def _facts(name: str, cells: Any) -> np.ndarray:
    """Write each cell as "name = value". Equal cells are written once."""
    name = name_text(name)
    if getattr(cells, "dtype", None) == np.float32:
        cells = cells.astype(str).astype(float)  # or 0.1 would read 0.10000000149011612
    factor = factorize(cells).compact()
    texts = [_fact(name, value) for value in (*factor.values, None)]
    return np.array(texts, object)[factor.codes]


def _fact(name: str, value: Any) -> str:
    level = value if type(value) is float and value == value else as_level(value)
    if level is None:
        return f"{name} is missing"
    return f"{name} = {value_text(level, 'numeric') if type(level) is float else name_text(level)}"
