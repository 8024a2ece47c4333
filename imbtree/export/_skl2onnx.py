"""Lets skl2onnx convert a pipeline that ends in one of our models."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer

from imbtree._utils.extras import import_extra
from imbtree.ensemble import DistilledTreeClassifier, FoldBoostingClassifier, FoldVotingClassifier
from imbtree.export._graph import OPSETS, Graph, onnx
from imbtree.export._imputer import add_imputer, imputed_type
from imbtree.export._onnx import Input, add_model, class_labels
from imbtree.export._view import ModelView, is_exportable
from imbtree.model_selection import THRESHOLD_CLASSIFIERS, AutoImbalanceClassifier, take_apart
from imbtree.tree import C45Classifier, ImbTreeClassifier

_WRAPPED = "ImbtreeWrapped"


def register_skl2onnx() -> None:
    """Teach skl2onnx the trees, the vote and the booster, with the outputs of `to_onnx`.

    It also replaces skl2onnx's converter of `SimpleImputer` by one that works in float64, and
    has a threshold classifier round those models apply its threshold.

    See Also
    --------
    to_onnx : Converts a model that is not in a pipeline.

    Examples
    --------
    >>> import skl2onnx
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from imbtree import ImbTreeClassifier, export
    >>> X, y = load_iris(return_X_y=True)
    >>> pipeline = make_pipeline(StandardScaler(), ImbTreeClassifier()).fit(X, y)
    >>> export.register_skl2onnx()
    >>> [output.name for output in skl2onnx.to_onnx(pipeline, X[:1]).graph.output]
    ['label', 'probabilities']
    """
    register = import_extra("skl2onnx", "onnx").update_registered_converter
    register(SimpleImputer, "SklearnSimpleImputer", _set_imputed_shape, _convert_imputer)
    trees = C45Classifier, DistilledTreeClassifier, ImbTreeClassifier
    for kind in *trees, FoldVotingClassifier, FoldBoostingClassifier:
        register(
            kind,
            f"Imbtree{kind.__name__}",
            _set_shapes,
            _convert,
            parser=_parse,
            options={"zipmap": [False]},
        )
    options = {"zipmap": [False]}
    register(AutoImbalanceClassifier, _WRAPPED, _set_shapes, _convert, options=options)
    for wrapper in AutoImbalanceClassifier, *THRESHOLD_CLASSIFIERS:
        import_extra("skl2onnx", "onnx").update_registered_parser(wrapper, _parse_wrapper)


# skl2onnx checks the names of these functions' parameters.


def _parse(
    scope: Any, model: BaseEstimator, inputs: list[Any], custom_parsers: Any = None
) -> list[Any]:
    return _declare(scope, f"Imbtree{type(model).__name__}", model, inputs)


def _parse_wrapper(
    scope: Any, model: BaseEstimator, inputs: list[Any], custom_parsers: Any = None
) -> list[Any]:
    """Put any transformers that are inside the wrapper before it."""
    parsers, parts = vars(import_extra("skl2onnx._parse", "onnx")), take_apart(model)
    if not (parts.search or is_exportable(parts.learner)):
        return parsers["_parse_sklearn_classifier"](scope, model, inputs, custom_parsers)
    for transformer in parts.transformers:
        inputs = parsers["_parse_sklearn"](scope, transformer, inputs, custom_parsers)
    return _declare(scope, _WRAPPED, model, inputs)


def _declare(scope: Any, alias: str, model: BaseEstimator, inputs: list[Any]) -> list[Any]:
    types = import_extra("skl2onnx.common.data_types", "onnx")
    label_type = {
        "b": types.BooleanTensorType,
        "i": types.Int64TensorType,
        "f": types.DoubleTensorType,
        "O": types.StringTensorType,
    }[class_labels(ModelView(model)).dtype.kind]
    operator = scope.declare_local_operator(alias, model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", label_type()))
    operator.outputs.append(scope.declare_local_variable("probabilities", types.DoubleTensorType()))
    return operator.outputs


def _set_shapes(operator: Any) -> None:
    n_rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].type.shape = [n_rows]
    operator.outputs[1].type.shape = [n_rows, len(operator.raw_operator.classes_)]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    view = ModelView(operator.raw_operator)
    g = Graph(scope.get_unique_variable_name("imbtree") + "_")
    add_model(g, view, _inputs(operator), [variable.full_name for variable in operator.outputs])
    _copy_nodes(g, container)


def _set_imputed_shape(operator: Any) -> None:
    types, imputer = import_extra("skl2onnx.common.data_types", "onnx"), operator.raw_operator
    tensor_type = {
        "float32": types.FloatTensorType,
        "float64": types.DoubleTensorType,
        "object": types.StringTensorType,
    }.get(np.dtype(imputed_type(imputer, _inputs(operator))).name, type(operator.inputs[0].type))
    shape = [operator.inputs[0].get_first_dimension(), len(imputer.get_feature_names_out())]
    operator.outputs[0].type = tensor_type(shape)


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    g = Graph(scope.get_unique_variable_name("imputer") + "_")
    filled = add_imputer(g, operator.raw_operator, _inputs(operator))
    g.nodes.append(onnx().helper.make_node("Identity", [filled], [operator.outputs[0].full_name]))
    _copy_nodes(g, container)


def _copy_nodes(g: Graph, container: Any) -> None:
    for constant in g.constants:
        container.add_node("Constant", [], constant.name, op_version=OPSETS[""], value=constant)
    for node in g.nodes:
        options = {a.name: onnx().helper.get_attribute_value(a) for a in node.attribute}
        names = list(node.input), list(node.output)
        container.add_node(node.op_type, *names, node.domain, OPSETS[node.domain], **options)
    container.node_domain_version_pair_sets.update(OPSETS.items())  # it does not look inside loops


def _inputs(operator: Any) -> list[Input]:
    n_features = take_apart(operator.raw_operator).learner.n_features_in_
    inputs = [_input(variable, n_features) for variable in operator.inputs]
    if (width := sum(x.width for x in inputs)) != n_features:
        name = type(operator.raw_operator).__name__
        raise ValueError(f"{name} takes {n_features} columns, but gets {width}.")
    return inputs


def _input(variable: Any, n_features: int) -> Input:
    """Describe a variable. One of unknown width is taken to be the whole table."""
    element = variable.type.to_onnx_type().tensor_type.elem_type
    dtype = onnx().helper.tensor_dtype_to_np_dtype(element)
    width = variable.type.shape[-1] or n_features
    return Input(variable.full_name, object if dtype.kind == "O" else dtype, width)
