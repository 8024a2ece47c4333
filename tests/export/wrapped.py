"""The tuner with each kind of winner, and scikit-learn's threshold classifiers round our models."""

from copy import deepcopy
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

from imbtree import (
    AutoImbalanceClassifier,
    C45Classifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
)
from imbtree.model_selection._learners import _built_in
from tests.export.models import spoiled


def loans(n=1200):
    """A loan goes bad if its debt is high or not stated, or if its grade is E."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.random(n), "debt": rng.random(n).round(2)})
    X["grade"] = rng.choice(list("ABCDE"), n, p=[0.3, 0.3, 0.2, 0.14, 0.06])
    X["age"] = rng.integers(20, 70, n)
    X.loc[rng.random(n) < 0.05, "debt"] = np.nan
    is_risky = ~(X["debt"] < 0.92) | (X["grade"] == "E")
    return X, np.where(rng.random(n) < np.where(is_risky, 0.85, 0.02), "bad", "good")


def _linear():
    return _built_in(loans()[0], 2)[-1].estimator


# The learner, and the columns that it is to keep.
TUNED = {
    "tree": (ImbTreeClassifier, None),
    "narrow laplace": (lambda: C45Classifier(laplace=True), 2),
    "narrow vote": (lambda: FoldVotingClassifier(minority_share=0.5, n_rounds=1), 2),
    "narrow booster": (lambda: FoldBoostingClassifier(n_estimators=8), 3),
    "linear": (_linear, None),
    "narrow linear": (_linear, 2),
}


@cache
def searched(n_classes):
    X, y = loans()
    y = np.where((X["age"] > 60) & (n_classes > 2), "late", y)
    costs = None if n_classes == 2 else [[0, 9, 4], [1, 0, 2], [1, 3, 0]]
    search = AutoImbalanceClassifier(
        cost_matrix=costs, baseline=ImbTreeClassifier(), estimators=[], samplers=["none"], cv=2
    )
    return search.set_params(random_state=0).fit(X, y), X, y


@cache
def tuned(name, n_classes=2):
    """A real search, whose winner is then fitted again with a given learner."""
    search, X, y = searched(n_classes)
    search, (learner, n_columns) = deepcopy(search), TUNED[name]
    settings = {"estimator": learner(), "n_columns": n_columns, "sampler": "none"}
    search.best_estimator_.set_params(**settings).fit(X, y)
    return search


def rows():
    return spoiled(loans()[0][:100])


@cache
def _fitted(name):
    votes = {"minority_share": 0.5, "n_rounds": 2, "random_state": 0}
    return {
        "tree": ImbTreeClassifier(pruning=None, max_depth=5, missing="majority"),
        "laplace": C45Classifier(laplace=True, pruning=None, max_depth=4),
        "vote": FoldVotingClassifier(ImbTreeClassifier(max_depth=3), **votes),
        "hard vote": FoldVotingClassifier(ImbTreeClassifier(), voting="hard", **votes),
        "booster": FoldBoostingClassifier(n_estimators=3, random_state=0),
    }[name].fit(*loans())


def at_a_tie(name, method, label, above=False):
    """The threshold is the very score of the first row, or else the next float."""
    model = tuned(name[6:]) if name.startswith("tuned ") else _fitted(name)
    response = getattr(model, method)(rows())[0]
    if method == "predict_proba":
        score = response[int(label != "bad")]
    else:
        score = -response if label == "bad" else response
    threshold = float(np.nextafter(score, np.inf) if above else score)
    options = {"threshold": threshold, "pos_label": label, "response_method": method}
    return FixedThresholdClassifier(FrozenEstimator(model), **options).fit(*loans())


def _searched_threshold(method, scoring):
    tree = make_pipeline("passthrough", ImbTreeClassifier())
    options = {"response_method": method, "scoring": scoring, "cv": 2, "thresholds": 7}
    return TunedThresholdClassifierCV(tree, **options).fit(*loans())


def _as_it_comes(method):
    return FixedThresholdClassifier(ImbTreeClassifier(), response_method=method).fit(*loans())


def _untouched():
    """The tuner left its baseline's probabilities and decisions as they were."""
    search = deepcopy(tuned("narrow vote"))
    search.best_estimator_.set_params(scaling=None, payoffs=None)
    return search


METHODS = ("predict_proba", "decision_function")
WRAPPED = {f"tuned {name}": partial(tuned, name) for name in TUNED} | {"untouched": _untouched}
WRAPPED |= {f"3 classes, {name}": partial(tuned, name, 3) for name in ("tree", "linear")}
for method, label in zip(METHODS * 2, ["bad", None, "good", "bad"], strict=True):
    for name in "tree", "laplace", "vote", "hard vote", "booster", "tuned linear", "tuned tree":
        WRAPPED[f"{name} {method} {label}"] = partial(at_a_tie, name, method, label)
    WRAPPED[f"above {method} {label}"] = partial(at_a_tie, "laplace", method, label, True)
for method in METHODS:
    scorer = make_scorer(f1_score, pos_label="bad")
    WRAPPED[f"f1 of bad {method}"] = partial(_searched_threshold, method, scorer)
    WRAPPED[f"balanced {method}"] = partial(_searched_threshold, method, "balanced_accuracy")
    WRAPPED[f"default {method}"] = partial(_as_it_comes, method)


@cache
def wrapped(name):
    return WRAPPED[name]()
