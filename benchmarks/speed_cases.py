"""Kinds of input beyond the six workloads. Most are variations of 20,000 rows of `dense`."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_selection import f_classif

from tests.datasets import synthetic

ROWS = 20_000


class Case(NamedTuple):
    X: Any
    y: np.ndarray
    sample_weight: np.ndarray | None = None
    coded: Sequence[int] = ()  # nominal columns that hold numbers
    text: Sequence[str] = ()  # columns that scikit-learn has to encode first


def _varied(change: Callable[[np.ndarray], Any]) -> Callable[[], Case]:
    def make() -> Case:
        X, y = synthetic(ROWS)
        return Case(change(X), y)

    return make


def _uniform(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape)


def _five_million_rows() -> Case:
    """Four columns and no flipped labels keep scikit-learn's fit to about a minute."""
    return Case(*synthetic(5_000_000, 4, n_informative=4, n_redundant=0, flip_y=0))


def _twenty_classes() -> Case:
    shares = 1 / np.arange(1, 21)
    weights = list(shares / shares.sum())
    return Case(*synthetic(ROWS, n_classes=20, n_clusters_per_class=1, weights=weights))


def _many_levels() -> Case:
    """Each level is a narrow range of the column that says most about the class."""
    X, y = synthetic(50_000, 16)
    column = int(f_classif(X, y)[0].argmax())
    ranges = pd.qcut(X[:, column], 10_000, labels=False)
    X[:, column] = np.random.default_rng(0).permutation(10_000)[ranges]
    return Case(X, y, coded=[column])


def _sparse() -> Case:
    rng = np.random.default_rng(0)
    X = sparse.random(ROWS, 2_000, density=0.01, format="csr", dtype=np.float32, random_state=rng)
    signal = X[:, :100] @ rng.normal(size=100) + rng.normal(scale=0.1, size=ROWS)
    return Case(X, (signal > np.quantile(signal, 0.95)).astype(int))


def _sorted() -> Case:
    """Every column rises or falls with the row number."""
    X, y = synthetic(ROWS)
    signs = np.resize([1, -1], X.shape[1]).astype(X.dtype)
    return Case(np.sort(X, axis=0) * signs, y[np.argsort(X[:, 0])])


def _with_strings(frame: Callable[[dict[str, Any]], Any]) -> Callable[[], Case]:
    def make() -> Case:
        X, y = synthetic(ROWS)
        columns = {f"x{i}": column for i, column in enumerate(X.T)}
        text = list(columns)[:10]
        columns |= {name: [f"level {value:.0f}" for value in columns[name]] for name in text}
        return Case(frame(columns), y, text=text)

    return make


def polars_frame(columns: Any) -> Any:
    os.environ["POLARS_MAX_THREADS"] = "1"  # read on import; threadpoolctl does not reach polars
    import polars

    return polars.DataFrame(columns)


CASES: dict[str, Callable[[], Case]] = {
    "200-rows": lambda: Case(*synthetic(200)),
    "5-million-rows": _five_million_rows,
    "5000-columns": lambda: Case(*synthetic(1_000, 5_000)),
    "20-classes": _twenty_classes,
    "weighted-rows": lambda: Case(*synthetic(ROWS), sample_weight=0.5 + 2 * _uniform(ROWS)),
    "half-missing": _varied(lambda X: np.where(_uniform(*X.shape) < 0.5, np.nan, X)),
    "10000-levels": _many_levels,
    "sparse": _sparse,
    "sorted": _sorted,
    "tied": _varied(np.round),
    "float32-C": _varied(np.ascontiguousarray),
    "float32-Fortran": _varied(np.asfortranarray),
    # The added noise needs all 64 bits.
    "float64-C": _varied(lambda X: X + 1e-9 * _uniform(*X.shape)),
    "float64-Fortran": _varied(lambda X: np.asfortranarray(X + 1e-9 * _uniform(*X.shape))),
    "pandas-strings": _with_strings(pd.DataFrame),
    "polars-strings": _with_strings(polars_frame),
}
