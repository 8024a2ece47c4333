"""Compare classifiers on the same held-out rows."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline

from imbtree._data import Schema, Targets, learn_columns, read_targets
from imbtree._holdout import (
    Predictions,
    Sample,
    Split,
    assign_folds,
    find_strays,
    fit_keys,
    fit_sample,
    fold_splits,
    held_out_rows,
    pool,
    predict_rows,
    read_groups,
    run_splits,
    scored_positive,
    time_splits,
)
from imbtree._utils.errors import InputError, Remedy
from imbtree.metrics import Confusion, imbalance_ratio, instances_per_attribute, score_all
from imbtree.tree import TableClassifier, mark_strays

N_FOLDS = 10


class Dataset(NamedTuple):
    """The arguments of `fit`, and how many rows were left out for having no label."""

    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None = None
    n_unlabelled: int = 0

    def take(self, rows: np.ndarray) -> "Dataset":
        weights = None if self.weights is None else self.weights[rows]
        return Dataset(self.X.iloc[rows], self.y.iloc[rows], weights)

    def schema(self) -> Schema:
        """Return the columns as a model would see them."""
        return learn_columns(self.X)[0]

    def class_sizes(self) -> dict[Any, float]:
        """Return the weight of each class, in sorted order."""
        targets = read_targets(self.y, self.weights)
        return dict(zip(targets.classes.tolist(), targets.totals.tolist(), strict=True))


class ModelScores(NamedTuple):
    """One model's metrics, and its confusion matrix with a row for each true class."""

    metrics: dict[str, float]
    confusion: np.ndarray


class DataSummary(NamedTuple):
    """What a data set holds, and how hard it is."""

    target: str
    n_rows: int
    n_unlabelled: int
    weighted: bool
    class_sizes: dict[Any, float]
    imbalance_ratio: float
    instances_per_attribute: float
    schema: Schema
    n_missing: list[int]


class Evaluation(NamedTuple):
    """Each model's result. `n_folds` is None if there was a test set."""

    classes: list[Any]
    pos_label: Hashable
    n_folds: int | None
    results: dict[str, ModelScores]


def summarize(data: Dataset) -> DataSummary:
    """Describe a data set. Class sizes and the IR count the rows' weights."""
    return DataSummary(
        str(data.y.name),
        len(data.y),
        data.n_unlabelled,
        data.weights is not None,
        data.class_sizes(),
        imbalance_ratio(data.y, sample_weight=data.weights),
        instances_per_attribute(data.X),
        data.schema(),
        data.X.isna().sum().tolist(),
    )


def evaluate(
    models: Mapping[str, BaseEstimator],
    data: Dataset,
    test: Dataset | None = None,
    *,
    n_folds: int | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    pos_label: Hashable = None,
    random_state: int = 0,
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
) -> Evaluation:
    """Score models on a test set, or on the pooled predictions of stratified cross-validation.

    Parameters
    ----------
    models : mapping
        Classifiers, by name. They are cloned.
    data, test : Dataset
        Row weights count in both fitting and scoring.
    n_folds : int, optional
        By default 10, or the size of the smallest class that can be scored.
    groups : array-like of shape (n_samples,), optional
        Rows of `data` that share a value are never on both sides of a split.
    times : array-like of shape (n_samples,), optional
        Each fold is then a period, which is predicted from the rows before it.
    pos_label : label, optional
        By default the class of `data` that has the fewest rows, passing over a stray one.
    random_state : int, default=0
        Seeds the folds.
    progress : callable, optional
        Wraps the list of fits, as `tqdm` does.
    """
    targets = mark_strays(data.X, read_targets(data.y), pos_label)
    classes, known = targets.classes, targets.classes.tolist()
    pos_label = known[scored_positive(targets)] if pos_label is None else pos_label
    sample = Sample(data.X, data.y, data.weights, read_groups(groups, targets))
    splits = [] if test else _split(targets, n_folds, sample.groups, times, random_state)
    truth = test or data.take(held_out_rows(splits))

    outputs: dict[str, list[Predictions]] = {name: [] for name in models}
    for name, k in progress(list(product(models, range(len(splits) or 1)))):
        task = partial(_predict_fold, models[name], classes)
        if test:
            outputs[name] = [task(sample, Sample(test.X, test.y))]
        else:
            outputs[name] += run_splits([(task, splits[k])], sample, 1)

    # A stray class is all but never found, which would make every learner's G-mean 0.
    is_scored = ~truth.y.isin(classes[find_strays(targets)]).to_numpy()
    results = {}
    for name, parts in outputs.items():
        codes, scores = pool(parts)
        labels = classes[codes]
        counts = Confusion(truth.y, labels, pos_label, truth.weights, known)
        shared = {"pos_label": pos_label, "sample_weight": truth.weights, "classes": known}
        metrics = score_all(truth.y, labels, scores, zero_division=np.nan, **shared)
        if is_scored.any() and not is_scored.all():
            shared["sample_weight"] = is_scored * (1 if truth.weights is None else truth.weights)
            others = score_all(truth.y, labels, scores, zero_division=np.nan, **shared)
            metrics |= {key: others[key] for key in ("gmean", "bgm", "auc")}
        results[name] = ModelScores(metrics, counts.matrix)
    return Evaluation(counts.truth.classes, pos_label, None if test else len(splits), results)


