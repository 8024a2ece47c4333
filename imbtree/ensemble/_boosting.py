"""The fold-boosting ensemble."""

from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.utils.validation import check_is_fitted

from imbtree import _tree
from imbtree._data import Columns, TableLike, Targets, learn_for_fit, take_encoded
from imbtree._holdout import (
    NO_FOLD,
    OBJECTIVE,
    OBJECTIVE_DOC,
    assign_folds,
    find_copies,
    fit_scaling,
    join_groups,
    read_objective,
    scored_curve,
)
from imbtree._utils import params
from imbtree._utils.progress import slow_progress
from imbtree._utils.threads import count_threads
from imbtree.ensemble._bins import BinnedTable
from imbtree.ensemble._correction import find_cost
from imbtree.ensemble._decisions import CostSensitiveClassifier
from imbtree.ensemble._inputs import read_fit
from imbtree.ensemble._steps import Boosted, Settings, Splits, boost_class
from imbtree.ensemble._tree_sum import TreeSum
from imbtree.ensemble._validation import LEAST_ROWS
from imbtree.tree import (
    MONOTONIC_DOC,
    Sum,
    Tree,
    TreeModel,
    open_rows,
    read_directions,
    widen,
    widen_order,
)

# With so many rows outside the largest class, a tenth of them is enough to hold out.
LARGE_MINORITY, LARGE_TABLE = 1000, 20_000
MAX_BINS = 128
MANY_COPIES = 0.1  # of the rare rows
STRAY_LOG_ODDS = -100.0


