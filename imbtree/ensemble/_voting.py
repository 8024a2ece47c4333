"""The fold-voting ensemble."""

import copy
import math
from collections.abc import Hashable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from imbtree._data import Schema, TableLike, Targets
from imbtree._holdout import OBJECTIVE, OBJECTIVE_DOC, read_objective, rows_by_class
from imbtree._utils import params
from imbtree._utils.estimators import with_input_of
from imbtree.ensemble._correction import Correction, correct
from imbtree.ensemble._decisions import CostSensitiveClassifier
from imbtree.ensemble._distribution import SearchResult, cross_fit_votes, no_search, search_shares
from imbtree.ensemble._folds import count_parts, deal_folds
from imbtree.ensemble._inputs import read_fit
from imbtree.ensemble._members import (
    OtherTrainer,
    Trainer,
    TreeTrainer,
    collect_votes,
    constrain_members,
    is_own_tree,
    is_random,
)
from imbtree.tree import MONOTONIC_DOC, ImbTreeClassifier, Tree, TreeModel, Vote, widen, widen_order

# n_rounds="auto" aims at this many rows over all members: large folds need fewer to steady a vote.
MEMBER_ROWS, LEAST_MEMBERS, MOST_MEMBERS = 300_000, 40, 100
# If a row has this much of the rarest class's weight, rows are dealt as copies. Dealt whole, the
# heavy rows of a table of counts would each be missing from most folds.
HEAVY = 1 / 16
SMOOTHINGS = (0.5, 2.0, 8.0, 32.0)  # of the default member: little on clean data, much on noise


