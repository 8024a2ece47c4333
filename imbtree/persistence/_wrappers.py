"""The records of the tuner, of its logistic regression, and of a threshold classifier."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier

from imbtree._data import Schema
from imbtree._holdout import Scaling
from imbtree._utils.params import check_params
from imbtree.model_selection import (
    THRESHOLD_CLASSIFIERS,
    AutoImbalanceClassifier,
    LinearModel,
    Parts,
    TunedModel,
    take_apart,
)
from imbtree.persistence._file import Body, require
from imbtree.persistence._points import read_point, write_point
from imbtree.persistence._values import read_number, read_order, read_value, write_value

_MAX_SIZE = 1e100  # so that no sum or product overflows
_CANDIDATE_PARAMS = ("sampler", "minority_share", "n_columns", "weight_kind", "random_state")


def write_wrappers(model: Any) -> tuple[Any, dict[str, Any]]:
    """Return the learner in a model, and the header's entries for what is round it."""
    if type(model) not in (AutoImbalanceClassifier, *THRESHOLD_CLASSIFIERS):
        return model, {}
    parts, entries = take_apart(model), {}
    if parts.transformers:
        raise ValueError(f"the format holds no {type(parts.transformers[0]).__name__}")
    if isinstance(parts.learner, TunedModel):
        name = type(parts.learner.estimator_).__name__
        raise ValueError(f"the tuner chose a {name} that is not made of imbtree's own trees")
    if parts.tuned:
        entries["tuner"] = _write_tuner(parts)
    if parts.threshold:
        value, positive, method = parts.threshold
        entries["threshold"] = {"value": write_value(value), "positive": positive, "on": method}
    return parts.learner, entries


def read_wrappers(header: dict[str, Any], learner: Any) -> Any:
    """Return the learner within whatever the header puts round it."""
    model = _read_tuner(header["tuner"], learner) if "tuner" in header else learner
    require(not isinstance(model, LinearModel), "its logistic regression has no tuner")
    if "threshold" not in header:
        return model
    record, classes = header["threshold"], learner.classes_.tolist()
    value, method = read_value(record["value"]), record["on"]
    is_sound = type(value) is float and method in ("predict_proba", "decision_function")
    require(is_sound and len(classes) == 2, "its threshold is malformed")
    label = classes[read_number(record, "positive", int, 0, 1)]
    wrapper = FixedThresholdClassifier(
        model, threshold=value, pos_label=label, response_method=method
    )
    wrapper.estimator_, wrapper.n_features_in_ = model, model.n_features_in_
    if model.schema_.named:
        wrapper.feature_names_in_ = model.feature_names_in_
    return wrapper


def is_linear(learner: Any) -> bool:
    return isinstance(learner, LinearModel)


def write_linear(model: LinearModel, body: bytearray) -> dict[str, Any]:
    """Return the header of a logistic regression, and add its arrays to `body`."""
    for array in (model.intercepts_, model.means_, *model.terms_):
        body += array.astype("<f8").tobytes()
    schema, classes = model.schema_.to_dict(), write_value(model.classes_)
    return {"schema": schema, "classes": classes, "model": {"class": "LinearModel"}}


def read_linear(schema: Schema, classes: np.ndarray, body: Body) -> LinearModel:
    intercepts, means = body.take("<f8", len(classes)), body.take("<f8", schema.n_features)
    sizes = np.where(schema.n_levels < 0, 1, schema.n_levels + 2)
    terms = body.take("<f8", int(sizes.sum()), len(classes))
    is_sound = np.isfinite(means).all() and (abs(np.append(intercepts, terms)) < _MAX_SIZE).all()
    require(is_sound, "a term of its logistic regression is too large")
    return LinearModel.of(schema, classes, intercepts, means, np.split(terms, sizes.cumsum()[:-1]))


def _write_tuner(parts: Parts) -> dict[str, Any]:
    search: Any = parts.search
    require(type(search) is AutoImbalanceClassifier, "the format holds no TunedModel alone")
    best = search.best_estimator_
    return write_point(best) | {
        "params": _write_params(search.get_params(deep=False)),
        "candidate": _write_params({name: getattr(best, name) for name in _CANDIDATE_PARAMS}),
        "positive": search.classes_.tolist().index(search.pos_label_),
        "imbalance_ratio": float(search.imbalance_ratio_),
        "class_prior": best.class_prior_.tolist(),
        "tie_order": best.tie_order_.tolist(),
        "scaling": None if best.scaling is None else np.array(best.scaling[:2]).tolist(),
        "payoffs": None if best.payoffs is None else np.asarray(best.payoffs, float).tolist(),
        "leaderboard": {
            name: write_value([_plain(cell) for cell in column.tolist()])
            for name, column in search.leaderboard_.items()
        },
    }


def _write_params(params: dict[str, Any]) -> dict[str, Any]:
    """These tell how the search ran, and no prediction depends on them."""
    written = {}
    for name, value in params.items():
        try:
            written[name] = write_value(value.tolist() if type(value) is np.ndarray else value)
        except ValueError:
            message = (
                f"A file cannot hold this tuner's {name}, so it is left out. The loaded model "
                "predicts the same, but would search differently if it were fitted again."
            )
            warnings.warn(message, stacklevel=5)
    return written


def _plain(cell: Any) -> Any:
    """Turn a setting that is an object, such as a vote's member, into its text."""
    if isinstance(cell, dict):
        return {name: _plain(value) for name, value in cell.items()}
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if type(cell) in (type(None), bool, int, float, str) else str(cell)


def _read_tuner(record: dict[str, Any], learner: Any) -> AutoImbalanceClassifier:
    k, params = learner.n_classes_, record["params"]
    search = AutoImbalanceClassifier(**{name: read_value(x) for name, x in params.items()})
    check_params(search)
    own = {name: read_value(value) for name, value in record["candidate"].items()}
    best = TunedModel(clone(learner), **own)
    if record["scaling"] is not None:
        slopes, intercepts = _numbers(record, "scaling", 2, k)
        best.scaling = Scaling(slopes, intercepts, np.zeros(k))  # padded logarithms need no floor
    if record["payoffs"] is not None or isinstance(learner, LinearModel):
        best.payoffs = _numbers(record, "payoffs", k, k)
        require(best.payoffs.min() >= 0 < best.payoffs.max(), "its payoffs are not amounts")
    best.estimator_, best.columns_ = learner, np.arange(learner.n_features_in_)
    best.class_prior_, best.tie_order_ = _numbers(record, "class_prior", k), read_order(record, k)
    require(best.class_prior_.min() > 0, "a class has a base rate of 0")
    for model in best, search:
        model.schema_, model.n_features_in_ = learner.schema_, learner.n_features_in_
        model.classes_, model.n_classes_ = learner.classes_, k
        model.pos_label_ = learner.classes_[read_number(record, "positive", int, 0, k - 1)]
        model.imbalance_ratio_ = read_number(record, "imbalance_ratio", float, 1)
    columns = {name: read_value(cells) for name, cells in record["leaderboard"].items()}
    require(all(type(x) is list and x for x in columns.values()), "its leaderboard is no table")
    search.best_estimator_, search.leaderboard_ = best, pd.DataFrame(columns)
    search.best_score_ = float(columns["score"][0])
    read_point(best, record)
    return search


def _numbers(record: dict[str, Any], name: str, *shape: int) -> np.ndarray:
    array = np.array(record[name], float)
    is_sound = array.shape == shape and (abs(array) < _MAX_SIZE).all()
    require(is_sound, f"its {name} must be {shape} finite numbers")
    return array
