"""One complete way to model a table: its columns, sampling, learner, scaling and decision rule."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils.validation import check_is_fitted

from imbtree._data import TableLike, Targets, align_table
from imbtree._holdout import (
    Sample,
    Scaling,
    check_costs,
    decision_scores,
    find_strays,
    fit_sample,
    log_scores,
    read_sample,
    rows_by_class,
    take_columns,
    unscaled,
)
from imbtree._utils.estimators import seeded, with_weight_kind
from imbtree.ensemble import FoldVotingClassifier
from imbtree.model_selection._ranking import best_columns, narrowed, score_columns
from imbtree.tree import TableClassifier, mark_strays

SAMPLINGS = ("none", "under", "over", "folds")


class TunedModel(MetaEstimatorMixin, TableClassifier):
    """What `AutoImbalanceClassifier` chose. A clone of it fits again with no search.

    Parameters
    ----------
    estimator : classifier
        The learner, with its settings.
    sampler : {"none", "under", "over", "folds"} or object with `fit_resample`
        "under" drops rows of the larger classes, "over" repeats those of the smaller ones, and
        "folds" votes as `FoldVotingClassifier` does.
    minority_share : float, default=0.5
        What the named samplers aim at, as in `FoldVotingClassifier`.
    n_columns : int, optional
        How many columns to keep, ranked as by `IASelector`. By default all.
    scaling : Scaling, optional
        Turns the learner's scores into probabilities at the base rate. By default its own
        probabilities stand.
    payoffs : ndarray of shape (n_classes, n_classes), optional
        `predict` takes the greatest of `predict_proba(X) @ payoffs`, or by default the learner's.
    weight_kind : {"relative", "frequency"}, default="relative"
        As for the trees. It replaces that of the learner.
    random_state : int, default=0
        Seeds the ranking, the sampling, and any part whose own `random_state` is None.

    Attributes
    ----------
    estimator_ : classifier
        The fitted learner. Its own `predict` knows nothing of `scaling` and `payoffs`.
    columns_ : ndarray of int
        The positions of the columns that it sees.
    class_prior_ : ndarray of shape (n_classes,)
        The base rates.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        sampler: Any = "none",
        minority_share: float = 0.5,
        n_columns: int | None = None,
        scaling: Scaling | None = None,
        payoffs: np.ndarray | None = None,
        weight_kind: str = "relative",
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.minority_share = minority_share
        self.n_columns = n_columns
        self.scaling = scaling
        self.payoffs = payoffs
        self.weight_kind = weight_kind
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Select the columns, sample the rows and fit the learner."""
        kind, pos_label = self.weight_kind, getattr(self.estimator, "pos_label", None)
        schema, targets, sample = read_sample(X, y, sample_weight, groups, kind, pos_label)
        targets = mark_strays(X, targets, pos_label)
        model, columns = seeded(self._learner(), self.random_state), np.arange(schema.n_features)
        with_weight_kind(model, "frequency" if self.sampler == "over" else kind)
        if self.n_columns is not None:
            columns = best_columns(score_columns(sample, self.random_state, kind), self.n_columns)
            model, sample = narrowed(model, sample.table, columns), sample.narrow(columns)
        model = fit_sample(model, self._resample(sample, targets))
        if len(lost := np.setdiff1d(targets.classes, model.classes_)):
            raise ValueError(f"The sampler left no row of the class {lost.item(0)!r}.")

        self._remember(schema, targets)
        self.estimator_, self.columns_, self.tie_order_ = model, columns, targets.tie_order
        self.class_prior_ = targets.masses / targets.masses.sum()
        return self

    @property
    def class_costs_(self) -> np.ndarray:
        """The cost of missing a row of each class. Assigning it replaces `payoffs`."""
        check_is_fitted(self, "estimator_")
        if self.payoffs is None:
            return getattr(self.estimator_, "class_costs_", np.ones(self.n_classes_))
        if np.count_nonzero(self.payoffs) > np.count_nonzero(self.payoffs.diagonal()):
            raise AttributeError("These payoffs do not come down to one cost for each class.")
        return self.payoffs.diagonal()

    @class_costs_.setter
    def class_costs_(self, costs: ArrayLike) -> None:
        self.payoffs = np.diag(check_costs(costs, self.n_classes_))

    def _learner(self) -> BaseEstimator:
        if self.sampler != "folds":
            return self.estimator
        if isinstance(self.estimator, FoldVotingClassifier):
            copy = seeded(self.estimator, self.random_state)
            return copy.set_params(minority_share=self.minority_share)
        return FoldVotingClassifier(self.estimator, minority_share=self.minority_share, n_rounds=1)

    def _resample(self, sample: Sample, targets: Targets) -> Sample:
        if not isinstance(self.sampler, str):
            copies, sampler = sample.as_copies(), self.sampler
            if hasattr(sampler, "get_params"):
                sampler = seeded(sampler, self.random_state)
            table, labels = sampler.fit_resample(copies.table, copies.labels)
            return Sample(table, np.asarray(labels))
        if self.sampler in ("none", "folds"):
            return sample
        totals, odds = targets.totals, self.minority_share / (1 - self.minority_share)
        is_stray = find_strays(targets)
        if self.sampler == "over":
            # As frequencies, weights repeat rows without taking memory.
            repeats = np.where(is_stray, 1, np.maximum(totals.max() * odds / totals, 1))
            weights = 1 if targets.weights is None else targets.weights
            return sample._replace(weights=repeats[targets.codes] * weights)
        rng, n_rare = np.random.default_rng(self.random_state), totals[~is_stray].min()
        kept = [
            rng.permutation(rows)[: max(round(len(rows) * n_rare / odds / total), 1)]
            for rows, total in zip(rows_by_class(targets.codes), totals, strict=True)
        ]
        return sample.take(np.sort(np.concatenate(kept)))

    def _kept_columns(self, X: TableLike) -> Any:
        check_is_fitted(self, "estimator_")
        table = align_table(X, self.schema_, type(self).__name__)
        return table if self.n_columns is None else take_columns(table, self.columns_)

    def raw_scores(self, X: TableLike) -> np.ndarray:
        """Return the learner's scores on the scale of log-odds, before `scaling`."""
        table = self._kept_columns(X)
        return log_scores(self.estimator_, table, self.class_prior_)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each class's probability at the training data's base rate."""
        if self.scaling is None and hasattr(self.estimator, "predict_proba"):
            table = self._kept_columns(X)
            return self.estimator_.predict_proba(table)
        scores = self.raw_scores(X)
        return (self.scaling or unscaled(self.n_classes_)).probabilities(scores)

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the class with the greatest expected payoff for each row."""
        if self.payoffs is None:
            table = self._kept_columns(X)
            return self.estimator_.predict(table)
        chosen = self._decide(self.predict_proba(X) @ self.payoffs)
        return self.classes_[chosen]

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Return the log of the expected payoff, or for two classes its lead for `classes_[1]`."""
        probabilities = self.predict_proba(X)
        if self.payoffs is None:
            chosen = np.searchsorted(self.classes_, self.predict(X))
            return decision_scores(probabilities, self.class_costs_, chosen)
        values = probabilities @ self.payoffs
        return decision_scores(values, np.ones(self.n_classes_), self._decide(values))

    def _decide(self, values: np.ndarray) -> np.ndarray:
        return self.tie_order_[values[:, self.tie_order_].argmax(axis=1)]
