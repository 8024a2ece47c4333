"""Spares a distilled tree the fit of its teacher, where that booster is being evaluated too."""

from collections.abc import Mapping
from typing import Any

import joblib
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from imbtree.ensemble import DistilledTreeClassifier, FoldBoostingClassifier

_DECISIONS = ("objective", "class_weight")  # which do not change a booster's probabilities


def find_teachers(learners: Mapping[str, Any]) -> dict[str, str]:
    """Return for each distilled tree an earlier learner that is its default teacher, if one is."""
    boosters: dict[str, str] = {}
    teachers: dict[str, str] = {}
    for name, model in learners.items():
        if type(model) is FoldBoostingClassifier:
            boosters[_settings(model)] = name
        elif type(model) is DistilledTreeClassifier and model.teacher is None:
            key = _settings(model)
            teachers |= {name: boosters[key]} if key in boosters else {}
    return teachers


def with_teacher(tree: BaseEstimator, teacher: BaseEstimator) -> BaseEstimator:
    return clone(tree).set_params(teacher=FrozenEstimator(teacher))


def _settings(model: BaseEstimator) -> str:
    """Return a digest of a booster's parameters, or of those that a tree hands to its own."""
    defaults, own = FoldBoostingClassifier().get_params(), model.get_params(deep=False)
    keys = [key for key in defaults if key not in _DECISIONS]
    return joblib.hash([own.get(key, defaults[key]) for key in keys])
