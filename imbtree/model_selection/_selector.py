"""Feature selection toward a ratio of instances to attributes."""

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from imbtree._data import TableLike, Targets, align_table, as_frame, plain_numbers
from imbtree._holdout import (
    CV,
    SCORING,
    PooledMetric,
    Predictions,
    Sample,
    Split,
    fit_sample,
    held_out_rows,
    pool,
    predict_rows,
    read_sample,
    run_splits,
    split_rows,
    standard_error,
    take_columns,
)
from imbtree._utils import params
from imbtree._utils.estimators import draw_small_seed, seeded, weight_kind_of, with_input_of
from imbtree._utils.extras import import_extra
from imbtree.model_selection._ranking import best_columns, narrowed, score_columns
from imbtree.tree import ImbTreeClassifier, TableClassifier, mark_strays

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_SIZES = 16  # at most, on a geometric scale from one column to all


class IASelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Keep the columns that do a classifier most good.

    The number kept is the rows over the IA, which is the ratio of instances to attributes.

    Parameters
    ----------
    estimator : classifier, optional
        The classifier whose best IA is searched for. The default is `ImbTreeClassifier`.
    target_ia : float or "auto", default="auto"
        The IA to reach. "auto" cross-validates the classifier from one column to all, and keeps
        all if no two classes have 2 rows.
    scoring : str or scorer, default="gmean"
        A name from `imbtree.metrics` or scikit-learn, or a scorer.
    cv : int, splitter or list of (train, test) rows, default=5
        The folds of the search. Each ranks the columns afresh, on its training rows.
    n_jobs : int, optional
        Threads for the folds. The selection does not depend on it.
    random_state : int or RandomState, optional
        Seeds the ranking, the folds, and the classifier if its own `random_state` is None.

    Attributes
    ----------
    support_ : ndarray of bool
        Whether each column is kept.
    n_features_ : int
        The number of columns kept.
    ia_ : float
        The IA that they give.
    scores_ : ndarray of shape (n_features_in_,)
        The columns' importances in a `FoldVotingClassifier`, by which they are ranked.
    curve_ : dict of ndarray
        For each `n_features` tried: its `ia`, its held-out `score` and that score's standard
        `error`. Empty columns if there was no search.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a frame whose names are all strings.

    See Also
    --------
    imbtree.metrics.instances_per_attribute : The IA of a table.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import IASelector
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> selector = IASelector(target_ia=190, random_state=0).fit(X, y)
    >>> X.shape, selector.transform(X).shape
    ((569, 30), (569, 3))
    """

    _allowed: ClassVar = {
        "estimator": params.NONE | params.CLASSIFIER,
        "target_ia": params.one_of("auto") | params.real(0, ends="()"),
        "scoring": SCORING,
        "cv": CV,
        "n_jobs": params.N_JOBS,
        "random_state": params.RANDOM_STATE,
    }
    feature_names_in_ = TableClassifier.feature_names_in_

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        target_ia: float | str = "auto",
        scoring: Any = "gmean",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.target_ia = target_ia
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return with_input_of([self.estimator], tags)

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Rank the columns, and find or take the IA.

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
        kind = weight_kind_of([self.estimator])
        pos_label = getattr(self.estimator, "pos_label", None)
        schema, targets, sample = read_sample(X, y, sample_weight, groups, kind, pos_label)
        targets = mark_strays(X, targets, pos_label)
        seed, n_rows = draw_small_seed(self.random_state), float(targets.totals.sum())
        scores = score_columns(sample, seed, kind)

        n_kept, sizes, replicates = schema.n_features, np.empty(0, np.intp), np.empty((0, 1))
        if not isinstance(self.target_ia, str):
            n_kept = max(round(min(n_rows / self.target_ia, n_kept)), 1)
        elif splits := split_rows(self.cv, X, y, groups, targets, seed):
            sizes = np.unique(np.geomspace(1, n_kept, N_SIZES).round().astype(np.intp))
            replicates, best = self._search(sizes, sample, targets, splits, seed)
            n_kept = int(sizes[best])

        self.schema_, self.n_features_in_, self.scores_ = schema, schema.n_features, scores
        self.support_ = np.isin(np.arange(len(scores)), best_columns(scores, n_kept))
        self.n_features_, self.ia_ = n_kept, n_rows / n_kept
        self.curve_ = {
            "n_features": sizes,
            "ia": n_rows / sizes,
            "score": replicates[:, 0],
            "error": np.array([standard_error(each) for each in replicates]),
        }
        return self

    def _search(
        self, sizes: np.ndarray, sample: Sample, targets: Targets, splits: list[Split], seed: int
    ) -> tuple[np.ndarray, int]:
        """Return the classifier's held-out replicates with each number of columns, and the best."""
        metric = PooledMetric(self.scoring, sample, targets, held_out_rows(splits))
        template = seeded(ImbTreeClassifier() if self.estimator is None else self.estimator, seed)
        task = partial(_try_sizes, template, sizes, seed, metric.scorer is not None)
        folds = run_splits(((task, split) for split in splits), sample, self.n_jobs)
        pooled = [pool(parts) for parts in zip(*folds, strict=True)]
        replicates = np.array([metric.replicates(predictions) for predictions in pooled])
        # One small class that is never found makes every G-mean 0, so ties need a second measure.
        mean_recall = PooledMetric("balanced_accuracy", sample, targets, metric.rows)
        mean_recalls = np.array([mean_recall.score(predictions) for predictions in pooled])
        return replicates, int(np.lexsort((-mean_recalls, -replicates[:, 0]))[0])

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def transform(self, X: TableLike) -> Any:
        """Return the kept columns as they are. A frame stays a frame, with its types and gaps.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        array, sparse matrix or frame of shape (n_samples, n_features_)
            The kept columns.
        """
        columns = self.get_support(indices=True)
        kept = take_columns(align_table(X, self.schema_, type(self).__name__), columns)
        if isinstance(X, list | tuple) and (numbers := plain_numbers(kept)) is not None:
            return numbers
        # What follows in a pipeline was fitted to an array if this was.
        is_surprise = as_frame(kept) is not None and self.schema_.frame_names is None
        return np.asarray(kept) if is_surprise else kept

    def plot_curve(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the held-out score against IA, with one standard error, and return the Axes."""
        check_is_fitted(self, "curve_")
        ia, score, error = (self.curve_[name] for name in ("ia", "score", "error"))
        if not len(ia):
            raise ValueError("There is no curve: it needs target_ia='auto' and rows to hold out.")
        if ax is None:
            _, ax = import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")
        ax.fill_between(ia, score - error, score + error, color="C0", alpha=0.15, linewidth=0)
        ax.plot(ia, score, marker="o", color="C0", markersize=4, label="held out")
        kept = f"kept: {self.n_features_} of {self.n_features_in_} columns"
        ax.axvline(self.ia_, color="C1", linestyle="--", label=kept)
        metric = self.scoring if isinstance(self.scoring, str) else "score"
        ax.set(xscale="log", xlabel="Instances per attribute (IA)", ylabel=metric)
        ax.set_xticks(ia[::2], [f"{x:,.0f}" if x >= 10 else f"{x:.2g}" for x in ia[::2]])
        ax.minorticks_off()
        ax.legend(frameon=False)
        return ax


def _try_sizes(
    template: BaseEstimator, sizes: np.ndarray, seed: int, scored: bool, train: Sample, test: Sample
) -> list[Predictions]:
    """Rank the columns on the training rows, and predict with each number of the best."""
    ranks = score_columns(train, seed, weight_kind_of([template]))
    classes, predictions = np.unique(train.labels), []
    for size in sizes:
        columns = best_columns(ranks, size)
        model = fit_sample(narrowed(template, train.table, columns), train.narrow(columns))
        predictions.append(predict_rows(model, take_columns(test.table, columns), classes, scored))
    return predictions