class FoldVotingClassifier(MetaEstimatorMixin, CostSensitiveClassifier, TreeModel):
    __doc__ = f"""A vote of models that each see all the minority rows and one part of the majority.

    Each model is a member, and its training rows are a fold. The vote is corrected for the
    sampling, so `predict_proba` gives probabilities at the true base rate.

    Parameters
    ----------
    estimator : classifier, optional
        The member. The default is an unpruned `ImbTreeClassifier` with random cuts.
    minority_share : float or "auto", default="auto"
        The rarest class's share of a fold (with several classes, of its own rows and those of any
        one larger class). "auto" searches for it on rows held out inside the training data.
    n_rounds : int or "auto", default="auto"
        In a round every majority row is in exactly one fold. "auto" repeats with fresh partitions
        up to about 100 members, and as few as 40 when the folds are large.
    voting : {{"soft", "hard"}}, default="soft"
        Average the members' probabilities (or the softmax of their `decision_function`), or count
        their predictions.
    {OBJECTIVE_DOC}
        It sets `class_costs_`, and does not change the probabilities. A target fits the members
        five more times, to learn what to expect.
    class_weight : dict or "balanced", optional
        Sets the costs directly, in place of a metric as `objective`. A target refuses it.
    weight_kind : {{"relative", "frequency"}}, default="relative"
        Relative weights say how much a row matters: their unit changes nothing, and evidence is
        counted in rows. Under "frequency", weight k equals k copies of the row.
    pos_label : label, optional
        The class that `objective` and the exports are about. By default it has the fewest rows.
    {MONOTONIC_DOC}
    n_jobs : int, optional
        Threads for fitting and predicting. The model does not depend on it.
    random_state : int or RandomState, optional
        Seeds the partitions and the members.

    Attributes
    ----------
    estimators_ : list
        The members, round by round.
    estimators_samples_ : list of ndarray
        The training rows of each member.
    minority_share_ : float
        The share asked for or found. Folds come as near to it as whole parts allow.
    search_results_ : dict of ndarray
        Each `minority_share` tried and its held-out `average_precision`. Empty without a search.
    vote_exponent_ : float
        `predict_proba` is `vote(X) ** vote_exponent_ * vote_factors_`, scaled to sum to 1.
    vote_factors_ : ndarray of shape (n_classes,)
        The factor of each class in that correction.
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
        The members' mean importances, scaled to sum to 1.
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
    ImbTreeClassifier : One readable tree.
    AutoImbalanceClassifier : A search that starts from this ensemble.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import FoldVotingClassifier
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = FoldVotingClassifier(random_state=0).fit(X, y)
    >>> len(model.estimators_)
    100
    >>> model.predict(X[18:21])
    array([0, 1, 1])
    """

    estimators_: list[Any]
    vote_factors_: np.ndarray
    tie_order_: np.ndarray
    _allowed: ClassVar = {
        "estimator": params.NONE | params.CLASSIFIER,
        "minority_share": params.one_of("auto") | params.real(0, 1, "()"),
        "n_rounds": params.one_of("auto") | params.integer(1),
        "voting": params.one_of("soft", "hard"),
        "objective": OBJECTIVE,
        "class_weight": params.CLASS_WEIGHT,
        "weight_kind": params.WEIGHT_KIND,
        "monotonic_cst": params.MONOTONIC_CST,
        "n_jobs": params.N_JOBS,
        "random_state": params.RANDOM_STATE,
    }

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        minority_share: float | str = "auto",
        n_rounds: int | str = "auto",
        voting: str = "soft",
        objective: str = "gmean",
        class_weight: dict | str | None = None,
        weight_kind: str = "relative",
        pos_label: Hashable = None,
        monotonic_cst: ArrayLike | dict[str, int] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.minority_share = minority_share
        self.n_rounds = n_rounds
        self.voting = voting
        self.objective = objective
        self.class_weight = class_weight
        self.weight_kind = weight_kind
        self.pos_label = pos_label
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        return with_input_of([self.estimator], super().__sklearn_tags__())

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Find the class distribution, build the folds and fit a member to each.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The table. It may hold text, dates and missing values.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row matters.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value are never on both sides of a held-out split.

        Returns
        -------
        self
            The fitted estimator.
        """
        given = read_fit(self, X, y, sample_weight, groups, nominal_features(self))
        targets, stand_ins = given.targets, given.stand_ins
        own_groups = given.groups

        trainer, class_rows = make_trainer(self, X, targets), rows_by_class(targets.codes)
        if targets.weights is not None and targets.weights.max() > HEAVY * targets.totals.min():
            trainer.targets, copies = targets.in_pieces()
            if copies is not None:
                class_rows = [np.repeat(rows, copies[rows]) for rows in class_rows]
                own_groups = np.arange(len(copies)) if own_groups is None else own_groups
        rng = np.random.default_rng(params.draw_seed(self.random_state))
        if needs_search(self):
            search = run_search(self, trainer, class_rows, rng, own_groups)
        else:
            search = no_search(self.minority_share)
        if read_objective(self.objective).measure:
            data, count = (trainer, class_rows, own_groups), partial(count_members, self)
            settings = self.voting == "hard", self._usual_costs(targets), count
            search = search._replace(curve=cross_fit_votes(search, *data, *settings))

        n_parts = count_parts(targets.totals, [len(rows) for rows in class_rows], search.share)
        folds = deal_folds(class_rows, n_parts, count_members(self, targets.totals, n_parts), rng)
        members = search.configure(trainer).fit(folds)
        samples = [fold.rows for fold in folds]
        if stand_ins is not None:
            samples = [np.isin(stand_ins, rows).nonzero()[0].astype(np.int32) for rows in samples]
        if given.positions is not None:
            samples = [given.positions[rows] for rows in samples]
        set_fitted(self, trainer.schema, targets, members, samples, n_parts, search, given.classes)
        return self

    def _widen(self, classes: np.ndarray) -> Self:
        if len(classes) > self.n_classes_:
            for member in filter(is_own_tree, self.estimators_):
                member._widen(classes)
            self.vote_factors_ = widen(self.vote_factors_, self.classes_, classes, 1)
            self.tie_order_ = widen_order(self.tie_order_, self.classes_, classes)
            super()._widen(classes)
        return self

    def get_trees(self) -> list[Tree]:
        """Return the members' trees, or none if the members are other classifiers."""
        check_is_fitted(self, "estimators_")
        return [member.tree_ for member in self.estimators_ if is_own_tree(member)]

    def _set_trees(self, trees: list[Tree]) -> None:
        self.schema_.is_shared = True  # or each member would narrow it further, in its own way
        self.estimators_ = list(map(copy.copy, self.estimators_))
        for member, tree in zip(self.estimators_, trees, strict=True):
            member.schema_, member.tree_ = self.schema_, tree

    def get_vote(self) -> Vote:
        """Return how the members' answers become the ensemble's."""
        correction = self.vote_exponent_, self.vote_factors_
        return Vote(self.voting == "hard", *correction, self._unit_costs(), self.tie_order_)

    def vote(self, X: TableLike) -> np.ndarray:
        """Return the members' mean probabilities, or shares of hard votes, before correction.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The vote for each class, in the order of `classes_`.
        """
        check_is_fitted(self, "estimators_")
        votes = collect_votes(self, self.estimators_, self.voting == "hard", X, self.n_jobs)
        if votes.shape[1] < self.n_classes_:  # other libraries' members know of no stray class
            return widen(votes, self.estimators_[0].classes_, self.classes_, 0)
        return votes

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each class's probability at the training data's base rate.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return correct(self.vote(X), self.vote_exponent_, self.vote_factors_)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' mean importances, scaled to sum to 1."""
        check_is_fitted(self, "estimators_")
        importances = np.sum([member.feature_importances_ for member in self.estimators_], axis=0)
        return importances / (importances.sum() or 1)


