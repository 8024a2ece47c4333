"""What the classifiers share, and the interface of those that are made of trees."""

import copy
import inspect
import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from imbtree._data import Schema, TableLike, Targets
from imbtree._holdout import Curve, OperatingPoint, aim, check_costs, describe, read_objective
from imbtree.tree._nodes import Tree
from imbtree.tree._strays import widen
from imbtree.tree._tested_levels import drop_untested_levels

# A model that was stored before one of these parameters existed behaved as with this value.
FORMER_PARAMS: dict[str, Any] = {"weight_kind": "frequency"}
FORMER_PARAMS |= dict.fromkeys(["pos_label", "class_weight", "monotonic_cst"])


class TableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that takes raw tables and remembers their columns."""

    _curve: Curve | None = None  # of held-out scores
    _point: tuple[list[float], int, OperatingPoint] | None = None  # with its costs and its class

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _remember(self, schema: Schema, targets: Targets) -> None:
        self.schema_ = schema
        self.n_features_in_ = schema.n_features
        self.classes_ = targets.classes
        self.n_classes_ = len(targets.classes)
        self.pos_label_ = targets.classes[targets.positive]
        self.imbalance_ratio_ = float(targets.totals.max() / targets.totals.min())
        self.__dict__.pop("_curve", None)
        self.__dict__.pop("_point", None)

    def _widen(self, classes: np.ndarray) -> Self:
        if len(classes) == self.n_classes_:
            return self
        known, curve, point = self.classes_, self._curve, self._point and self.operating_point_
        self.class_costs_: np.ndarray = widen(self.class_costs_, known, classes, 1)
        self.classes_, self.n_classes_ = classes, len(classes)
        if curve:
            rates, rivals = widen(np.array([curve.rates, curve.rival_costs]), known, classes, 0)
            curve = curve._replace(rates=rates, rival_costs=rivals, positive=self._positive)
        if point:
            self._keep_point(point, curve)
        return self

    @property
    def _positive(self) -> int:
        return self.classes_.tolist().index(self.pos_label_)

    def _aim(self, curve: Curve | None, objective: str | None) -> None:
        """Keep a curve of held-out scores, and move `class_costs_` if `objective` is a target.

        Call it once the costs are set. `objective` is None if they were given.
        """
        costs, cut = check_costs(self.class_costs_, self.n_classes_), -1
        if objective is not None and (target := read_objective(objective)).measure:
            self.class_costs_, point, cut = aim(target, curve, costs, self._positive)
        else:
            point = describe(curve, costs, self._positive, objective)
        self._keep_point(point, curve and curve.compact(cut))
        if point.note:
            warnings.warn(point.note, stacklevel=4)

    def _keep_point(self, point: OperatingPoint, curve: Curve | None) -> None:
        self._point, self._curve = (list(self.class_costs_), self._positive, point), curve

    def _held_out_curve(self) -> Curve | None:
        """Return the curve, unless `pos_label_` has been assigned another class since."""
        return self._curve if self._curve and self._curve.positive == self._positive else None

    @property
    def operating_point_(self) -> OperatingPoint:
        """The threshold, and the recall, precision and flagged share to expect there."""
        check_is_fitted(self, "classes_")
        costs = check_costs(self.class_costs_, self.n_classes_)
        if self._point and self._point[:2] == (costs.tolist(), self._positive):
            return self._point[2]
        return describe(self._held_out_curve(), costs, self._positive, None)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training frame's column names, if they were all strings."""
        if not self.schema_.named:
            raise AttributeError("feature_names_in_ is set only by a frame with string names.")
        return np.array(self.schema_.names, dtype=object)

    @property
    def is_categorical_(self) -> np.ndarray:
        """Whether each column is nominal."""
        return self.schema_.n_levels >= 0

    def predict_log_proba(self, X: TableLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class Vote(NamedTuple):
    """How several trees answer as one.

    The probabilities are `mean ** exponent * factors`, scaled to sum to 1. The mean is that of the
    trees' probabilities or, if `is_hard`, of their predictions. The rest is as in `Tree`.
    """

    is_hard: bool
    exponent: float
    factors: np.ndarray
    costs: np.ndarray
    tie_order: np.ndarray


class Sum(NamedTuple):
    """How trees add up to probabilities: the softmax of each class's intercept plus its trees.

    Tree i adds to class `labels[i]` the entry of `values[i]` for the leaf that a row reaches. With
    two classes one of them has no tree. The rest is as in `Tree`.
    """

    intercepts: np.ndarray
    labels: np.ndarray
    values: list[np.ndarray]
    costs: np.ndarray
    tie_order: np.ndarray


class TreeModel(TableClassifier, metaclass=ABCMeta):
    """A classifier that is made of trees. Exports and files reach them through these methods."""

    @abstractmethod
    def get_trees(self) -> list[Tree]:
        """Return the fitted trees. An ensemble of other classifiers has none."""

    def _get_joined_trees(self) -> list[Tree]:
        """Return the trees. A model that has thousands may join them end to end, for speed."""
        return self.get_trees()

    @abstractmethod
    def _set_trees(self, trees: list[Tree]) -> None:
        """Replace those trees by others that read `schema_`. Alter nothing that a copy shares."""

    def get_vote(self) -> Vote | None:
        """Return how the trees' answers are combined, or None unless they vote."""
        return None

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """Show a fitted tree in a notebook, above scikit-learn's diagram of its parameters."""
        diagram = super()._repr_html_  # absent if scikit-learn is set to display text
        if not hasattr(self, "tree_"):
            return diagram
        from imbtree.export import tree_html

        return lambda: tree_html(self) + diagram()

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self)} | html

    def get_sum(self) -> Sum | None:
        """Return how the trees add up, or None unless the model is boosted."""
        return None

    def with_tested_levels(self) -> Self:
        """Return the model as it is stored: with only the levels that its predictions need."""
        schema = getattr(self, "schema_", None)
        if schema is None or schema.is_shared or not (schema.n_levels > 0).any():
            return self
        model = copy.copy(self)
        model.schema_, trees = drop_untested_levels(schema, self._get_joined_trees())
        model._set_trees(trees)
        return model

    def with_columns(self, schema: Schema, columns: np.ndarray) -> Self:
        """Return the model for a wider table, in which its own columns have these positions."""
        model = copy.copy(self)
        model.schema_, model.n_features_in_ = self.schema_.spread(schema, columns), len(schema)
        places, n_levels = np.append(columns, [-2, -2]).astype(np.int32), model.schema_.n_levels
        trees = self._get_joined_trees()
        model._set_trees([replace(t, feature=places[t.feature], n_levels=n_levels) for t in trees])
        model.schema_.is_shared = False  # it still has levels that storing should drop
        return model

    def __getstate__(self) -> dict[str, Any]:
        return BaseEstimator.__getstate__(self.with_tested_levels())

    def __setstate__(self, state: dict[str, Any]) -> None:
        known = inspect.signature(type(self)).parameters
        super().__setstate__({k: v for k, v in FORMER_PARAMS.items() if k in known} | state)

    # A copy keeps every level, unlike a pickle, so that it reads the same encoded tables.
    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin
