"""The tuner with each kind of winner, and scikit-learn's threshold classifiers round our models."""

from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd

from imbtree import (
    AutoImbalanceClassifier,
    C45Classifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
)
from imbtree.model_selection._learners import _built_in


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
def _searched(n_classes):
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
    search, X, y = _searched(n_classes)
    search, (learner, n_columns) = deepcopy(search), TUNED[name]
    settings = {"estimator": learner(), "n_columns": n_columns, "sampler": "none"}
    search.best_estimator_.set_params(**settings).fit(X, y)
    return search
