"""One complete way to model a table: its columns, sampling, learner, scaling and decision rule."""

from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from imbtree._base import TableClassifier
from imbtree._holdout.folds import rows_by_class
from imbtree._holdout.sample import Sample, fit_sample, read_sample, take_columns
from imbtree._holdout.scaling import Scaling, log_scores, unscaled
from imbtree._input.columns import align_table
from imbtree._input.targets import Targets
from imbtree._tuning.ranking import best_columns, score_columns
from imbtree._wrapping import narrowed, seeded
from imbtree.ensemble import FoldVotingClassifier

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
        estimator: Any,
        *,
        sampler: Any = "none",
        minority_share: float = 0.5,
        n_columns: int | None = None,
        scaling: Scaling | None = None,
        payoffs: np.ndarray | None = None,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.minority_share = minority_share
        self.n_columns = n_columns
        self.scaling = scaling
        self.payoffs = payoffs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select the columns, sample the rows and fit the learner."""
        schema, targets, sample = read_sample(X, y, sample_weight, groups)
        model, columns = seeded(self._learner(), self.random_state), np.arange(schema.n_features)
        if self.n_columns is not None:
            columns = best_columns(score_columns(sample, self.random_state), self.n_columns)
            model, sample = narrowed(model, sample.table, columns), sample.narrow(columns)
        model = fit_sample(model, self._resample(sample, targets))
        if len(lost := np.setdiff1d(targets.classes, model.classes_)):
            raise ValueError(f"The sampler left no row of the class {lost.item(0)!r}.")

        self._remember(schema, targets)
        self.estimator_, self.columns_, self.tie_order_ = model, columns, targets.tie_order
        self.class_prior_ = targets.totals / targets.totals.sum()
        return self

    def _learner(self) -> Any:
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
        if self.sampler == "none":
            return sample
        if self.sampler == "folds":
            takes_weights = has_fit_parameter(self.estimator, "sample_weight")
            return sample if takes_weights else sample.as_copies()
        totals, odds = targets.totals, self.minority_share / (1 - self.minority_share)
        if self.sampler == "over":
            # Weights are frequencies, so they repeat rows without taking memory.
            repeats = np.maximum(totals.max() * odds / totals, 1)[targets.codes]
            weights = repeats if sample.weights is None else repeats * sample.weights
            return sample._replace(weights=weights)
        rng = np.random.default_rng(self.random_state)
        kept = [
            rng.permutation(rows)[: max(round(len(rows) * totals.min() / odds / total), 1)]
            for rows, total in zip(rows_by_class(targets.codes), totals, strict=True)
        ]
        return sample.take(np.sort(np.concatenate(kept)))

    def _kept_columns(self, X: Any) -> Any:
        check_is_fitted(self, "estimator_")
        table = align_table(X, self.schema_, type(self).__name__)
        return table if self.n_columns is None else take_columns(table, self.columns_)

    def raw_scores(self, X: Any) -> np.ndarray:
        """Return the learner's scores on the scale of log-odds, before `scaling`."""
        table = self._kept_columns(X)
        return log_scores(self.estimator_, table, self.class_prior_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability at the training data's base rate."""
        if self.scaling is None and hasattr(self.estimator, "predict_proba"):
            table = self._kept_columns(X)
            return self.estimator_.predict_proba(table)
        scores = self.raw_scores(X)
        return (self.scaling or unscaled(self.n_classes_)).probabilities(scores)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the greatest expected payoff for each row."""
        if self.payoffs is None:
            table = self._kept_columns(X)
            return self.estimator_.predict(table)
        values = self.predict_proba(X) @ self.payoffs
        return self.classes_[self.tie_order_[values[:, self.tie_order_].argmax(axis=1)]]
