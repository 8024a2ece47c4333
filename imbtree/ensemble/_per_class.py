"""One model for each class."""

from collections.abc import Hashable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from imbtree._data import TableLike, Targets, align_table
from imbtree._holdout import (
    CV,
    OBJECTIVE,
    Sample,
    check_pair,
    class_costs,
    find_strays,
    fit_sample,
    fit_scaling,
    held_out_rows,
    log_scores,
    read_objective,
    read_sample,
    run_splits,
    scored_curve,
    split_rows,
    unscaled,
)
from imbtree._utils import params
from imbtree._utils.estimators import (
    draw_small_seed,
    seeded,
    weight_kind_of,
    with_input_of,
    with_weight_kind,
)
from imbtree._utils.threads import map_jobs
from imbtree.ensemble._decisions import CostSensitiveClassifier
from imbtree.ensemble._voting import FoldVotingClassifier
from imbtree.tree import mark_strays

_INDUCER = params.Allowed(
    lambda value: (
        params.CLASSIFIER.contains(value)
        and (is_classifier(value) or _one_class_method(value) is not None)
    ),
    "a classifier or a one-class learner with decision_function or score_samples",
)
_BY_CLASS = params.Allowed(
    lambda value: isinstance(value, dict) and all(map(_INDUCER.contains, value.values())),
    "a dict of them by class",
)


