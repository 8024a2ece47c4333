"""The learners that the tuner tries, with the samplings and settings that suit each."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid

from imbtree._data import learn_columns
from imbtree.ensemble import DistilledTreeClassifier, FoldBoostingClassifier, FoldVotingClassifier
from imbtree.model_selection._baselines import MAX_INDICATORS, on_raw_tables
from imbtree.model_selection._candidate import SAMPLINGS
from imbtree.tree import C45Classifier, ImbTreeClassifier

MAX_ENCODED_CELLS = 20_000_000  # past it, the linear learner's dense copy would set the memory
MAX_BOOSTED_CLASSES = 3  # each has its own trees, so with more the booster would set the time


class Learner(NamedTuple):
    name: str
    estimator: BaseEstimator
    samplings: tuple[str, ...]
    settings: list[dict[str, Any]]


def gather_learners(
    baseline: Any, estimators: Any, grids: Any, table: Any, n_classes: int, objective: str | None
) -> list[Learner]:
    """Return the baseline followed by its rivals, from the tuner's parameters."""
    if baseline is None:
        learners = [_learner("ensemble", FoldVotingClassifier(objective=objective or "gmean"))]
    else:
        learners = [_learner("baseline", baseline)]
    if estimators is None:
        learners += _built_in(table, n_classes)
    elif isinstance(estimators, Mapping):
        learners += [_learner(name, estimator) for name, estimator in estimators.items()]
    else:
        kinds = [type(estimator).__name__ for estimator in estimators]
        for i, (kind, estimator) in enumerate(zip(kinds, estimators, strict=True)):
            learners.append(_learner(f"{kind} {i}" if kinds.count(kind) > 1 else kind, estimator))

    names = [learner.name for learner in learners]
    for name, grid in (grids or {}).items():
        if name not in names:
            raise ValueError(f"param_grids names {name!r}, but the learners are {names}.")
        at = names.index(name)
        learners[at] = learners[at]._replace(settings=_expand(grid, learners[at].estimator))
    return learners


def _expand(grid: Any, estimator: BaseEstimator) -> list[dict[str, Any]]:
    settings = [setting for setting in ParameterGrid(grid) if setting]
    for setting in settings:  # only a leader's are tried, so a misspelt name could pass unseen
        clone(estimator).set_params(**clone(setting, safe=False))
    return settings


def _built_in(table: Any, n_classes: int) -> list[Learner]:
    learners = [_learner("tree", ImbTreeClassifier()), _learner("C4.5", C45Classifier())]
    if n_classes <= MAX_BOOSTED_CLASSES:
        learners.append(_learner("boosting", FoldBoostingClassifier()))
    if sparse.issparse(table):
        return learners
    width = np.clip(learn_columns(table)[0].n_levels, 1, MAX_INDICATORS).sum()
    if table.shape[0] * width <= MAX_ENCODED_CELLS:
        # Columns are scaled to [0, 1], for which the default penalty is too strong.
        # scikit-learn 1.10 replaces C by its inverse, alpha.
        name, power = ("alpha", -1) if "alpha" in LogisticRegression().get_params() else ("C", 1)
        linear = on_raw_tables(LogisticRegression(**{name: 30**power}))
        settings = [{f"classifier__{name}": C**power} for C in (1, 1000)]
        learners.append(Learner("linear", linear, ("none", "under"), settings))
    return learners


def _learner(name: str, estimator: BaseEstimator) -> Learner:
    # The ensembles do their own sampling, so only the vote's share is searched.
    samplings: tuple[str, ...] = SAMPLINGS
    if isinstance(estimator, FoldVotingClassifier):
        samplings = ("none", "folds")
    elif isinstance(estimator, FoldBoostingClassifier | DistilledTreeClassifier):
        samplings = ("none",)
    return Learner(name, estimator, samplings, _default_settings(estimator))


def _default_settings(estimator: BaseEstimator) -> list[dict[str, Any]]:
    if isinstance(estimator, FoldVotingClassifier) and estimator.estimator is None:
        member = partial(
            ImbTreeClassifier, criterion="entropy", pruning=None, balance=0, coverage=0
        )
        sharper = member(max_features="sqrt", min_samples_leaf=1)
        smoother = member(splitter="random", min_samples_leaf=5)
        return [{"estimator": sharper}, {"estimator": smoother}]
    if isinstance(estimator, ImbTreeClassifier):
        return [{"pruning": None}, {"min_samples_leaf": 10}, {"objective": "f1"}]
    if isinstance(estimator, C45Classifier):
        return [{"pruning": None, "laplace": True}, {"confidence": 0.05}, {"min_samples_leaf": 10}]
    return []
