"""Weka's classifiers and its ARFF reader, on pandas frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tests.weka_driver._jvm import Field, Jvm

_PACKAGE_OF = {
    "AdaBoostM1": "meta",
    "IBk": "lazy",
    "J48": "trees",
    "MultilayerPerceptron": "functions",
    "NaiveBayes": "bayes",
    "SMO": "functions",
}
_jvm = Jvm()


@dataclass(frozen=True)
class Result:
    """A fitted model's printed form, its predictions for the test rows, and its best times."""

    text: str
    classes: np.ndarray  # every declared class, used or not, sorted
    probabilities: np.ndarray  # test rows x classes
    labels: np.ndarray
    fit_seconds: float
    predict_seconds: float


@dataclass(frozen=True)
class Arff:
    """An ARFF file as Weka reads it."""

    relation: str
    types: dict[str, str]  # by attribute: "numeric", "nominal", "string" or "date"
    frame: pd.DataFrame  # nominal and string columns are categorical; dates are epoch milliseconds
    weights: np.ndarray


def run(
    classifier: str,
    options: str,
    X_train: pd.DataFrame | np.ndarray,
    y_train: ArrayLike,
    X_test: pd.DataFrame | np.ndarray | None = None,
    repeats: int = 1,
    *,
    sample_weight: ArrayLike | None = None,
) -> Result:
    """Fit a Weka classifier and predict with it, `repeats` times, timing both inside the JVM.

    `classifier` is a Java class name; those in `_PACKAGE_OF` need no package. A categorical column
    or class keeps its declared levels and their order. Text and booleans are nominal in sorted
    order. A test level that training did not declare is missing. Weights reach Weka unchanged.
    """
    if classifier in _PACKAGE_OF:
        classifier = f"weka.classifiers.{_PACKAGE_OF[classifier]}.{classifier}"
    train = pd.DataFrame(X_train)
    test = train[:0] if X_test is None else pd.DataFrame(X_test)[train.columns]
    target = pd.Categorical(y_train)
    levels = {name: _levels(column) for name, column in train.items()}
    weights = np.ones(len(train)) if sample_weight is None else np.asarray(sample_weight)
    if len(weights) != len(train):
        raise ValueError(f"{len(weights)} weights for {len(train)} rows")

    reply = _jvm.request(
        [
            *("run", classifier, options, repeats),
            *_header(levels, target.categories),
            *(weights, _cells(train, levels, target.codes)),
            *(np.ones(len(test)), _cells(test, levels, np.full(len(test), -1))),
        ]
    )
    declared = target.categories.to_numpy()
    order = np.argsort(declared)
    text = reply.text()
    probabilities = reply.numbers().reshape(len(test), len(declared))
    labels = np.asarray(_decode(reply.numbers(), target.categories))
    return Result(text, declared[order], probabilities[:, order], labels, *reply.numbers().tolist())


def read_arff(path: str | PathLike[str]) -> Arff:
    """Read a UTF-8 ARFF file with Weka's own reader."""
    reply = _jvm.request(["read_arff", str(Path(path).resolve())])
    relation, weights = reply.text(), reply.numbers()
    types, columns = {}, {}
    for _ in range(reply.integer()):
        name, kind = reply.text(), reply.text()
        levels = pd.Index([reply.text() for _ in range(reply.integer())])
        values = reply.numbers()
        types[name] = kind
        columns[name] = _decode(values, levels) if kind in ("nominal", "string") else values
    return Arff(relation, types, pd.DataFrame(columns), weights)


def _levels(column: pd.Series) -> pd.Index | None:
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return None
    return pd.Categorical(column).categories


def _header(levels: dict[str, pd.Index | None], classes: pd.Index) -> Iterator[Field]:
    yield len(levels) + 1
    # Weka wants a name for the class that no attribute has.
    for name, values in [*levels.items(), ("(class)", classes)]:
        yield str(name)
        if values is None:
            yield -1
        else:
            yield len(values)
            yield from map(str, values)


def _cells(X: pd.DataFrame, levels: dict[str, pd.Index | None], y: np.ndarray) -> np.ndarray:
    columns = [
        X[name].to_numpy(float, na_value=np.nan)
        if values is None
        else _missing_as_nan(values.get_indexer(X[name]))
        for name, values in levels.items()
    ]
    return np.column_stack([*columns, _missing_as_nan(y)])


def _missing_as_nan(codes: np.ndarray) -> np.ndarray:
    return np.where(codes < 0, np.nan, codes)


def _decode(codes: np.ndarray, levels: pd.Index) -> pd.Categorical:
    return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), levels)
