"""Reasons past other libraries' parts: through their transformers, and round their learners."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from imbtree._data import Schema, TableLike, as_frame, describe_table, select_rows
from imbtree.export._view import names_out
from imbtree.model_selection import Parts

N_REFERENCE_ROWS = 16
_LEAST_RISK = 1e-12  # keeps log-odds finite


class Sources(NamedTuple):
    """The columns that reasons name: each as a table, its schema and a position in it."""

    columns: list[tuple[Any, Schema, int]]
    given: Any  # the user's table
    n_given: int
    merger: Any = None  # the model's columns x these

    def gather(self, credits: np.ndarray) -> np.ndarray:
        return credits if self.merger is None else credits @ self.merger


def trace_columns(parts: Parts, X: TableLike, table: Any, features: np.ndarray) -> Sources:
    """Trace some of the learner's columns to those of `X`, by the names that transformers give.

    A column that does not come from just one, such as a principal component, stands for itself.
    """
    schema = parts.learner.schema_
    if not parts.transformers:
        return Sources([(table, schema, j) for j in features.tolist()], table, schema.n_features)
    given_schema, given = describe_table(X)
    names = schema.frame_names if schema.named else names_out(parts.transformers)
    made_schema, places = schema, {}
    if names is not None:
        made_schema = Schema(schema.n_features, list(map(str, names)), schema.named)
        places = {name: j for j, name in enumerate(given_schema.names)}
    origins = [_origin(made_schema.names[j], places) for j in features.tolist()]
    keys = [(1, j) if i is None else (0, i) for i, j in zip(origins, features, strict=True)]
    distinct, groups = np.unique(np.array(keys, int).reshape(-1, 2), axis=0, return_inverse=True)
    tables = (given, given_schema), (table, made_schema)
    entries = np.ones(len(keys)), (np.arange(len(keys)), groups.ravel())
    merger = sparse.csr_array(entries, (len(keys), len(distinct)))
    columns = [(*tables[is_made], j) for is_made, j in distinct.tolist()]
    return Sources(columns, given, given_schema.n_features, merger)


def _origin(name: str, places: dict[str, int]) -> int | None:
    """Read "step__column", "column_level" and "missingindicator_column"."""
    ends = [name, *(name[i + 2 :] for i in range(len(name)) if name.startswith("__", i))]
    ends += [end.removeprefix("missingindicator_") for end in ends]
    stems = [end[:i] for end in ends for i in _cuts(end) if not _is_product(end, places)]
    return next((places[stem] for stem in (*ends, *stems) if stem in places), None)


def _cuts(name: str) -> list[int]:
    return [i for i in reversed(range(len(name))) if name[i] == "_"]


def _is_product(name: str, places: dict[str, int]) -> bool:
    """Tell whether a name is that of a polynomial term, such as "age_band income"."""
    return any(name[:i] in places for i, letter in enumerate(name) if letter == " ")


def swap_credits(model: Any, positive: int, reference: Any, X: Any) -> np.ndarray:
    """Return how far the log-odds fall, on average, when a column takes a reference row's value."""
    picks = np.random.default_rng(0).permutation(reference.shape[0])[:N_REFERENCE_ROWS]
    X, others = _editable(X), _editable(select_rows(reference, picks))
    is_frame = isinstance(X, pd.DataFrame)
    if is_frame != isinstance(others, pd.DataFrame):
        raise TypeError("reference and X must both be frames, or both be arrays.")

    def log_odds(rows: Any) -> np.ndarray:
        return logit(model.predict_proba(rows)[:, positive].clip(_LEAST_RISK, 1 - _LEAST_RISK))

    credits, own = np.zeros(X.shape), log_odds(X)
    for j in range(X.shape[1]):
        swapped = X.copy() if is_frame else X.astype(np.result_type(X, others))
        for i in range(len(picks)):
            if is_frame:
                swapped.isetitem(j, others.iloc[np.full(len(X), i), j].set_axis(X.index))
            else:
                swapped[:, j] = others[i, j]
            credits[:, j] += (own - log_odds(swapped)) / len(picks)
    return credits


def _editable(table: Any) -> Any:
    if sparse.issparse(table):
        return table.toarray()
    return (
        table if isinstance(table, pd.DataFrame) or as_frame(table) is None else table.to_pandas()
    )
