"""Save and load fitted models. Every stored field is named here and in docs/model-format.md."""

import math
import os
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from imbtree._data import Schema
from imbtree._holdout import check_costs
from imbtree._utils.atomic import write_atomically
from imbtree.ensemble import (
    MAX_LOG_ODDS,
    DistilledTreeClassifier,
    Fidelity,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    TreeSum,
)
from imbtree.persistence._file import Body, pack, require, unpack
from imbtree.persistence._guesses import Arrays
from imbtree.persistence._nodes import OF_BOOSTER, read_nodes, write_nodes
from imbtree.persistence._points import read_point, write_point
from imbtree.persistence._trees import read_members, read_tree, write_members, write_trees
from imbtree.persistence._values import (
    ESTIMATORS,
    TREES,
    read_estimator,
    read_number,
    read_order,
    read_value,
    write_estimator,
    write_value,
)
from imbtree.tree import MAX_CLASSES, Kind, SingleTree, Tree, TreeModel

MAX_FEATURES = 2**24
MAX_TREE_FEATURES = 2**30  # trees x columns, since checking a tree visits every column
MAX_VOTE_EXPONENT = 100


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that `load` opens without running any code.

    Parameters
    ----------
    model : estimator
        A tree, a `FoldVotingClassifier` of trees, a `FoldBoostingClassifier` or an
        `AutoImbalanceClassifier`, alone or in one of scikit-learn's threshold classifiers.
        A distilled tree is saved without its teacher.
    path : str or path-like
        An existing file is replaced only once the new one is complete.

    Raises
    ------
    ValueError
        If the model is not fitted, or the format cannot hold it.

    See Also
    --------
    load : Opens the file.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from imbtree import ImbTreeClassifier, load, save
    >>> X, y = load_iris(return_X_y=True)
    >>> save(ImbTreeClassifier(max_depth=3).fit(X, y), "iris.imbtree")
    >>> load("iris.imbtree")
    ImbTreeClassifier(max_depth=3)
    """
    if type(model) in ESTIMATORS.values() and not hasattr(model, "schema_"):
        raise NotFittedError(f"Fit this {type(model).__name__} before saving it.")
    try:
        body = bytearray()
        wrapping = _import_wrappers()
        learner, wrappers = wrapping.write_wrappers(model)
        write = wrapping.write_linear if wrapping.is_linear(learner) else _write_model
        header = write(learner, body) | wrappers
        _read_model(header, Body(body))  # never leave a file that would not open
        content = pack(header, body)
    except NotFittedError:
        raise
    except ValueError as error:
        raise ValueError(
            f"Cannot save this model: {str(error).rstrip('.')}. Use pickle or skops instead."
        ) from error
    with write_atomically(path) as file:
        file.write(content)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the model in a file that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path-like
        A local file. It need not be trusted.

    Returns
    -------
    estimator
        The fitted model, with the parameters and predictions that it had.

    Raises
    ------
    ValueError
        If the file is truncated, altered, malformed, past a limit or of a newer format.

    See Also
    --------
    save : Writes the file.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from imbtree import ImbTreeClassifier, load, save
    >>> X, y = load_iris(return_X_y=True)
    >>> save(ImbTreeClassifier(max_depth=3).fit(X, y), "iris.imbtree")
    >>> load("iris.imbtree").predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """
    try:
        return _read_model(*unpack(Path(path).expanduser()))
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {str(error).rstrip('.')}.") from error


def _write_model(model: TreeModel, body: bytearray) -> dict[str, Any]:
    """Return the header, and add the arrays to `body`."""
    record = _write_shared(model, ESTIMATORS) | write_point(model)
    for member in getattr(model, "estimators_", ()):
        is_alike = member.schema_ is model.schema_ or member.schema_ == model.schema_
        is_alike &= np.array_equal(member.classes_, model.classes_)
        require(is_alike, "a member's columns or classes are not the ensemble's")
    model = model.with_tested_levels()
    record |= _FIELDS[record["class"]].write(model, body)
    return {
        "schema": model.schema_.to_dict(),
        "classes": write_value(model.classes_),
        "model": record,
    }


def _write_shared(model: TreeModel, kinds: Mapping[str, type]) -> dict[str, Any]:
    return write_estimator(model, kinds) | {
        "positive": model.classes_.tolist().index(model.pos_label_),
        "imbalance_ratio": float(model.imbalance_ratio_),
        "class_costs": check_costs(model.class_costs_, model.n_classes_).tolist(),
    }


def _write_tree(model: SingleTree, body: bytearray) -> dict[str, Any]:
    write_trees(body, [model])
    return _describe_tree(model)


def _write_distilled(model: DistilledTreeClassifier, body: bytearray) -> dict[str, Any]:
    return _write_tree(model, body) | model.fidelity_._asdict()


def _describe_tree(model: SingleTree) -> dict[str, Any]:
    tree = model.tree_
    return {
        "n_nodes": tree.node_count,
        "laplace": not np.array_equal(tree.probabilities, tree.scores),
        "costs": tree.costs.tolist(),
        "tie_order": tree.tie_order.tolist(),
        "max_features": int(model.max_features_),
    }


