"""The choice of learner, sampling, settings and threshold for one table."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from imbtree._data import TableLike, Targets
from imbtree._holdout import (
    CV,
    OBJECTIVE,
    SCORING,
    Curve,
    OperatingPoint,
    Sample,
    check_pair,
    cross_fitted_curve,
    find_strays,
    fit_sample,
    objective_for,
    prior_payoffs,
    read_costs,
    read_objective,
    read_sample,
    split_rows,
)
from imbtree._utils import params
from imbtree._utils.estimators import draw_small_seed, weight_kind_of, with_input_of
from imbtree.model_selection._candidate import SAMPLINGS, TunedModel
from imbtree.model_selection._learners import gather_learners
from imbtree.model_selection._search import CandidateSearch
from imbtree.tree import TableClassifier, mark_strays

MANY_RARE_ROWS = 100  # from here on, three folds tell candidates apart as well as five

_ESTIMATORS = params.Allowed(
    lambda value: (
        isinstance(
            models := [*value.values()] if isinstance(value, Mapping) else value, list | tuple
        )
        and all(map(params.CLASSIFIER.contains, models))
    ),
    "a list of classifiers or a dict of them by name",
)
_SAMPLERS = params.Allowed(
    lambda value: (
        isinstance(value, list | tuple)
        and all(
            params.one_of(*SAMPLINGS).contains(sampler)
            or (hasattr(sampler, "fit_resample") and not isinstance(sampler, type))
            for sampler in value
        )
    ),
    f"a list of {', '.join(map(repr, SAMPLINGS))} and objects with fit_resample",
)


class AutoImbalanceClassifier(MetaEstimatorMixin, TableClassifier):
    """Pick the learner, sampling, settings, columns and threshold that suit one table.

    Candidates are cross-validated on shared folds, and one replaces the baseline only if its gain
    is clearly more than its standard error. Sampling and selection see training folds only.

    Parameters
    ----------
    scoring : str or scorer, default="bgm"
        A name from `imbtree.metrics` or scikit-learn, or a scorer. Under a target such as
        "recall>=0.95", average precision picks the winner, and the target then sets its threshold.
    cost_matrix : array-like of shape (n_classes, n_classes), optional
        The cost of each true class (row) being predicted as each class (column), in sorted order
        or labelled in a pandas frame. It replaces `scoring` by minus the mean cost.
    estimators : list or dict of classifiers, optional
        The baseline's rivals, by name if a dict. They get the table as it was passed. By default
        "tree" (`ImbTreeClassifier`), "C4.5", "boosting" (`FoldBoostingClassifier`, for up to three
        classes) and "linear" (a logistic regression).
    samplers : list, optional
        Any of "none", "under", "over" and "folds", and objects with `fit_resample`. If it has
        none of the four names, all four are tried as well.
    param_grids : dict, optional
        By a learner's name, the settings to try if it leads, as for `GridSearchCV`. imbtree's own
        learners have a few by default.
    baseline : classifier, optional
        What is kept unless evidence says otherwise. By default `FoldVotingClassifier`.
    cv : int, splitter or list of (train, test) rows, optional
        By default 5 stratified folds, or 3 if the rarest class has 100 rows.
    n_jobs : int, optional
        Threads for the folds. The model does not depend on it.
    verbose : bool, optional
        Whether to show progress. By default it is shown if standard error is a terminal.
    random_state : int or RandomState, optional
        Seeds the folds, and any learner or sampler whose own `random_state` is None.

    Attributes
    ----------
    best_estimator_ : TunedModel
        The winner, fitted to all rows. It predicts as the tuner does, and its `estimator_` is the
        fitted learner.
    leaderboard_ : DataFrame
        A row for each candidate, the winner first: its `learner`, `sampling`, `minority_share`,
        `settings`, `n_features` and `ia`; its held-out `score`; its `gain` on the baseline, with
        the standard `error`; the `stage` that proposed it; and the `failure`, if it raised one.
    best_score_ : float
        The winner's held-out score, which the choosing flatters. NaN if no two classes have 2
        rows, when the baseline is fitted with no search.
    threshold_ : float or None
        With two classes, the probability of `pos_label_` above which it is predicted.
    operating_point_ : OperatingPoint
        That threshold, and the `recall`, `precision` and `flagged_share` to expect there. It is
        absent if a `cost_matrix` prices one class's mistakes differently.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    pos_label_ : label
        The positive class.
    imbalance_ratio_ : float
        The rows of the largest class over those of the rarest.

    See Also
    --------
    FoldVotingClassifier : The default baseline.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from imbtree import AutoImbalanceClassifier
    >>> X, y = make_classification(200, 5, weights=[0.9], class_sep=3, flip_y=0, random_state=0)
    >>> model = AutoImbalanceClassifier("f1", cv=3, random_state=0).fit(X, y)
    >>> model.leaderboard_["learner"].iloc[0]
    'ensemble'
    >>> model.score(X, y) > 0.95
    True
    """

    _allowed: ClassVar = {
        "scoring": SCORING | OBJECTIVE,
        "estimators": params.NONE | _ESTIMATORS,
        "samplers": params.NONE | _SAMPLERS,
        "param_grids": params.NONE | params.instance_of(Mapping, "a dict of grids by name"),
        "baseline": params.NONE | params.CLASSIFIER,
        "cv": params.NONE | CV,
        "n_jobs": params.N_JOBS,
        "verbose": params.NONE | params.BOOLEAN | params.integer(0),
        "random_state": params.RANDOM_STATE,
    }

    def __init__(
        self,
        scoring: Any = "bgm",
        *,
        cost_matrix: Any = None,
        estimators: Any = None,
        samplers: Any = None,
        param_grids: Mapping[str, Any] | None = None,
        baseline: BaseEstimator | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.scoring = scoring
        self.cost_matrix = cost_matrix
        self.estimators = estimators
        self.samplers = samplers
        self.param_grids = param_grids
        self.baseline = baseline
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        return with_input_of([self.baseline], super().__sklearn_tags__())

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search, and fit the winner to all rows.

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
        params.check_params(self)
        rivals = (
            self.estimators.values() if isinstance(self.estimators, Mapping) else self.estimators
        )
        kind = weight_kind_of([self.baseline, *(rivals or ())])
        pos_label = getattr(self.baseline, "pos_label", None)
        schema, targets, sample = read_sample(X, y, sample_weight, groups, kind, pos_label)
        scoring, target = self.scoring, None
        if self.cost_matrix is None:
            if not SCORING.contains(scoring):
                scoring, target = "ap", scoring
                check_pair(read_objective(target), len(targets.classes))
            targets = mark_strays(X, targets, pos_label)
        else:
            scoring = read_costs(self.cost_matrix, targets.classes)
        n_classes = int((~find_strays(targets)).sum())
        learners = gather_learners(
            self.baseline,
            self.estimators,
            self.param_grids,
            sample.table,
            n_classes,
            objective_for(scoring),
        )
        samplers = list(self.samplers or ())
        if not any(isinstance(sampler, str) for sampler in samplers):
            samplers = [*SAMPLINGS, *samplers]
        cv, seed = self.cv, draw_small_seed(self.random_state)
        if cv is None:
            n_rare = np.bincount(targets.codes)[~find_strays(targets)].min()
            cv = 5 if n_rare < MANY_RARE_ROWS else 3
        splits = split_rows(cv, X, y, groups, targets, seed)

        search = CandidateSearch(
            learners, samplers, scoring, sample, targets, splits, seed, self.n_jobs
        )
        hidden = None if self.verbose is None else not self.verbose
        with tqdm(desc="Tuning", unit=" candidates", disable=hidden, leave=False) as bar:
            for stage in search.run():
                bar.set_postfix_str(stage, refresh=False)
                bar.update()
        winner, leaderboard = search.ranking()[0], search.leaderboard()
        _, scaling, decision, _, curve = search.outcomes[winner]
        payoffs = decision.payoffs if decision else prior_payoffs(scoring, targets)
        best = search.model(winner).set_params(scaling=scaling, payoffs=payoffs)
        best.fit(X, y, sample_weight, groups)
        if target and curve and hasattr(best.estimator_, "tree_"):
            curve = _tree_curve(best, sample, targets, curve)
        best.pos_label_ = targets.classes[targets.positive]
        if hasattr(best, "class_costs_"):
            best._aim(curve, target)  # noqa: SLF001

        self._remember(schema, targets)
        self.best_estimator_, self.leaderboard_ = best, leaderboard
        self.best_score_ = float(leaderboard["score"].iloc[0])
        return self

    @property
    def operating_point_(self) -> OperatingPoint:
        """The threshold, and the recall, precision and flagged share to expect there."""
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.operating_point_

    @property
    def threshold_(self) -> float | None:
        """With two classes, the probability of `pos_label_` above which it is predicted."""
        return self.operating_point_.threshold if self.n_classes_ == 2 else None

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
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict_proba(X)

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the class that the tuned decision rule gives each row.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted classes.
        """
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict(X)

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Return the log of the expected payoff, or for two classes its lead for `classes_[1]`.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            One column for two classes, and otherwise one for each.
        """
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.decision_function(X)


def _tree_curve(best: TunedModel, sample: Sample, targets: Targets, pooled: Curve) -> Curve | None:
    """The folds' trees had other leaves, so their pooled scores would misplace a threshold."""

    def refit(train: np.ndarray, scored: np.ndarray) -> np.ndarray:
        return fit_sample(clone(best), sample.take(train)).predict_proba(sample.table)[scored]

    rows, fitted = np.arange(len(targets.codes)), best.predict_proba(sample.table)
    return cross_fitted_curve(refit, targets, rows, sample.groups, pooled.rival_costs, fitted)
