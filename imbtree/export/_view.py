"""The one view of a fitted tree that every export reads."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from imbtree._data import Column, TableLike, encode_columns, find_class, repeated
from imbtree._utils.params import check_classes
from imbtree.ensemble import FoldBoostingClassifier
from imbtree.export._conditions import ANY_LEVEL, Condition, Interval, Levels
from imbtree.model_selection import LinearModel, TunedModel, take_apart
from imbtree.tree import Kind, SingleTree, Sum, Tree, TreeModel, Vote, needed_codes, tested_features

DECISION_MARGIN = 1e-6  # of Tree.decide

FeatureNames = Sequence[str] | None
ClassNames = Sequence[str] | Mapping[Any, str] | None


class View(ABC):
    """A fitted model's columns and classes, under the names that the user wants to see."""

    def __init__(
        self,
        model: BaseEstimator,
        feature_names: FeatureNames = None,
        class_names: ClassNames = None,
    ) -> None:
        self.parts = take_apart(model)
        self.model, self.transformers = self.parts.learner, self.parts.transformers
        self._take_trees()
        self.schema = self.model.schema_
        self.classes = self.model.classes_.tolist()
        if feature_names is None and self.schema.frame_names is None:
            feature_names = names_out(self.transformers)
        if isinstance(class_names, Mapping):
            check_classes("class_names", class_names, self.classes)
            class_names = [class_names.get(label, label) for label in self.classes]
        self._names = check_names("feature_names", feature_names, self.schema.n_features)
        class_names = check_names("class_names", class_names, len(self.classes))
        self.labels = np.array(class_names, object) if class_names else self.model.classes_
        self.class_names = [str(label) for label in self.labels.tolist()]
        if duplicates := repeated(self.class_names):
            raise ValueError(f"class_names has duplicates: {duplicates}.")

    @abstractmethod
    def _take_trees(self) -> None:
        """Keep the model's trees, checked, or raise if it is another kind of model."""

    def position(self, pos_label: Hashable) -> int:
        """Return the index of the positive class, which by default is the model's own."""
        label = self.parts.pos_label if pos_label is None else pos_label
        return find_class(self.model.classes_, label)

    def column(self, feature: int) -> Column:
        """Return a column's name, kind and levels."""
        column = self.schema[feature]
        return replace(column, name=self._names[feature]) if self._names else column

    def transform(self, X: TableLike) -> Any:
        """Return a table as the pipeline, if there is one, hands it to the model."""
        return self.parts.transform(X)

    def encode(self, X: TableLike, features: np.ndarray) -> np.ndarray:
        """Return some columns of a table as rows of float64: numbers, level codes and NaN.

        An unseen level has the code after the last.
        """
        needed = np.zeros(self.schema.n_features, bool)
        needed[features] = True
        columns: Any = encode_columns(X, self.schema, needed, type(self.model).__name__)
        picked: Any
        if isinstance(columns, list):
            picked = np.reshape([columns[j] for j in features], (len(features), len(columns[0])))
        else:
            picked = columns[:, features].T
        values = np.array(picked.toarray() if sparse.issparse(picked) else picked, float, order="C")
        for feature, row in zip(features, values, strict=True):
            if self.schema.n_levels[feature] >= 0:
                row[row < 0] = np.nan
            elif np.isinf(row).any():
                raise ValueError(f"Column {self.schema[feature].name!r} of X contains infinity.")
        return values

    def refuse_transformers(self, export: str, advice: str) -> None:
        """Raise unless the model reads its input as it comes."""
        if self.transformers:
            name = type(self.transformers[0]).__name__
            raise ValueError(f"{export} cannot translate the pipeline's {name}. {advice}")


class TreeView(View):
    """A single fitted tree."""

    def _take_trees(self) -> None:
        if not isinstance(self.model, SingleTree):
            raise _wrong_model(self.model, "")
        (self.tree,) = self.model.get_trees()
        self.tree.validate()
        if self.parts.tuned or self.parts.threshold:
            probabilities, labels = self.parts.node_answers(self.tree)
            costs = np.ones(len(self.tree.costs))
            scores = np.diag(costs)[labels]
            self.tree = replace(self.tree, probabilities=probabilities, scores=scores, costs=costs)

    def tested(self, node: int) -> Column:
        """Return the column that a node tests."""
        return self.column(self.tree.feature[node])

    def condition(self, node: int) -> Condition:
        """Return what a row must meet to go from a node's parent to the node."""
        gap, unseen = float(self.tree.share[node]), float(self.tree.unlisted_share[node])
        if self.tree.n_levels[self.tree.feature[self.tree.parent[node]]] < 0:
            return Condition(self._interval(node), gap, unseen=0)
        return Condition(self._levels(node), gap, unseen)

    def _interval(self, node: int) -> Interval:
        # A test for being missing is one with an infinite threshold.
        parent = self.tree.parent[node]
        threshold = float(self.tree.threshold[parent])
        is_first = node == self.tree.first_child[parent]
        return Interval(high=threshold) if is_first else Interval(low=threshold)

    def _levels(self, node: int) -> Levels:
        tree, parent = self.tree, self.tree.parent[node]
        kind, branch = tree.kind[parent], int(node - tree.first_child[parent])
        if kind == Kind.MISSING:
            return Levels(frozenset()) if branch else ANY_LEVEL
        if tree.unlisted_share[node] == 1:
            others = tree.branch_levels(parent)
            del others[branch]
            return Levels(frozenset(code for codes in others for code in codes.tolist()), True)
        if kind == Kind.MULTIWAY:
            return Levels(frozenset([branch]))
        if kind == Kind.EQUALS and tree.unlisted_share[node]:
            return Levels(frozenset([int(tree.threshold[parent])]), negated=bool(branch))
        return Levels(frozenset(tree.branch_levels(parent)[branch].tolist()))

    def walk(self, max_depth: int | None = None) -> Iterator[int]:
        """Return the nodes down to `max_depth`, each before its subtree."""
        check_limit("max_depth", max_depth, 0)
        stack = [0]
        while stack:
            yield (node := stack.pop())
            if self.tree.depth[node] != max_depth:
                stack += reversed(self.tree.children(node))