def _write_ensemble(model: FoldVotingClassifier, body: bytearray) -> dict[str, Any]:
    members = [
        _write_shared(member, TREES) | _describe_tree(member) | {"n_samples": len(rows)}
        for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True)
    ]
    write_members(body, model.estimators_, model.estimators_samples_)
    return {
        "members": members,
        "minority_share": float(model.minority_share_),
        "search_results": {name: write_value(c) for name, c in model.search_results_.items()},
        "vote_exponent": float(model.vote_exponent_),
        "vote_factors": model.vote_factors_.tolist(),
        "tie_order": model.tie_order_.tolist(),
    }


def _write_booster(model: FoldBoostingClassifier, body: bytearray) -> dict[str, Any]:
    sums, intercepts = model.get_tree_sums()
    for label, own in sums.items():
        sizes = np.diff(own.starts)
        write_nodes(body, own.nodes, OF_BOOSTER, sizes, [0] * len(sizes))
        intercepts[label] = own.intercept
    return {
        "sums": [{"class": c, "n_nodes": len(own.nodes["kind"])} for c, own in sums.items()],
        "intercepts": intercepts.tolist(),
        "blend": write_value(model.blend_),
        "tie_order": model.tie_order_.tolist(),
    }


def _import_wrappers() -> ModuleType:
    """Import on demand, so that loading a plain model does not wait for all that the tuner uses."""
    from imbtree.persistence import _wrappers

    return _wrappers


def _read_model(header: Any, body: Body) -> Any:
    try:
        schema, record = Schema.from_dict(header["schema"]), header["model"]
        require(schema.n_features <= MAX_FEATURES, f"it has over {MAX_FEATURES:,} columns")
        classes = _read_classes(header["classes"])
        with np.errstate(over="raise"):
            if record["class"] == "LinearModel":
                learner: Any = _import_wrappers().read_linear(schema, classes, body)
            else:
                learner = _read_shared(record, ESTIMATORS, schema, classes)
                _FIELDS[record["class"]].read(learner, record, body)
                read_point(learner, record)
            is_plain = isinstance(learner, TreeModel) and not header.keys() & {"tuner", "threshold"}
            model = learner if is_plain else _import_wrappers().read_wrappers(header, learner)
    except KeyError as error:
        raise ValueError(f"it lacks the field {error}") from error
    except (TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"a field has the wrong type or size ({error})") from error
    require(not body, "it has arrays that no tree uses")
    return model


def _read_classes(data: Any) -> np.ndarray:
    classes = read_value(data)
    require(isinstance(classes, np.ndarray), "its classes are not an array")
    require(0 < len(classes) <= MAX_CLASSES, f"it does not have 1 to {MAX_CLASSES:,} classes")
    require(all(a < b for a, b in pairwise(classes)), "its classes are not distinct and sorted")
    return classes


def _read_shared(
    record: dict[str, Any], kinds: Mapping[str, type], schema: Schema, classes: np.ndarray
) -> TreeModel:
    model = read_estimator(record, kinds)
    model.schema_, model.n_features_in_ = schema, schema.n_features
    model.classes_, model.n_classes_ = classes, len(classes)
    model.pos_label_ = classes[read_number(record, "positive", int, 0, len(classes) - 1)]
    model.imbalance_ratio_ = read_number(record, "imbalance_ratio", float, 1)
    model.class_costs_ = _amounts(record, "class_costs", len(classes))
    return model


def _read_tree(model: SingleTree, record: dict[str, Any], body: Body) -> None:
    _set_tree(model, record, read_tree(body, model.n_classes_, *_tree_size(record)))


def _tree_size(record: dict[str, Any]) -> tuple[int, bool]:
    return read_number(record, "n_nodes", int, 1), read_number(record, "laplace", bool, 0)


def _set_tree(model: SingleTree, record: dict[str, Any], arrays: Arrays) -> None:
    k = model.n_classes_
    n_children = arrays["n_children"]
    first_child = np.where(n_children, 1 + n_children.cumsum() - n_children, -1)
    model.tree_ = Tree(
        **arrays,
        first_child=first_child.astype(np.int32),
        costs=_amounts(record, "costs", k),
        tie_order=read_order(record, k),
        n_levels=model.schema_.n_levels,
    )
    _check_tree(model.tree_)
    model.max_features_ = read_number(record, "max_features", int, 1, model.n_features_in_)
    model.n_outputs_ = 1


def _check_tree(tree: Tree) -> None:
    """Check the structure, and then that the numbers mean what the exports take them to mean."""
    tree.validate()
    _check_tests(tree)
    is_leaf = tree.kind == Kind.LEAF
    require(tree.counts[0].any() and tree.counts.sum() < math.inf, "a tree has no rows")
    for table in (tree.scores, tree.probabilities):
        require(
            abs(table @ np.ones(table.shape[1]) - 1).max() < 1e-3, "probabilities do not add up"
        )
    for share in (tree.share, tree.unlisted_share):
        shared = np.bincount(tree.parent[1:], share[1:], tree.node_count)[~is_leaf]
        # A near-empty branch has no share, so a little may be lost. Any excess would compound.
        is_whole = (shared > 0.999) & (shared < 1 + 1e-6)
        require(is_whole.all(), "a test's shares do not add up to 1")


