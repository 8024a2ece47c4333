"""A fitted model taken apart: its learner, what comes before it, and what decides after it."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from imbtree._data import Schema, TableLike, find_class
from imbtree._holdout import decision_scores
from imbtree.model_selection._candidate import TunedModel
from imbtree.model_selection._linear import LinearModel, as_linear, is_linear
from imbtree.model_selection._tuner import AutoImbalanceClassifier
from imbtree.tree import Tree, TreeModel

THRESHOLD_CLASSIFIERS = (FixedThresholdClassifier, TunedThresholdClassifierCV)


class Threshold(NamedTuple):
    """The class at index `positive` is predicted where its response is at least `value`."""

    value: float
    positive: int
    response_method: str


class Parts(NamedTuple):
    """`tuned` rescales the learner's probabilities and decides. `threshold` has the last word."""

    learner: Any
    transformers: list[Any]
    tuned: TunedModel | None = None
    threshold: Threshold | None = None
    search: AutoImbalanceClassifier | None = None  # what chose `tuned`

    @property
    def pos_label(self) -> Any:
        """The model's positive class. Another library's classifier has its last."""
        return getattr(self.search or self.learner, "pos_label_", self.learner.classes_[-1])

    def transform(self, X: TableLike) -> Any:
        """Return a table as the pipeline, if there is one, hands it to the learner."""
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def node_answers(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities, and the class's index, of a row that ends in each node."""
        model: Any = _Nodes(tree, self.learner.classes_)
        nodes = np.arange(tree.node_count)[:, None]
        if self.tuned:
            nodes_model, model = model, copy.copy(self.tuned)
            model.estimator_, model.schema_, model.n_columns = nodes_model, Schema(1), None
        probabilities = model.predict_proba(nodes)
        if not self.threshold:
            return probabilities, np.searchsorted(model.classes_, model.predict(nodes))
        value, positive, method = self.threshold
        response = probabilities[:, positive]
        if method == "decision_function":
            response = model.decision_function(nodes) * (1 if positive else -1)
        return probabilities, np.where(response >= value, positive, 1 - positive)


class _Nodes:
    """Answers as a tree does, for a table whose one column holds the node that each row ends in."""

    def __init__(self, tree: Tree, classes: np.ndarray) -> None:
        self.tree, self.classes_, self.class_costs_ = tree, classes, tree.costs

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.tree.probabilities[X[:, 0]]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.tree.label[X[:, 0]]]

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return decision_scores(self.tree.scores, self.tree.costs, self.tree.label)[X[:, 0]]


def take_apart(model: BaseEstimator) -> Parts:
    """See through searches, pipelines, the tuner and scikit-learn's threshold classifiers."""
    transformers, wrapper, search = [], None, None
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            transformers += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model[-1]
        elif isinstance(model, THRESHOLD_CLASSIFIERS):
            wrapper = wrapper or model  # scores pass through any inner one unchanged
            if isinstance(model, TunedThresholdClassifierCV):
                check_is_fitted(model, "best_threshold_")
            model = getattr(model, "estimator_", model.estimator)
        elif hasattr(model, "best_estimator_"):
            search = model if isinstance(model, AutoImbalanceClassifier) else None
            model = model.best_estimator_
        else:
            break
    if hasattr(model, "fit"):
        check_is_fitted(model)
    threshold = None if wrapper is None else _read_threshold(wrapper, model)
    if isinstance(model, TunedModel) and (learner := _tuned_learner(model)) is not None:
        return Parts(learner, transformers, model, threshold, search)
    return Parts(model, transformers, None, threshold, search)


def _tuned_learner(tuned: TunedModel) -> TreeModel | LinearModel | None:
    """Return the learner as a model of all the table's columns, or None if it is not our own."""
    learner = as_linear(tuned.estimator_) if is_linear(tuned.estimator_) else tuned.estimator_
    is_trees = isinstance(learner, TreeModel) and (learner.get_sum() or learner.get_trees())
    if not (is_trees or isinstance(learner, LinearModel)):
        return None
    if len(tuned.columns_) == tuned.n_features_in_:
        return learner
    return learner.with_columns(tuned.schema_, tuned.columns_)


def _read_threshold(wrapper: Any, model: Any) -> Threshold:
    classes, method = model.classes_, wrapper.response_method
    if len(classes) != 2:
        raise ValueError(f"{type(wrapper).__name__} needs 2 classes, but has {len(classes)}.")
    if method == "auto":
        method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    if isinstance(wrapper, TunedThresholdClassifierCV):
        value, label = wrapper.best_threshold_, _flagged_class(wrapper, classes)
    else:
        value, label = wrapper.threshold, wrapper.pos_label
    if isinstance(value, str):  # "auto"
        value = 0.5 if method == "predict_proba" else 0
    return Threshold(float(value), 1 if label is None else find_class(classes, label), method)


def _flagged_class(wrapper: TunedThresholdClassifierCV, classes: np.ndarray) -> Any:
    """It takes its positive class from its scorer, and shows it only by what it predicts."""
    twin, X = copy.copy(wrapper), np.zeros((2, 1))
    twin.estimator_, twin.best_threshold_ = DummyClassifier().fit(X, classes), 0.0
    return twin.set_params(response_method="predict_proba").predict(X)[0]
