"""Copies and seeds any scikit-learn estimator, for one that wraps it."""

from collections.abc import Iterable

from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from imbtree._utils import params


def draw_small_seed(random_state: params.Seed) -> int:
    """Return a seed that scikit-learn's estimators take too."""
    return params.draw_seed(random_state) % 2**32


def _names(estimator: BaseEstimator, parameter: str) -> list[str]:
    return [name for name in estimator.get_params() if name.split("__")[-1] == parameter]


def seed_names(estimator: BaseEstimator) -> list[str]:
    """Return the names of an estimator's `random_state` parameters, nested ones included."""
    return _names(estimator, "random_state")


def weight_kind_of(estimators: Iterable[BaseEstimator]) -> str:
    """Return "frequency" if any of the estimators, or any part of one, says so."""
    given = [estimator for estimator in estimators if estimator is not None]
    kinds = [each.get_params()[name] for each in given for name in _names(each, "weight_kind")]
    return "frequency" if "frequency" in kinds else "relative"


def with_weight_kind(estimator: BaseEstimator, kind: str) -> BaseEstimator:
    """Set every `weight_kind` of an estimator, in place."""
    return estimator.set_params(**dict.fromkeys(_names(estimator, "weight_kind"), kind))


def seeded(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Return an unfitted copy in which every `random_state` that was None is `seed`."""
    copy = clone(estimator)
    values = copy.get_params()
    return copy.set_params(**{name: seed for name in seed_names(copy) if values[name] is None})


def with_input_of(estimators: Iterable[BaseEstimator], tags: Tags) -> Tags:
    """Narrow a meta-estimator's tags to the input that all its estimators take."""
    for estimator in estimators:
        if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
            accepted = get_tags(estimator).input_tags
            tags.input_tags.allow_nan &= accepted.allow_nan
            tags.input_tags.sparse &= accepted.sparse
    return tags