def _check_tests(tree: Tree) -> None:
    require((tree.feature[tree.kind == Kind.LEAF] == -2).all(), "a leaf names a column")
    asks_missing, is_numeric = tree.kind == Kind.MISSING, tree.kind == Kind.THRESHOLD
    is_sound = np.where(asks_missing, tree.threshold == math.inf, np.isfinite(tree.threshold))
    require(is_sound.all(), "a threshold is not finite")
    is_near = np.isclose(tree.cutoff, tree.threshold, rtol=2**-22, atol=2**-148) & is_numeric
    require((is_near | (tree.cutoff == tree.threshold)).all(), "a cutoff is not its threshold")


def _read_distilled(model: DistilledTreeClassifier, record: dict[str, Any], body: Body) -> None:
    _read_tree(model, record, body)
    model.fidelity_ = Fidelity(
        *(read_number(record, name, float, 0, 1) for name in Fidelity._fields)
    )


def _read_ensemble(model: FoldVotingClassifier, record: dict[str, Any], body: Body) -> None:
    members, k = record["members"], model.n_classes_
    limit = MAX_TREE_FEATURES // model.n_features_in_
    require(0 < len(members) <= limit, f"with its columns, it must have 1 to {limit:,} members")
    model.estimators_, model.estimators_samples_ = [], []
    sizes = [(*_tree_size(entry), read_number(entry, "n_samples", int, 0)) for entry in members]
    for entry, (arrays, rows) in zip(members, read_members(body, k, sizes), strict=True):
        member = _read_shared(entry, TREES, model.schema_, model.classes_)
        _set_tree(member, entry, arrays)
        require(rows.min(initial=0) >= 0, "a member has a negative row number")
        model.estimators_.append(member)
        model.estimators_samples_.append(rows)
    model.minority_share_ = read_number(record, "minority_share", float, 0, 1)
    model.search_results_ = {name: read_value(c) for name, c in record["search_results"].items()}
    shapes = {np.shape(column) for column in model.search_results_.values()}
    require(len(shapes) == 1 and len(*shapes) == 1, "its search_results are not a table")
    model.vote_exponent_ = read_number(record, "vote_exponent", float, 0, MAX_VOTE_EXPONENT)
    model.vote_factors_ = _amounts(record, "vote_factors", k)
    require(model.vote_factors_.all(), "a vote factor is 0")
    model.tie_order_ = read_order(record, k)


def _read_booster(model: FoldBoostingClassifier, record: dict[str, Any], body: Body) -> None:
    intercepts, k = record["intercepts"], model.n_classes_
    is_sound = all(type(v) is float and abs(v) < MAX_LOG_ODDS for v in intercepts)
    require(is_sound and len(intercepts) == k, "its intercepts are not a number for each class")
    limit = min(k, MAX_TREE_FEATURES // model.n_features_in_)
    require(0 < len(record["sums"]) <= limit, f"it must have 1 to {limit:,} sums of trees")
    sums: dict[int, TreeSum] = {}
    for entry in record["sums"]:
        label, n = read_number(entry, "class", int, 0, k - 1), read_number(entry, "n_nodes", int, 1)
        require(label not in sums, "a class has two sums of trees")
        nodes, _ = read_nodes(body, n, 2, OF_BOOSTER)
        sums[label] = own = TreeSum(intercepts[label], nodes, model.schema_.n_levels)
        own.validate()
        _check_tests(own.joined())
    model.set_tree_sums(sums, np.array(intercepts))
    model.blend_ = read_value(record["blend"])
    is_list = isinstance(model.blend_, list) and all(type(x) is dict for x in model.blend_)
    require(is_list, "its blend is not a list of records")
    model.tie_order_ = read_order(record, k)


class _Fields(NamedTuple):
    """Writes and reads what a class of model has beyond the fields that all share."""

    write: Callable[[Any, bytearray], dict[str, Any]]
    read: Callable[[Any, Any, Body], None]


_FIELDS = dict.fromkeys(TREES, _Fields(_write_tree, _read_tree))
_FIELDS["DistilledTreeClassifier"] = _Fields(_write_distilled, _read_distilled)
_FIELDS["FoldVotingClassifier"] = _Fields(_write_ensemble, _read_ensemble)
_FIELDS["FoldBoostingClassifier"] = _Fields(_write_booster, _read_booster)


def _amounts(record: dict[str, Any], name: str, n_classes: int) -> np.ndarray:
    """Read a float for each class: none negative, and not all 0."""
    values = record[name]
    is_sound = len(values) == n_classes and all(type(v) is float and v >= 0 for v in values)
    require(is_sound and 0 < sum(values) < math.inf, f"its {name} are not an amount for each class")
    return np.array(values)
