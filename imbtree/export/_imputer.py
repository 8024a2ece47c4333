"""scikit-learn's SimpleImputer for skl2onnx.

skl2onnx's own converter uses the Imputer operator, which onnxruntime has only for float32.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from imbtree.export._graph import Graph
from imbtree.export._onnx import GAP_TEXTS, Input


def imputed_type(imputer: Any, inputs: Sequence[Input]) -> Any:
    """Return the type of the imputer's output."""
    types = {np.dtype(x.type) for x in inputs}
    if np.dtype(object) in types:
        if len(types) > 1 or imputer.add_indicator:
            raise ValueError(
                "One ONNX tensor cannot hold both text and numbers. Give text columns a "
                "SimpleImputer of their own, without add_indicator."
            )
        return object
    type_ = np.result_type(*types)
    return type_ if type_.kind == "f" or imputer.strategy not in ("mean", "median") else np.float64


def add_imputer(g: Graph, imputer: Any, inputs: Sequence[Input]) -> str:
    """Add the nodes that compute `imputer.transform`, and return the name of the result."""
    type_ = imputed_type(imputer, inputs)
    X = g.Concat(*(x.name if x.type == type_ else g.cast(x.name, type_) for x in inputs), axis=1)
    marker, is_empty = imputer.missing_values, pd.isna(imputer.statistics_)
    if type_ is object:
        # The empty string is a value to scikit-learn.
        markers = [text for text in GAP_TEXTS if text] if pd.isna(marker) else [str(marker)]
        is_gap = g.Greater(g.find(np.array(markers, object), X), -1)
    elif pd.isna(marker):
        is_gap = g.IsNaN(g.cast(X, np.float64))
    else:
        is_gap = g.Equal(X, np.array(marker, type_))
    fills = np.where(is_empty, "" if type_ is object else 0, imputer.statistics_).astype(type_)
    # A column that was empty in training has no statistic, and is dropped.
    kept = np.flatnonzero(~is_empty | imputer.keep_empty_features)
    filled = g.Gather(g.Where(is_gap, fills, X), kept, axis=1)
    if not imputer.add_indicator:
        return filled
    indicators = g.Gather(g.cast(is_gap, type_), imputer.indicator_.features_, axis=1)
    return g.Concat(filled, indicators, axis=1)