class PerClassClassifier(MetaEstimatorMixin, CostSensitiveClassifier):
    """A model for each class, each from a learner of its own if wanted.

    A classifier learns its class against the rest. A one-class learner, such as `IsolationForest`
    or `GaussianMixture`, sees only the rows of its class.

    Parameters
    ----------
    estimators : estimator or dict, optional
        The learner of every class, or the learners by class. The default, also for a class that
        the dict leaves out, is `FoldVotingClassifier`. Learners get the table as it was passed.
    objective : str, default="gmean"
        What `predict` aims at: "gmean", "f2", "f1", or a target such as "recall>=0.95", as for
        `ImbTreeClassifier`. It sets `class_costs_`, and does not change the probabilities.
    cv : int, splitter or list of (train, test) rows, default=3
        The folds on whose held-out rows the models' scores are made comparable.
    n_jobs : int, optional
        Threads for fitting. The model does not depend on it.
    random_state : int or RandomState, optional
        Seeds the folds, and any learner whose own `random_state` is None.

    Attributes
    ----------
    estimators_ : list
        The model of each class in `classes_`, fitted to all rows. A classifier's label 1 is its
        class.
    scaling_ : Scaling
        The `slopes` and `intercepts` that turn the models' scores into log-probabilities.
    class_prior_ : ndarray of shape (n_classes,)
        The base rates.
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

    See Also
    --------
    FoldVotingClassifier : The default model of each class.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.mixture import GaussianMixture
    >>> from imbtree import PerClassClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PerClassClassifier(GaussianMixture(), random_state=0).fit(X, y)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _allowed: ClassVar = {
        "estimators": params.NONE | _INDUCER | _BY_CLASS,
        "objective": OBJECTIVE,
        "cv": CV,
        "n_jobs": params.N_JOBS,
        "random_state": params.RANDOM_STATE,
    }

    def __init__(
        self,
        estimators: Any = None,
        *,
        objective: str = "gmean",
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimators = estimators
        self.objective = objective
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        return with_input_of(self._given(), super().__sklearn_tags__())

    def _given(self) -> list[Any]:
        return (
            [*self.estimators.values()] if isinstance(self.estimators, dict) else [self.estimators]
        )

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit a model to each class, and scale their scores on held-out rows.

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
        kind = weight_kind_of(self._given())
        schema, targets, sample = read_sample(X, y, sample_weight, groups, kind)
        targets = mark_strays(X, targets)
        check_pair(read_objective(self.objective), len(targets.classes))
        costs, curve = class_costs(self.objective, targets), None
        # A factor that a whole class shares would let it outweigh the rest in the others' models.
        sample = sample._replace(weights=targets.weights)
        seed = draw_small_seed(self.random_state)
        inducers = self._inducers(targets, kind, seed)
        jobs = ((inducer, label, sample) for label, inducer in inducers.items())
        models = list(map_jobs(_fit_class, jobs, self.n_jobs, prefer="threads"))
        scaling = unscaled(len(models))._replace(intercepts=np.log(targets.masses / targets.totals))
        rates = targets.totals / targets.totals.sum()
        is_logarithm = np.array([_gives_probabilities(model) for model in models])
        if splits := split_rows(self.cv, X, y, groups, targets, seed):
            task = partial(_score_fold, inducers, rates)
            scores = list(run_splits(((task, split) for split in splits), sample, self.n_jobs))
            pooled, held = np.vstack(scores), held_out_rows(splits)
            scaling = fit_scaling(pooled, targets, held, is_logarithm)
            curve = scored_curve(scaling.probabilities(pooled), targets, held, costs)
        elif len(models) > 1 and not is_logarithm.all():
            raise ValueError(
                "Scores that are not probabilities can be compared only on held-out rows, and y "
                "does not have two classes of at least 2 rows."
            )

        self._remember(schema, targets)
        self.estimators_, self.scaling_, self.tie_order_ = models, scaling, targets.tie_order
        self.class_prior_, self._row_rates = targets.masses / targets.masses.sum(), rates
        self.class_costs_ = costs
        self._aim(curve, self.objective)
        return self

    def _inducers(self, targets: Targets, weight_kind: str, seed: int) -> dict[Any, Any]:
        classes, named, default = targets.classes.tolist(), {}, FoldVotingClassifier()
        if isinstance(self.estimators, dict):
            named = self.estimators
            params.check_classes("estimators", named, classes)
        elif self.estimators is not None:
            default = self.estimators
        seeds = np.random.default_rng(seed).integers(2**31, size=len(classes)).tolist()
        inducers = {}
        for label, own_seed, is_stray in zip(classes, seeds, find_strays(targets), strict=True):
            inducer = named.get(label, default)
            if is_stray and not is_classifier(inducer):  # so few rows have no density
                inducer = DummyClassifier()
            inducers[label] = with_weight_kind(seeded(inducer, own_seed), weight_kind)
        return inducers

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
        check_is_fitted(self, "estimators_")
        table = align_table(X, self.schema_, type(self).__name__)
        return self.scaling_.probabilities(_score_classes(self.estimators_, table, self._row_rates))


def _one_class_method(model: BaseEstimator) -> Any:
    # decision_function comes first because OneClassSVM's raw score grows with its number of rows.
    return getattr(model, "decision_function", getattr(model, "score_samples", None))


def _gives_probabilities(model: BaseEstimator) -> bool:
    return is_classifier(model) and hasattr(model, "predict_proba")


def _fit_class(inducer: BaseEstimator, label: Hashable, sample: Sample) -> BaseEstimator:
    model, is_member = clone(inducer), sample.labels == label
    against_rest = sample._replace(labels=is_member.astype(np.intp))
    try:
        if is_classifier(model):
            return fit_sample(model, against_rest)
        return fit_sample(model, against_rest.take(np.flatnonzero(is_member)))
    except Exception as error:
        error.add_note(f"This was raised by the {type(model).__name__} of the class {label!r}.")
        raise


def _score_fold(
    inducers: dict[Any, Any], rates: np.ndarray, train: Sample, test: Sample
) -> np.ndarray:
    models = [_fit_class(inducer, label, train) for label, inducer in inducers.items()]
    return _score_classes(models, test.table, rates)


def _score_classes(models: list[BaseEstimator], table: Any, rates: np.ndarray) -> np.ndarray:
    columns = [
        log_scores(model, table, rate)[:, -1]
        if is_classifier(model)
        else _one_class_method(model)(table)
        for model, rate in zip(models, rates, strict=True)
    ]
    return np.column_stack(columns)
