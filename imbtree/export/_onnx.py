"""A fitted model as an ONNX graph."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator

import imbtree
from imbtree._data import Column, Level, TableLike, repeated
from imbtree.export._graph import OPSETS, Graph, declare, onnx
from imbtree.export._levels import Lookup
from imbtree.export._onnx_comparisons import OTHER_LEVEL, Matrix
from imbtree.export._onnx_wrappers import add_whole_answers
from imbtree.export._view import FeatureNames, ModelView

_OUTPUTS = ["label", "probabilities"]
# onnxruntime reads pandas' NA, NaN and None in an array of objects as the first three.
GAP_TEXTS = ["<NA>", "nan", "None", ""]


class Input(NamedTuple):
    """A tensor of shape (n_samples, width) that holds some of the model's columns."""

    name: str
    type: Any
    width: int


def to_onnx(
    model: BaseEstimator, *, dtype: DTypeLike = np.float64, feature_names: FeatureNames = None
) -> Any:
    """Return an ONNX model whose outputs `label` and `probabilities` equal the model's own.

    A model fitted on an array has the one input `X`. One fitted on a frame has an input of shape
    (n_samples, 1) for each column. Text is a string, with "" or "nan" for missing. The rest are
    numbers, with NaN for missing and dates in seconds since 1970. `onnx_inputs` makes them.

    Parameters
    ----------
    model : estimator
        A fitted tree, `FoldVotingClassifier`, `FoldBoostingClassifier` or
        `AutoImbalanceClassifier`, alone or in a threshold classifier. For a pipeline see
        `register_skl2onnx`.
    dtype : {float64, float32}, default=float64
        Of the numeric inputs. The graph itself always computes in float64.
    feature_names : sequence of str, optional
        Names for the inputs of a model fitted on a frame.

    Returns
    -------
    onnx.ModelProto
        Save it with `onnx.save`.

    See Also
    --------
    onnx_inputs : Prepares a table for the model.

    Examples
    --------
    >>> from onnxruntime import InferenceSession
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> session = InferenceSession(export.to_onnx(model).SerializeToString())
    >>> label, probabilities = session.run(None, export.onnx_inputs(model, X[9:11]))
    >>> label.tolist()
    ['bad', 'good']
    """
    view = _open(model, feature_names)
    types = _input_types(view, dtype)
    prefix = "imbtree_"
    while any(name.startswith(prefix) for name in types):
        prefix += "_"
    g, width = Graph(prefix), view.schema.n_features // len(types)
    labels = class_labels(view)
    add_model(g, view, [Input(name, type_, width) for name, type_ in types.items()], _OUTPUTS)
    graph = onnx().helper.make_graph(
        g.nodes,
        type(view.model).__name__,
        [declare(name, type_, ["N", width]) for name, type_ in types.items()],
        [
            declare("label", labels.dtype, ["N"]),
            declare("probabilities", float, ["N", len(labels)]),
        ],
        g.constants,
    )
    return onnx().helper.make_model_gen_version(
        graph,
        opset_imports=[onnx().helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="imbtree",
        producer_version=imbtree.__version__,
    )


def onnx_inputs(
    model: BaseEstimator,
    X: TableLike,
    *,
    dtype: DTypeLike = np.float64,
    feature_names: FeatureNames = None,
) -> dict[str, np.ndarray]:
    """Return a table as the inputs of `to_onnx(model)`, given the same options.

    Parameters
    ----------
    model : estimator
        The fitted model that was given to `to_onnx`.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows, as `predict` takes them.
    dtype : {float64, float32}, default=float64
        The type of the numeric inputs.
    feature_names : sequence of str, optional
        Names for the inputs of a model fitted on a frame.

    Returns
    -------
    dict of ndarray
        The inputs by name, for `InferenceSession.run`.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> export.onnx_inputs(model, X[:1])
    {'income': array([[20.]])}
    """
    view = _open(model, feature_names)
    types, features = _input_types(view, dtype), np.arange(view.schema.n_features)
    columns = []
    for j, (column, values) in enumerate(zip(view.schema, view.encode(X, features), strict=True)):
        type_ = types["X"] if view.schema.frame_names is None else _input_type(view, j, dtype)
        if column.kind == "nominal":
            others: list[Any] = [np.inf, np.nan]  # for an unseen level, and for a gap
            if type_ is object:
                others = [_not_a_level("<other>", column), _gap_texts(column)[0]]
            table = np.array([*_keys(column.levels, type_, column), *others], type_)
            values = table[np.nan_to_num(values, nan=-1).astype(int)]
        elif type_ is object:
            values = np.array(list(map(repr, values.tolist())), object)
        columns.append(values.astype(type_)[:, None])
    return dict(zip(types, columns if len(types) > 1 else [np.hstack(columns)], strict=True))


def add_model(g: Graph, view: ModelView, inputs: Sequence[Input], outputs: Sequence[str]) -> None:
    """Add the nodes that lead from the inputs to the label and the probabilities."""
    features, needed = view.features, view.needed_codes
    codes = {j: np.array([OTHER_LEVEL, *sorted(needed[j])]) for j in features.tolist()}
    X = Matrix(_read(g, view, inputs, features, needed), features, codes)
    best, probabilities = add_whole_answers(g, view, X)
    results = g.Gather(class_labels(view), best), probabilities
    for result, name in zip(results, outputs, strict=True):
        g.nodes.append(onnx().helper.make_node("Identity", [result], [name]))


def class_labels(view: ModelView) -> np.ndarray:
    """Return the classes as booleans, int64, float64 or strings."""
    labels = np.array(view.classes)
    return labels if labels.dtype.kind in "bif" else np.array(view.class_names, object)


def _open(model: BaseEstimator, feature_names: FeatureNames) -> ModelView:
    view = ModelView(model, feature_names)
    view.refuse_transformers("imbtree", "Call register_skl2onnx(), then skl2onnx.to_onnx.")
    return view


def _input_types(view: ModelView, dtype: DTypeLike) -> dict[str, Any]:
    """Return the type of each input, by its name."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, got {dtype!r}.")
    types = [_input_type(view, j, dtype) for j in range(view.schema.n_features)]
    if view.schema.frame_names is None:
        return {"X": object if object in types else np.result_type(*set(types))}
    names = [view.column(j).name for j in range(len(types))]
    if duplicates := repeated(names):
        raise ValueError(f"feature_names has duplicates: {duplicates}.")
    taken = {"", *_OUTPUTS, *names}
    for j, name in enumerate(names):
        while name in ("", *_OUTPUTS) and names[j] in taken:
            names[j] += "_"
    return dict(zip(names, types, strict=True))


def _input_type(view: ModelView, feature: int, dtype: DTypeLike) -> Any:
    """Return the first of `dtype`, float64 and string that keeps a column's levels apart."""
    column = view.column(feature)
    if column.kind != "nominal":
        return dtype if column.kind == "numeric" else np.float64
    codes = range(len(column.levels))
    if Lookup(view.schema, feature, []).is_numeric:
        code_of = Lookup(view.schema, feature, codes).numbers
        for type_ in dtype, np.float64:
            with np.errstate(over="ignore"):
                copies = np.array(column.levels, type_).tolist()
            if [code_of.get(copy) for copy in copies] == list(codes):
                return type_
    return object


def _not_a_level(text: str, column: Column) -> str:
    while text in column.levels:
        text += "?"
    return text


def _gap_texts(column: Column) -> list[str]:
    """Return the strings that mean a missing value in a column."""
    first, *others = GAP_TEXTS
    return [_not_a_level(first, column), *(text for text in others if text not in column.levels)]


def _keys(levels: Iterable[Level], type_: DTypeLike, column: Column) -> np.ndarray:
    """Return levels as they are looked up in an input of some type."""
    if type_ is object:
        keys = [str(level) for level in levels]
        if duplicates := repeated(keys):
            raise ValueError(
                f"Column {column.name!r} has {duplicates} both as text and as a number, which one "
                "ONNX tensor cannot tell apart."
            )
        return np.array(keys, object)
    return np.array(list(levels), np.int64 if type_ == np.int64 else np.float64)


def _codes(g: Graph, values: str, type_: DTypeLike, column: Column, lookup: Lookup) -> str:
    """Return the codes of the needed levels, `OTHER_LEVEL` for the rest, and NaN for a gap."""

    def find(code_of: dict[Any, Any], queries: str, key_type: DTypeLike) -> str:
        places = g.find(_keys(code_of, key_type, column), queries)
        return g.Gather(np.array([*code_of.values(), OTHER_LEVEL], float), places)

    if type_ is object:
        return find(lookup.levels | dict.fromkeys(_gap_texts(column), np.nan), values, object)
    if not lookup.is_numeric and set(lookup.levels.values()) - set(lookup.numbers.values()):
        raise ValueError(f"Column {column.name!r} has text levels, so its input must be a string.")
    if type_ == np.int64:
        return find({n: code for n, code in lookup.numbers.items() if not n % 1}, values, type_)
    values = g.cast(values, np.float64)
    codes = find(lookup.numbers, values, np.float64)
    if lookup.singles:
        narrowed = g.cast(g.cast(values, np.float32), np.float64)
        codes = g.Where(g.Less(codes, 0.0), find(lookup.singles, narrowed, np.float64), codes)
    return g.Where(g.IsNaN(values), np.nan, codes)


def _read(
    g: Graph,
    view: ModelView,
    inputs: Sequence[Input],
    features: np.ndarray,
    needed: Mapping[int, set[int]],
) -> str:
    """Return the tested columns as one float64 matrix of numbers, level codes and NaN."""
    if not len(features):
        return g.zeros(g.Concat(g.Shape(inputs[0].name, end=1), [1], axis=0), np.float64)
    if len(inputs) == 1 and (view.schema.n_levels[features] < 0).all():
        return g.cast(g.Gather(inputs[0].name, features, axis=1), np.float64)
    ends, columns = np.cumsum([x.width for x in inputs]), []
    for feature in features:
        i, column = bisect_right(ends, feature), view.column(feature)
        values = inputs[i].name
        if inputs[i].width > 1:
            values = g.Gather(values, [feature - ends[i]], axis=1)
        if column.kind == "nominal":
            lookup = Lookup(view.schema, feature, needed[feature])
            columns.append(_codes(g, values, inputs[i].type, column, lookup))
        else:
            columns.append(g.cast(values, np.float64))
    return g.Concat(*columns, axis=1)
