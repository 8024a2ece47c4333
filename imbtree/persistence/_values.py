"""Parameters and labels as JSON. An object with one key tags each type that JSON lacks."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from imbtree._utils.params import check_params
from imbtree.ensemble import DistilledTreeClassifier, FoldBoostingClassifier, FoldVotingClassifier
from imbtree.persistence._file import require
from imbtree.tree import FORMER_PARAMS, C45Classifier, ImbTreeClassifier

TREES = {"C45Classifier": C45Classifier, "ImbTreeClassifier": ImbTreeClassifier}
ESTIMATORS = TREES | {"FoldVotingClassifier": FoldVotingClassifier}
ESTIMATORS |= {"FoldBoostingClassifier": FoldBoostingClassifier}
ESTIMATORS |= {"DistilledTreeClassifier": DistilledTreeClassifier}
MAX_JOBS = 4096
MAX_TEXT_CELLS = 2**26  # NumPy pads every string of an array to the longest

_SCALARS = (bool, int, float, str)
_DTYPES = {"bool", "str", "object", "float16", "float32", "float64"}
_DTYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_TWISTER_WORDS = 624


def write_estimator(estimator: Any, kinds: Mapping[str, type]) -> dict[str, Any]:
    """Return the name and parameters of an estimator, whose class must be one of `kinds`."""
    names = {kind: name for name, kind in kinds.items()}
    require(type(estimator) in names, f"the format holds no {type(estimator).__name__}")
    given = estimator.get_params(deep=False)
    given.pop("teacher", None)  # it may be any classifier, and no prediction needs it
    params = {name: write_value(value) for name, value in given.items()}
    return {"class": names[type(estimator)], "params": params}


def read_estimator(record: Any, kinds: Mapping[str, type]) -> Any:
    """Return an unfitted estimator. A parameter that the record lacks gets its former value."""
    require(record["class"] in kinds, f"the format holds no {record['class']!r:.60} there")
    estimator = kinds[record["class"]]()
    known = vars(estimator).keys()
    vars(estimator).update({name: FORMER_PARAMS[name] for name in known & FORMER_PARAMS.keys()})
    for name, value in record["params"].items():
        if name in known:
            setattr(estimator, name, read_value(value))
        else:
            message = (
                f"{record['class']} has no parameter {name!r:.60}, so the saved one is ignored."
            )
            warnings.warn(message, stacklevel=2)
    check_params(estimator)
    require(abs(estimator.n_jobs or 1) <= MAX_JOBS, f"n_jobs is over the limit of {MAX_JOBS}")
    return estimator


def write_value(value: Any) -> Any:
    """Return a value as data that JSON can hold, or raise ValueError."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if type(value) is float and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in _SCALARS:
        return value
    if isinstance(value, list | range):
        return [write_value(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": write_value(list(value))}
    if isinstance(value, dict):
        return {"dict": [write_value(list(pair)) for pair in value.items()]}
    if isinstance(value, np.random.RandomState):
        state: Any = value.get_state(legacy=False)
        require(state["bit_generator"] == "MT19937", "its RandomState is not a Mersenne Twister")
        key, position = state["state"]["key"].tolist(), state["state"]["pos"]
        return {"random_state": [key, position, state["has_gauss"], state["gauss"]]}
    if hasattr(value, "get_params"):
        return {"estimator": write_estimator(value, ESTIMATORS)}
    require(np.ndim(value) == 1, f"the format holds no {type(value).__name__}")
    array = np.asarray(value)
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    require(dtype in _DTYPES, f"the format holds no array of {dtype}")
    return {"array": [dtype, write_value(array.tolist())]}


def read_value(data: Any) -> Any:
    """Undo `write_value`."""
    match data:
        case list():
            return [read_value(item) for item in data]
        case {"float": "nan" | "inf" | "-inf" as word}:
            return float(word)
        case {"tuple": list(items)}:
            return tuple(read_value(items))
        case {"dict": list(pairs)}:
            return dict(read_value(pairs))
        case {"random_state": [list(key), int(position), int(has_gauss), float(gauss)]}:
            return _read_random_state(key, position, has_gauss, gauss)
        case {"estimator": record}:
            return read_estimator(record, ESTIMATORS)
        case {"array": [str(dtype), list(items)]} if dtype in _DTYPES:
            return _read_array(dtype, read_value(items))
    require(not isinstance(data, dict), f"the value {data!r:.60} is of no known type")
    return data


def _read_array(dtype: str, items: list[Any]) -> np.ndarray:
    require(all(type(item) in _SCALARS for item in items), "an array holds more than plain values")
    if dtype == "str":
        width = max(map(len, items), default=0)
        require(width * len(items) <= MAX_TEXT_CELLS, "an array holds too much text")
    with np.errstate(over="raise"):
        return np.array(items, dtype)


def _read_random_state(
    key: list[int], position: int, has_gauss: int, gauss: float
) -> np.random.RandomState:
    words = _read_array("uint32", key)
    # NumPy trusts the position, and a key of zeros gives zeros for ever.
    is_sound = len(words) == _TWISTER_WORDS and words[1:].any() and 0 <= position <= len(words)
    require(is_sound, "a RandomState is malformed")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", words, position, has_gauss, gauss))
    return generator


def read_number(
    record: dict[str, Any], name: str, kind: Any, low: float, high: float = math.inf
) -> Any:
    value = record[name]
    is_kind = type(value) is kind
    require(is_kind and low <= value <= high, f"its {name} cannot be {value!r:.60}")
    return value


def read_order(record: dict[str, Any], n_classes: int) -> np.ndarray:
    order = record["tie_order"]
    require(sorted(order) == list(range(n_classes)), "its tie_order is not an order of the classes")
    return np.array(order, np.int32)
