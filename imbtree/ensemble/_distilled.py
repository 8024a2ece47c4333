"""The distilled tree."""

from collections.abc import Hashable
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from imbtree._data import TableLike, Targets, describe_table, learn_for_fit, select_rows
from imbtree._holdout import (
    OBJECTIVE,
    OBJECTIVE_DOC,
    Sample,
    make_curve,
    read_class_weight,
    read_objective,
    rival_costs,
    unit_costs,
)
from imbtree._utils import params
from imbtree._utils.estimators import draw_small_seed, with_input_of
from imbtree.ensemble._boosting import FoldBoostingClassifier
from imbtree.ensemble._correction import best_cost, correct
from imbtree.ensemble._inputs import read_fit
from imbtree.ensemble._student import grow_student
from imbtree.ensemble._teacher import consult, rank_columns
from imbtree.tree import MONOTONIC_DOC, SingleTree, Tree, read_directions


class Fidelity(NamedTuple):
    """How closely a distilled tree follows its teacher, on the training rows.

    Attributes
    ----------
    explained : float
        The share of the variance in the teacher's probabilities that the leaves explain (R²).
    agreement : float
        The share of rows on which the two decide alike, when both use the tree's first costs.
    """

    explained: float
    agreement: float


class DistilledTreeClassifier(SingleTree):
    __doc__ = f"""A small tree that is grown on a stronger model's probabilities.

    Labels are noisy, and a teacher's probabilities are not, so this tree ranks cases better than
    one of the same size that is grown on the labels. It is an ordinary tree: every export takes
    it, and shows the real training counts. A leaf's probability is the teacher's mean there.

    Parameters
    ----------
    teacher : classifier, optional
        The default is `FoldBoostingClassifier`. A fitted teacher is used as it is; wrap it in
        scikit-learn's `FrozenEstimator` to keep it fitted through `clone`. An unfitted one that is
        not an imbtree ensemble is also fitted to four folds, so that it scores unseen rows.
    max_leaf_nodes : int, default=16
        The most leaves. The tree has fewer if the teacher has little to say.
    {OBJECTIVE_DOC}
        It sets `class_costs_`, and does not change the tree.
    class_weight : dict or "balanced", optional
        Sets the costs directly, in place of a metric as `objective`. A target refuses it.
    weight_kind : {{"relative", "frequency"}}, default="relative"
        Relative weights say how much a row matters: their unit changes nothing, and evidence is
        counted in rows. Under "frequency", weight k equals k copies of the row.
    pos_label : label, optional
        The class that `objective` and the exports are about. By default it has the fewest rows.
    {MONOTONIC_DOC}
    categorical_features : "auto" or array-like, default="auto"
        A mask, indices or names of more columns to treat as nominal. Text, categorical and
        boolean columns always are.
    n_jobs : int, optional
        Threads for the tree and the default teacher. The tree does not depend on it.
    random_state : int or RandomState, optional
        Seeds a teacher that has no seed of its own.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as arrays. `help(model.tree_)` describes them.
    teacher_ : classifier
        The fitted teacher. `imbtree.save` leaves it out.
    fidelity_ : Fidelity
        The share of the teacher's variance that is `explained`, and the `agreement` of decisions.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    pos_label_ : label
        The positive class.
    imbalance_ratio_ : float
        The rows of the largest class over those of the rarest.
    class_costs_ : ndarray of shape (n_classes,)
        The cost of missing a row of each class. Assigning it changes `predict`.
    operating_point_ : OperatingPoint
        The `threshold`, and the `recall`, `precision` and `flagged_share` that the teacher expects.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the decrease in the entropy of the teacher's probabilities.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a frame whose names are all strings.
    schema_ : Schema
        The `name`, `kind` and `levels` of each column.

    See Also
    --------
    ImbTreeClassifier : A tree that needs no teacher, and is far quicker to fit.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import DistilledTreeClassifier
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = DistilledTreeClassifier(max_leaf_nodes=8, random_state=0).fit(X, y)
    >>> model.get_n_leaves(), model.fidelity_.agreement > 0.95
    (8, True)
    """

    _allowed: ClassVar = {
        "teacher": params.NONE | params.CLASSIFIER,
        "max_leaf_nodes": params.integer(2),
        "objective": OBJECTIVE,
        "class_weight": params.CLASS_WEIGHT,
        "weight_kind": params.WEIGHT_KIND,
        "monotonic_cst": params.MONOTONIC_CST,
        "n_jobs": params.N_JOBS,
        "random_state": params.RANDOM_STATE,
    }

    def __init__(
        self,
        teacher: BaseEstimator | None = None,
        *,
        max_leaf_nodes: int = 16,
        objective: str = "gmean",
        class_weight: dict | str | None = None,
        weight_kind: str = "relative",
        pos_label: Hashable = None,
        monotonic_cst: ArrayLike | dict[str, int] | None = None,
        categorical_features: ArrayLike | str | None = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.teacher = teacher
        self.max_leaf_nodes = max_leaf_nodes
        self.objective = objective
        self.class_weight = class_weight
        self.weight_kind = weight_kind
        self.pos_label = pos_label
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        return with_input_of([self.teacher], super().__sklearn_tags__())

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the teacher, unless it is fitted, and grow the tree on its probabilities.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            Text, categorical and boolean columns are nominal. NaN, None and null are missing.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row matters, or how many copies it stands for: see `weight_kind`.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value are never on both sides of a held-out split.

        Returns
        -------
        self : DistilledTreeClassifier
            The fitted estimator.
        """
        given = read_fit(self, X, y, sample_weight, groups, self.categorical_features)
        targets = given.targets
        schema, columns = learn_for_fit(X, self.categorical_features, targets)
        directions = read_directions(self, schema, targets)
        table = select_rows(describe_table(X)[1], targets.rows)
        sample = Sample(table, targets.classes[targets.codes], targets.full_weights, given.groups)
        seed = draw_small_seed(self.random_state)
        teacher, probabilities = consult(self._choose_teacher(), sample, targets, seed)
        limits = int(self.max_leaf_nodes), directions, self.n_jobs
        ranking = partial(rank_columns, teacher, schema.n_features)
        tree, fitted = grow_student(columns, schema, targets, probabilities, ranking, *limits)
        taught = correct(probabilities, 1, targets.masses / targets.totals)
        weights = np.ones(len(taught)) if targets.full_weights is None else targets.full_weights
        costs, positive = self._choose_costs(tree, fitted, weights, targets), targets.positive
        # What each cut would catch, were the teacher right.
        scored = fitted, taught[:, positive], weights, targets.masses
        curve = make_curve(*scored, positive, rival_costs(costs, positive))

        self._remember(schema, targets)
        self.tree_, self.class_costs_, self.teacher_ = tree, costs, teacher
        self.n_outputs_, self.max_features_ = 1, schema.n_features
        self._aim(curve, self.objective if self.class_weight is None else None)
        self.fidelity_ = _compare(self.tree_, fitted, taught, weights)
        return self._widen(given.classes)

    def _choose_teacher(self) -> Any:
        if self.teacher is not None:
            return self.teacher
        shared = ("pos_label", "monotonic_cst", "categorical_features", "n_jobs")
        return FoldBoostingClassifier(**{name: getattr(self, name) for name in shared})

    def _choose_costs(
        self, tree: Tree, fitted: np.ndarray, weights: np.ndarray, targets: Targets
    ) -> np.ndarray:
        """`class_weight` comes first. An F-score gets the cut that the teacher expects best."""
        if (costs := read_class_weight(self.class_weight, targets)) is not None:
            return costs
        objective, positive = read_objective(self.objective), targets.positive
        rates = tree.scores[0]
        if objective.beta and len(rates) == 2 and tree.n_leaves > 1:
            ratio = rates[1 - positive] / rates[positive]
            if cost := best_cost(fitted[:, positive], weights, ratio, objective.beta):
                return unit_costs(np.where(np.arange(2) == positive, cost, 1.0))
        return objective.costs(rates, positive)


def _compare(tree: Tree, fitted: np.ndarray, taught: np.ndarray, weights: np.ndarray) -> Fidelity:
    errors = [np.einsum("ij->i", (taught - guess) ** 2) for guess in (fitted, tree.scores[0])]
    agrees = tree.decide(fitted) == tree.decide(taught)
    left, whole, agreement = np.average([*errors, agrees], 1, weights).tolist()
    return Fidelity(max(1 - left / whole, 0.0) if whole > 1e-12 else 1.0, min(agreement, 1.0))
