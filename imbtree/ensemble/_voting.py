"""The fold-voting ensemble."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from imbtree import _tree
from imbtree._data.checks import warn_if_reordered
from imbtree._data.schema import Schema
from imbtree._data.targets import Targets, read_targets
from imbtree._holdout.decisions import check_costs, decision_scores, read_class_weight, unit_costs
from imbtree._holdout.folds import read_groups, rows_by_class
from imbtree._holdout.identical import merge_copies
from imbtree._holdout.objectives import OBJECTIVES
from imbtree._utils import params
from imbtree.ensemble._correction import Correction, correct
from imbtree.ensemble._distribution import Search, no_search, search_shares
from imbtree.ensemble._folds import count_parts, deal_folds
from imbtree.ensemble._members import (
    Courtroom,
    OtherTrainer,
    Trainer,
    TreeTrainer,
    is_own_tree,
    is_random,
)
from imbtree.ensemble._wrapping import with_input_of
from imbtree.tree import ImbTreeClassifier, stray_probe
from imbtree.tree._base import TableClassifier
from imbtree.tree._strays import widen, widen_order, without_strays

# n_rounds="auto" aims at this many rows over all members: large folds need fewer to steady a vote.
MEMBER_ROWS, LEAST_MEMBERS, MOST_MEMBERS = 300_000, 40, 100
# If a row has this much of the rarest class's weight, rows are dealt as copies. Dealt whole, the
# heavy rows of a table of counts would each be missing from most folds.
HEAVY = 1 / 16
SMOOTHINGS = (0.5, 2.0, 8.0, 32.0)  # of the default member: little on clean data, much on noise


class FoldVotingClassifier(MetaEstimatorMixin, TableClassifier):
    """A vote of models that each see all the minority rows and one part of the majority.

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
    voting : {"soft", "hard"}, default="soft"
        Average the members' probabilities (or the softmax of their `decision_function`), or count
        their predictions.
    objective : {"gmean", "f2", "f1"}, default="gmean"
        What `predict` aims at. It sets `class_costs_`, from held-out rows where there are any, and
        does not change the probabilities.
    class_weight : dict or "balanced", optional
        Sets the costs directly, in place of `objective`.
    weight_kind : {"relative", "frequency"}, default="relative"
        Relative weights say how much a row matters: their unit changes nothing, and evidence is
        counted in rows. Under "frequency", weight k equals k copies of the row.
    pos_label : label, optional
        The class that `objective` and the exports are about. By default it has the fewest rows.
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
    vote_exponent_, vote_factors_ : float, ndarray of shape (n_classes,)
        `predict_proba` is `vote(X) ** vote_exponent_ * vote_factors_`, scaled to sum to 1.
    class_costs_, tie_order_ : ndarray of shape (n_classes,)
        `predict` takes the greatest cost x probability, with near-ties as in `Tree`.
    imbalance_ratio_, pos_label_, classes_, schema_, feature_importances_
        As for the trees.
    """

    _allowed: ClassVar = {
        "estimator": params.NONE | params.CLASSIFIER,
        "minority_share": params.one_of("auto") | params.real(0, 1, "()"),
        "n_rounds": params.one_of("auto") | params.integer(1),
        "voting": params.one_of("soft", "hard"),
        "objective": params.one_of(*OBJECTIVES),
        "class_weight": params.CLASS_WEIGHT,
        "weight_kind": params.WEIGHT_KIND,
        "n_jobs": params.N_JOBS,
        "random_state": params.RANDOM_STATE,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        minority_share: float | str = "auto",
        n_rounds: int | str = "auto",
        voting: str = "soft",
        objective: str = "gmean",
        class_weight: dict | str | None = None,
        weight_kind: str = "relative",
        pos_label: Any = None,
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
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        return with_input_of([self.estimator], super().__sklearn_tags__())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the class distribution, build the folds and fit a member to each.

        `X`, `y` and `sample_weight` are as for the trees. Rows that share a value of `groups` are
        never on both sides of a held-out split.
        """
        params.check_params(self, self._allowed)
        given = read_targets(y, sample_weight, self.weight_kind, self.pos_label)
        warn_if_reordered(X, y, sample_weight)
        read_class_weight(self.class_weight, given)
        nominal = self.estimator.categorical_features if is_own_tree(self.estimator) else "auto"
        targets = without_strays(self, X, given, lambda: stray_probe(nominal))
        positions = np.arange(targets.n_rows) if targets.rows is None else targets.rows
        groups, stand_ins = read_groups(groups, targets), None
        if not targets.is_relative:
            targets, groups, stand_ins = merge_copies(X, targets, groups)

        trainer, class_rows = self._trainer(X, targets), rows_by_class(targets.codes)
        if targets.weights is not None and targets.weights.max() > HEAVY * targets.totals.min():
            trainer.targets, copies = targets.in_pieces()
            if copies is not None:
                class_rows = [np.repeat(rows, copies[rows]) for rows in class_rows]
                groups = np.arange(len(copies)) if groups is None else groups
        rng = np.random.default_rng(params.draw_seed(self.random_state))
        if self._needs_search():
            search = self._search(trainer, class_rows, rng, groups)
        else:
            search = no_search(self.minority_share)

        n_parts = count_parts(targets.totals, [len(rows) for rows in class_rows], search.share)
        folds = deal_folds(class_rows, n_parts, self._count_members(targets.totals, n_parts), rng)
        members = search.settle(trainer).fit(folds)
        samples = [fold.rows for fold in folds]
        if stand_ins is not None:
            samples = [np.isin(stand_ins, rows).nonzero()[0].astype(np.int32) for rows in samples]
        if targets.rows is not None:
            samples = [positions[rows] for rows in samples]
        self._assemble(trainer.schema, targets, members, samples, n_parts, search)
        return self._widen(given.classes)

    def _needs_search(self) -> bool:
        return self.minority_share == "auto" or self.estimator is None

    def _search(
        self,
        trainer: Trainer,
        class_rows: list[np.ndarray],
        rng: np.random.Generator,
        groups: np.ndarray | None = None,
    ) -> Search:
        settings = self.minority_share, self.voting, OBJECTIVES[self.objective]
        return search_shares(trainer, class_rows, groups, *settings, self._count_members, rng)

    def _trainer(self, X: Any, targets: Targets) -> Trainer:
        if self.estimator is not None:
            kind = TreeTrainer if is_own_tree(self.estimator) else OtherTrainer
            return kind(self.estimator, X, targets, self.n_jobs)
        member = default_member(targets.totals.min(), self.weight_kind)
        trainer = TreeTrainer(member, X, targets, self.n_jobs)
        trainer.template.max_features = math.ceil(2 * math.sqrt(trainer.schema.n_features))
        if self.voting == "soft":
            trainer.smoothings = SMOOTHINGS
        return trainer

    def _count_members(self, totals: np.ndarray, n_parts: np.ndarray) -> int:
        n_folds = int(n_parts.max())
        if not isinstance(self.n_rounds, str):
            return self.n_rounds * n_folds
        if n_folds == 1 and self.estimator is not None and not is_random(self.estimator):
            return 1  # every round would give the same member
        wanted = np.clip(MEMBER_ROWS / (totals / n_parts).sum(), LEAST_MEMBERS, MOST_MEMBERS)
        return max(round(wanted / n_folds), 1) * n_folds

    def _assemble(
        self,
        schema: Schema,
        targets: Targets,
        members: list[Any],
        samples: list[np.ndarray],
        n_parts: np.ndarray,
        search: Search,
    ) -> Self:
        """Set every fitted attribute, once nothing can fail."""
        self._remember(schema, targets)
        self.estimators_, self.estimators_samples_ = members, samples
        self.minority_share_, self.search_results_ = search.share, search.results
        correction = Correction(targets.totals, n_parts, search.exponent, search.offsets)
        self.vote_exponent_, self.vote_factors_ = correction.exponent, correction.factors
        if targets.class_scales is not None:
            self.vote_factors_ *= targets.class_scales
        costs = read_class_weight(self.class_weight, targets)
        if costs is None and search.cost is not None:
            costs = unit_costs(np.where(np.arange(2) == targets.positive, search.cost, 1.0))
        elif costs is None:
            costs = OBJECTIVES[self.objective].costs(targets.masses, targets.positive)
        self.class_costs_, self.tie_order_ = costs, targets.tie_order
        self._courtroom = Courtroom()
        return self

    def _widen(self, classes: np.ndarray) -> Self:
        if len(classes) > self.n_classes_:
            for member in filter(is_own_tree, self.estimators_):
                member._widen(classes)
            self.vote_factors_ = widen(self.vote_factors_, self.classes_, classes, 1)
            self.tie_order_ = widen_order(self.tie_order_, self.classes_, classes)
            super()._widen(classes)
        return self

    def vote(self, X: Any) -> np.ndarray:
        """Return the members' mean probabilities, or shares of hard votes, before correction."""
        check_is_fitted(self, "estimators_")
        jury = self._courtroom.seat(self.estimators_, self.voting == "hard")
        votes = jury.poll(jury.read(X, self), self.n_jobs)
        if votes.shape[1] < self.n_classes_:  # other libraries' members know of no stray class
            return widen(votes, self.estimators_[0].classes_, self.classes_, 0)
        return votes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability at the training data's base rate."""
        return correct(self.vote(X), self.vote_exponent_, self.vote_factors_)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the greatest cost x probability for each row."""
        chosen = self._decide(self.predict_proba(X))[1]
        return self.classes_[chosen]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return scores that agree with `predict`: log(cost x probability) for each class.

        With two classes there is one column, which is positive where `classes_[1]` is predicted.
        """
        probabilities = self.predict_proba(X)
        return decision_scores(probabilities, *self._decide(probabilities))

    def _decide(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        costs = unit_costs(check_costs(self.class_costs_, self.n_classes_))
        return costs, _tree.decide(np.ascontiguousarray(probabilities), costs, self.tie_order_)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' mean importances, scaled to sum to 1."""
        check_is_fitted(self, "estimators_")
        importances = np.sum([member.feature_importances_ for member in self.estimators_], axis=0)
        return importances / (importances.sum() or 1)


def default_member(n_rare: float, weight_kind: str) -> ImbTreeClassifier:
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