class FoldBoostingClassifier(CostSensitiveClassifier, TreeModel):
    __doc__ = f"""Boosted trees that each see all the rare rows and a part of the rest.

    It needs no tuning: rows held out inside the training data choose the number of steps, blend
    deep and shallow trees, and set the operating point. The log-odds of `predict_proba` are a
    constant plus a sum of trees, at the true base rate.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The number of steps in each sequence of trees. "auto" stops when the held-out log loss does
        not fall any more. The model is the mean of up to eight sequences for each class.
    max_depth : int or "auto", default="auto"
        The depth of the trees. "auto" blends trees of depth 2 with trees of depth 6 to 12.
    learning_rate : float or "auto", default="auto"
        The part of each Newton step that is taken. "auto" is 0.15, or 0.2 on a large table. A
        smaller rate takes longer, and scores a little better.
    {OBJECTIVE_DOC}
        It sets `class_costs_`, and does not change the probabilities.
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
        Threads for fitting and predicting. The model does not depend on it.
    random_state : int or RandomState, optional
        Seeds the held-out rows, and each step's rows, columns and cuts.

    Attributes
    ----------
    n_trees_ : int
        The number of trees in the model.
    blend_ : list of dict
        For each kind of tree that was kept: the `class` that it scores, its `cuts`, `max_depth`
        and `learning_rate`, and the `n_steps` and `weight` that the held-out rows gave it.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    pos_label_ : label
        The positive class.
    imbalance_ratio_ : float
        The rows of the largest class over those of the rarest.
    class_costs_ : ndarray of shape (n_classes,)
        The cost of missing a row of each class. Assigning it changes `predict`.
    operating_point_ : OperatingPoint
        The `threshold`, and the `recall`, `precision` and `flagged_share` to expect there.
    tie_order_ : ndarray of shape (n_classes,)
        The indices of the classes, in the order in which they win ties.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared changes in log-odds that the tests make.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a frame whose names are all strings.
    schema_ : Schema
        The `name`, `kind` and `levels` of each column.
    is_categorical_ : ndarray of bool
        Whether each column is nominal.

    See Also
    --------
    FoldVotingClassifier : The paper's ensemble, of any member.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import FoldBoostingClassifier
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = FoldBoostingClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[18:21])
    array([0, 1, 1])
    """

    tie_order_: np.ndarray
    _allowed: ClassVar = {
        "n_estimators": params.one_of("auto") | params.integer(1),
        "max_depth": params.one_of("auto") | params.integer(1),
        "learning_rate": params.one_of("auto") | params.real(0, 1, "(]"),
        "objective": OBJECTIVE,
        "class_weight": params.CLASS_WEIGHT,
        "weight_kind": params.WEIGHT_KIND,
        "monotonic_cst": params.MONOTONIC_CST,
        "n_jobs": params.N_JOBS,
        "random_state": params.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        n_estimators: int | str = "auto",
        max_depth: int | str = "auto",
        learning_rate: float | str = "auto",
        objective: str = "gmean",
        class_weight: dict | str | None = None,
        weight_kind: str = "relative",
        pos_label: Hashable = None,
        monotonic_cst: ArrayLike | dict[str, int] | None = None,
        categorical_features: ArrayLike | str | None = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.objective = objective
        self.class_weight = class_weight
        self.weight_kind = weight_kind
        self.pos_label = pos_label
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Boost the trees. A fit that takes more than a few seconds shows its progress.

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
        self : FoldBoostingClassifier
            The fitted estimator.
        """
        given = read_fit(self, X, y, sample_weight, groups, self.categorical_features)
        targets, rng = given.targets, np.random.default_rng(params.draw_seed(self.random_state))
        schema, columns = learn_for_fit(X, self.categorical_features, targets)
        directions = read_directions(self, schema, targets)
        splits = _split(targets, _join_copies(columns, targets, given.groups), rng)
        n_threads = count_threads(self.n_jobs)
        table = BinnedTable(columns, schema, targets.codes, MAX_BINS, n_threads)
        given_or_auto = self.n_estimators, self.max_depth, self.learning_rate
        chosen: list[Any] = [None if value == "auto" else value for value in given_or_auto]
        settings = Settings(chosen[0], chosen[1], chosen[2], n_threads, 0)
        labels = range(len(targets.classes))
        if len(labels) <= 2:
            labels = labels[int(targets.totals.argmin()) :][: len(labels) - 1]
        settings = settings._replace(directions=tuple(d if 1 in labels else -d for d in directions))
        with slow_progress("tree") as report:
            fits = {
                label: boost_class(
                    table, targets, label, splits, settings._replace(seed=seed), report
                )
                for label, seed in zip(labels, rng.integers(2**63, size=len(labels)), strict=True)
            }

        held = np.concatenate(splits.held_out)
        if len(fits) > 1 and len(held):
            fits, held = _add_tiny_classes(fits, targets, held, _tree.open_table(columns, schema))
        curve = None
        if fits:
            sums, cost, probabilities = _calibrate(fits, targets, held, self.objective)
            curve = scored_curve(probabilities, targets, held, self._usual_costs(targets))
        else:
            sums, cost = {0: TreeSum.constant(targets.totals[0], schema.n_levels)}, None
        self._remember(schema, targets)
        self._set_costs(targets, cost, curve)
        self._sums: dict[int, TreeSum] = sums
        self.blend_ = [
            {"class": targets.classes.tolist()[label]} | record
            for label, fit in fits.items()
            for record in fit.blend
        ]
        self._intercepts = np.zeros(len(targets.classes))
        return self._widen(given.classes)

    def _widen(self, classes: np.ndarray) -> Self:
        if len(classes) > self.n_classes_:
            places = np.searchsorted(classes, self.classes_)
            self._sums = {int(places[label]): own for label, own in self._sums.items()}
            self._intercepts = widen(self._intercepts, self.classes_, classes, STRAY_LOG_ODDS)
            self.tie_order_ = widen_order(self.tie_order_, self.classes_, classes)
            super()._widen(classes)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each class's probability at the training data's base rate.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the training table's columns.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self, "_sums")
        forests = [own.forest for own in self._sums.values()]
        needed = np.logical_or.reduce([forest.needed for forest in forests])
        table = open_rows(X, self, needed)
        scores = np.tile(self._intercepts, (table.n_rows, 1))
        for label, own in self._sums.items():
            scores[:, label] = own.intercept + _tree.average(own.forest, table, self.n_jobs)[:, 0]
        if self.n_classes_ == 2:
            return expit(scores - scores[:, ::-1])
        return softmax(scores, axis=1)

    def get_trees(self) -> list[Tree]:
        """Return the trees. `get_sum` says what each adds to the log-odds."""
        check_is_fitted(self, "_sums")
        return [tree for own in self._sums.values() for tree in own.trees]

    def get_sum(self) -> Sum:
        """Return how the trees' values add up to the probabilities."""
        check_is_fitted(self, "_sums")
        intercepts = self._intercepts.copy()
        intercepts[list(self._sums)] = [own.intercept for own in self._sums.values()]
        labels = np.repeat(list(self._sums), [len(own.starts) - 1 for own in self._sums.values()])
        values = [values for own in self._sums.values() for values in own.values]
        return Sum(intercepts, labels, values, self._unit_costs(), self.tie_order_)

    def get_tree_sums(self) -> tuple[dict[int, TreeSum], np.ndarray]:
        """Return the packed trees by class index, and the scores of the classes that have none."""
        check_is_fitted(self, "_sums")
        return self._sums, self._intercepts.copy()

    def set_tree_sums(self, sums: dict[int, TreeSum], intercepts: np.ndarray) -> None:
        """Restore what `get_tree_sums` gave, as `load` does."""
        self._sums, self._intercepts = sums, intercepts

    def _get_joined_trees(self) -> list[Tree]:
        return [own.joined() for own in self._sums.values()]

    def _set_trees(self, trees: list[Tree]) -> None:
        pairs = zip(self._sums.items(), trees, strict=True)
        self._sums = {label: own.with_levels(joined) for (label, own), joined in pairs}

    @property
    def n_trees_(self) -> int:
        """The number of trees in the model."""
        check_is_fitted(self, "_sums")
        return sum(len(own.starts) - 1 for own in self._sums.values())

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the squared changes in log-odds that the tests make."""
        check_is_fitted(self, "_sums")
        importances = np.sum([own.importances() for own in self._sums.values()], axis=0)
        return importances / (importances.sum() or 1)


def _join_copies(
    columns: Columns, targets: Targets, groups: np.ndarray | None
) -> np.ndarray | None:
    """Group rows with their copies, or holding one out would reward learning the other by heart.

    A few copies do no harm. The rare rows, which are quick to compare, show whether there are many.
    """
    rare = (targets.codes != targets.totals.argmax()).nonzero()[0]
    originals = find_copies(take_encoded(columns, rare), len(rare)) if len(rare) else None
    if originals is None or np.mean(originals != np.arange(len(rare))) < MANY_COPIES:
        return groups
    originals = find_copies(columns, len(targets.codes))
    return groups if originals is None else join_groups(groups, originals)


def _split(targets: Targets, groups: np.ndarray | None, rng: np.random.Generator) -> Splits:
    """Two models hold out a tenth each of a large table, and four a quarter each of any other."""
    n_rows = len(targets.codes)
    is_large = n_rows >= LARGE_TABLE and n_rows - np.bincount(targets.codes).max() >= LARGE_MINORITY
    n_models, n_folds = (2, 10) if is_large else (4, 4)
    folds = assign_folds(targets.codes, n_folds, rng, groups, LEAST_ROWS)
    if len(np.unique(targets.codes[(folds != NO_FOLD) & (folds < n_models)])) < 2:
        folds[:] = NO_FOLD
    rows = np.arange(n_rows, dtype=np.int32)
    training = [rows[folds != fold] for fold in range(n_models)]
    return Splits(training, [rows[folds == fold] for fold in range(n_models)], bool(is_large))


def _add_tiny_classes(
    fits: dict[int, Boosted], targets: Targets, held: np.ndarray, table: Any
) -> tuple[dict[int, Boosted], np.ndarray]:
    """Score a class that could spare no row on its training rows, or scaling would flatten it."""
    is_held = np.bincount(targets.codes[held], minlength=len(fits)) > 0
    rows = (~is_held[targets.codes]).nonzero()[0][:: round(len(targets.codes) / len(held))]
    if not len(rows):
        return fits, held
    wider = {}
    for label, fit in fits.items():
        own = fit.log_odds.intercept + _tree.average(fit.log_odds.forest, table, 1)[rows, 0]
        wider[label] = fit._replace(held_out=np.append(fit.held_out, own))
    return wider, np.append(held, rows)


def _calibrate(
    fits: dict[int, Boosted], targets: Targets, held: np.ndarray, objective: str
) -> tuple[dict[int, TreeSum], float | None, np.ndarray]:
    """Bring the sums to the weighted base rates. With two classes, find the positive one's cost.

    The probabilities of the `held` rows come last.
    """
    shifts = np.log(targets.masses / targets.totals)
    if len(fits) > 1:
        slopes = np.ones(len(fits))
        scores = np.column_stack([fit.held_out for fit in fits.values()])
        if len(held):
            slopes, shifts, _ = fit_scaling(scores, targets, held, True)
        lines = np.round([slopes, shifts], 5).T.tolist()
        sums = {c: fit.log_odds.scaled(*lines[c]) for c, fit in fits.items()}
        return sums, None, softmax(scores * slopes + shifts, axis=1)

    ((label, fit),) = fits.items()
    cost, shift = None, shifts[label] - shifts[1 - label]
    signs = np.where(np.arange(2) == label, 1, -1)
    if len(held):
        weights = np.ones(len(held)) if targets.weights is None else targets.weights[held]
        probabilities = expit(fit.held_out[:, None] * signs)
        cost = find_cost(
            targets, targets.codes[held], weights, probabilities, read_objective(objective)
        )
    sums = {label: fit.log_odds.scaled(1, shift)}
    return sums, cost, expit((fit.held_out + shift)[:, None] * signs)