def fit_dataset(model: BaseEstimator, data: Dataset) -> BaseEstimator:
    """Return a fitted clone of a model."""
    return _fit(model, Sample(data.X, data.y, data.weights))


def _fit(model: BaseEstimator, sample: Sample) -> BaseEstimator:
    if sample.weights is not None and not fit_keys(model, "sample_weight"):
        learner = model[-1] if isinstance(model, Pipeline) else model
        raise InputError(
            f"{type(learner).__name__} cannot use the rows' weights", Remedy.NO_WEIGHTS
        )
    if sample.weights is not None and not isinstance(model, TableClassifier):
        # imbtree's own read weights by their kind. To another learner, their unit would matter.
        sample = sample._replace(weights=sample.weights / sample.weights.mean())
    return fit_sample(clone(model), sample)


def _predict_fold(
    model: BaseEstimator, classes: np.ndarray, train: Sample, test: Sample
) -> Predictions:
    return predict_rows(_fit(model, train), test.table, classes)


def _split(
    targets: Targets,
    n_folds: int | None,
    groups: np.ndarray | None,
    times: ArrayLike | None,
    seed: int,
) -> list[Split]:
    sizes = targets.totals.astype(int)
    if lone := targets.classes[sizes == 1].tolist():
        problem = f"cross-validation cannot find a class that has one row: {lone[:10]}"
        if len(sizes) - len(lone) < 2:
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=3)
    n_folds = n_folds or min(N_FOLDS, int(sizes[(sizes > 1) & ~find_strays(targets)].min()))
    if n_folds > sizes.max():
        raise ValueError(
            f"{n_folds} folds are more than the {sizes.max()} rows of the largest class"
        )
    if times is None and groups is None:
        # scikit-learn's folds, so that its own cross-validation gives the same figures.
        splitter = StratifiedKFold(n_folds, shuffle=True, random_state=seed)
        with warnings.catch_warnings():
            # Pooled predictions do not need every class in every fold.
            warnings.filterwarnings("ignore", "The least populated class")
            return list(splitter.split(targets.codes, targets.codes))
    if times is None:
        rng = np.random.default_rng(seed)
        splits = fold_splits(assign_folds(targets.codes, n_folds, rng, groups))
    elif np.shape(times) != (targets.n_rows,) or pd.isna(np.asarray(times)).any():
        raise ValueError("every row needs a time")
    else:
        splits = time_splits(np.asarray(times), n_folds, groups)
    # An early period may have nothing to learn from.
    if splits := [split for split in splits if len(set(targets.codes[split[0]])) > 1]:
        return splits
    raise ValueError("the groups or times leave no fold with two classes to learn from")