# The steps of a fit. `imbtree.dask` takes the same ones, on its workers.


def nominal_features(model: FoldVotingClassifier) -> Any:
    """Return the `categorical_features` by which the model reads a table."""
    return model.estimator.categorical_features if is_own_tree(model.estimator) else "auto"


def needs_search(model: FoldVotingClassifier) -> bool:
    """Tell whether the fit has anything to learn from held-out rows."""
    return model.minority_share == "auto" or model.estimator is None


def run_search(
    model: FoldVotingClassifier,
    trainer: Trainer,
    class_rows: list[np.ndarray],
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> SearchResult:
    """Choose the minority share and calibrate the vote, on rows held out of `class_rows`."""
    aims = read_objective(model.objective), model._usual_costs(trainer.targets)
    settings = model.minority_share, model.voting, *aims
    return search_shares(trainer, class_rows, groups, *settings, partial(count_members, model), rng)


def make_trainer(model: FoldVotingClassifier, X: TableLike, targets: Targets) -> Trainer:
    """Return what fits the model's members to folds of a table."""
    if model.estimator is not None:
        kind = TreeTrainer if is_own_tree(model.estimator) else OtherTrainer
        return constrain_members(kind(model.estimator, X, targets, model.n_jobs), model)
    member = _default_member(targets.totals.min(), model.weight_kind)
    trainer = TreeTrainer(member, X, targets, model.n_jobs)
    trainer.template.max_features = math.ceil(2 * math.sqrt(trainer.table.n_columns))
    if model.voting == "soft":
        trainer.smoothings = SMOOTHINGS
    return constrain_members(trainer, model)


def count_members(model: FoldVotingClassifier, totals: np.ndarray, n_parts: np.ndarray) -> int:
    """Return how many members to fit, in whole rounds."""
    n_folds = int(n_parts.max())
    if not isinstance(model.n_rounds, str):
        return model.n_rounds * n_folds
    if n_folds == 1 and model.estimator is not None and not is_random(model.estimator):
        return 1  # every round would give the same member
    wanted = np.clip(MEMBER_ROWS / (totals / n_parts).sum(), LEAST_MEMBERS, MOST_MEMBERS)
    return max(round(wanted / n_folds), 1) * n_folds


def set_fitted(
    model: FoldVotingClassifier,
    schema: Schema,
    targets: Targets,
    members: list[Any],
    samples: list[np.ndarray],
    n_parts: np.ndarray,
    search: SearchResult,
    classes: np.ndarray,
) -> None:
    """Set every fitted attribute, once nothing can fail. `classes` includes the strays."""
    model._remember(schema, targets)
    model.estimators_, model.estimators_samples_ = members, samples
    model.minority_share_, model.search_results_ = search.share, search.results
    correction = Correction(targets.totals, n_parts, search.exponent, search.offsets)
    model.vote_exponent_, model.vote_factors_ = correction.exponent, correction.factors
    if targets.class_scales is not None:
        model.vote_factors_ *= targets.class_scales
    model._set_costs(targets, search.cost, search.curve)
    model._widen(classes)


def _default_member(n_rare: float, weight_kind: str) -> ImbTreeClassifier:
    """An unpruned tree with random cuts. The vote does the smoothing that pruning would."""
    return ImbTreeClassifier(
        criterion="entropy",
        splitter="random",
        pruning=None,
        min_samples_leaf=1,
        min_samples_split=int(np.clip(n_rare, 2, 5)),
        balance=0,
        weight_kind=weight_kind,
        coverage=0,
        smoothing=SMOOTHINGS[0],
    )
