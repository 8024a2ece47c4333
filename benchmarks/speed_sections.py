"""What the speed benchmark measures. Times are in seconds and sizes in bytes."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from imblearn.ensemble import BalancedRandomForestClassifier

import imbtree
from benchmarks.data import WORKLOADS
from benchmarks.speed_cases import CASES, Case
from benchmarks.speed_peers import PEERS, SCIKIT_LEARN, behind_encoder, scikit_learn_tree, workload
from benchmarks.timing import best_time, peak_extra_bytes
from tests.datasets import synthetic

TREES = ["ImbTreeClassifier", "C45Classifier"]
ENSEMBLE = "FoldVotingClassifier"
FOREST = "BalancedRandomForest"

_LARGE = ["fars", "flights", "dense"]
_LONGER_DENSE = {"dense-2-million": 2_000_000, "dense-5-million": 5_000_000}


class Section(NamedTuple):
    measure: Callable[[str, str], dict[str, Any]]  # of a table and a model
    tables: Sequence[str]
    models: Sequence[str]


def _ours(model: str, **parameters: Any) -> Any:
    return getattr(imbtree, model)(random_state=0, **parameters)


def _arrays(table: str) -> tuple[Any, np.ndarray]:
    if table in _LONGER_DENSE:
        return _longer_dense(table)
    data = _case(table) if table in CASES else workload(table)
    return data.X, data.y


@lru_cache(maxsize=1)
def _longer_dense(table: str) -> tuple[np.ndarray, np.ndarray]:
    return synthetic(_LONGER_DENSE[table])


@lru_cache(maxsize=1)
def _case(table: str) -> Case:
    return CASES[table]()


def _fit_and_predict(estimator: Any, X: Any, y: np.ndarray, **weights: Any) -> dict[str, float]:
    return {
        "fit": best_time(partial(estimator.fit, X, y, **weights))[0],
        "predict": best_time(partial(estimator.predict_proba, X))[0],
    }


def _fit(table: str, model: str) -> dict[str, Any]:
    data = workload(table)
    if model in PEERS:
        seconds, leaves = PEERS[model](data)
    else:
        seconds, tree = best_time(lambda: _ours(model).fit(data.X, data.y))
        leaves = int(tree.get_n_leaves())
    return {"fit": seconds, "leaves": leaves}


def _predict(table: str, model: str) -> dict[str, Any]:
    data = workload(table)
    if model == SCIKIT_LEARN:
        tree = data.scikit_learn[1]
    else:
        tree = _ours(model, categorical_features=data.nominal or "auto").fit(data.array, data.y)
    # Rows differ in how deep they go, so take the mean over a spread of them.
    rows = data.array[:: len(data.array) // 100, np.newaxis]
    return {
        "batch": best_time(partial(tree.predict_proba, data.array))[0],
        "row": best_time(lambda: [tree.predict(row) for row in rows])[0] / len(rows),
    }


def _ensemble(table: str, model: str) -> dict[str, Any]:
    data = workload(table)
    if model == FOREST:
        return _fit_and_predict(BalancedRandomForestClassifier(random_state=0), data.array, data.y)
    return _fit_and_predict(_ours(model), data.X, data.y)


def _threads(table: str, model: str) -> dict[str, Any]:
    X, y = _arrays(table)
    one, serial = best_time(partial(_ours(model, n_jobs=1).fit, X, y))
    two, parallel = best_time(partial(_ours(model, n_jobs=2).fit, X, y))
    identical = np.array_equal(serial.predict_proba(X), parallel.predict_proba(X))
    return {"one": one, "two": two, "identical": identical}


def _memory(table: str, model: str) -> dict[str, Any]:
    X, y = _arrays(table)
    return {"input": X.nbytes, "extra": peak_extra_bytes(_ours(model), X, y)}


def _scaling(table: str, model: str) -> dict[str, Any]:
    X, y = _arrays(table)
    tenth = X[::10].copy(), y[::10].copy()
    fit = _ours(model).fit
    return {"tenth": best_time(partial(fit, *tenth))[0], "all": best_time(partial(fit, X, y))[0]}


def _other_input(table: str, model: str) -> dict[str, Any]:
    case = _case(table)
    if model == SCIKIT_LEARN:
        estimator = tree = scikit_learn_tree()
        if case.text:
            estimator = behind_encoder(tree, case.text)
    else:
        estimator = tree = _ours(model, categorical_features=case.coded or "auto")
    weights = {} if case.sample_weight is None else {"sample_weight": case.sample_weight}
    times = _fit_and_predict(estimator, case.X, case.y, **weights)
    return times | {"leaves": int(tree.get_n_leaves())}


SECTIONS = {
    "fit": Section(_fit, WORKLOADS, [*TREES, *PEERS]),
    "predict": Section(_predict, WORKLOADS, [*TREES, SCIKIT_LEARN]),
    "ensemble": Section(_ensemble, WORKLOADS, [ENSEMBLE, FOREST]),
    "threads": Section(_threads, _LARGE, [*TREES, ENSEMBLE]),
    "memory": Section(_memory, ["dense", "dense-5-million", "5-million-rows"], TREES),
    "scaling": Section(_scaling, [*_LARGE, "dense-2-million"], TREES),
    "cases": Section(_other_input, list(CASES), [*TREES, SCIKIT_LEARN]),
}