class ForestView(View):
    """A fitted tree, or a vote or a sum of trees."""

    def _take_trees(self) -> None:
        model = self.model
        self.trees: list[Tree] = model.get_trees() if isinstance(model, TreeModel) else []
        if not self.trees:
            if isinstance(model, TreeModel) and isinstance(model.estimators_[0], SingleTree):
                raise TypeError(
                    f"A vote of {type(model.estimators_[0]).__name__} cannot be exported as a "
                    "whole. Pass one of its estimators_."
                )
            culprit = model.estimators_[0] if isinstance(model, TreeModel) else model
            raise _wrong_model(culprit, ", or a FoldVotingClassifier of them, or a booster")
        self.vote: Vote | None = model.get_vote()
        self.sum: Sum | None = model.get_sum()
        # A booster has checked all its trees at once.
        for tree in () if self.sum else self.trees:
            tree.validate()

    @property
    def is_tree(self) -> bool:
        return isinstance(self.model, SingleTree)

    @cached_property
    def features(self) -> np.ndarray:
        """The positions of the columns that the model uses, in order."""
        return tested_features(self.trees)

    @cached_property
    def needed_codes(self) -> Mapping[int, set[int]]:
        """By column, the levels that the model treats otherwise than an unseen one."""
        return needed_codes(self.trees)


class ModelView(ForestView):
    """Any of those, or the tuner's logistic regression, which has no trees."""

    linear: LinearModel | None = None

    def _take_trees(self) -> None:
        if not isinstance(self.model, LinearModel):
            super()._take_trees()
            return
        self.linear, self.trees, self.vote, self.sum = self.model, [], None, None
        self.features = self.model.used_features
        self.needed_codes = {j: set(range(self.model.schema_.n_levels[j])) for j in self.features}


def is_exportable(learner: Any) -> bool:
    """Tell whether `ModelView` can read a learner."""
    is_trees = isinstance(learner, TreeModel) and bool(learner.get_trees())
    return is_trees or isinstance(learner, LinearModel)


def splits_rows(tree: Tree) -> bool:
    """Tell whether a missing value or an unlisted level can send a row down several branches."""
    return not np.isin([tree.share, tree.unlisted_share], [0, 1]).all()


def check_limit(parameter: str, limit: Any, least: int) -> None:
    """Raise unless a limit is None or a large enough integer."""
    if limit is not None and not (isinstance(limit, Integral) and int(limit) >= least):
        raise ValueError(f"{parameter} must be None or an integer >= {least}, got {limit!r}.")


def _wrong_model(model: BaseEstimator, alternatives: str) -> TypeError:
    advice = ""
    if isinstance(model, TunedModel):
        model, advice = model.estimator_, " The tuner chose it: pass only imbtree's own estimators."
    elif isinstance(model, LinearModel):
        advice = " The tuner chose a logistic regression: use reasons, to_sql or to_onnx."
    elif hasattr(model, "estimators_"):
        advice = " Pass one of its estimators_."
    elif isinstance(model, FoldBoostingClassifier):
        advice = " It is a sum of many trees: use reasons, plot_effects, to_sql or to_onnx."
    elif hasattr(model, "estimator_"):
        advice = " Its estimator_ may be one, but need not give the same answers."
    return TypeError(
        f"Expected a fitted ImbTreeClassifier, DistilledTreeClassifier or C45Classifier"
        f"{alternatives}, got {type(model).__name__}.{advice}"
    )


def names_out(transformers: list[Any]) -> Any:
    """Return the names of a pipeline's last columns, if each of its steps can tell them."""
    names = None
    try:
        for transformer in transformers:
            names = transformer.get_feature_names_out(names)
    except AttributeError:
        return None
    return names


def check_names(parameter: str, names: Any, expected: int) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Collection) or len(names) != expected:
        raise ValueError(f"{parameter} must be a list of {expected} names, got {names!r}.")
    return [str(name) for name in names]
