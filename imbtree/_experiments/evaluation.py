"""Compare classifiers on the same held-out rows."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from imbtree._experiments.dataset import Dataset
from imbtree._input.schema import Schema
from imbtree._input.targets import rarest, read_targets
from imbtree._scoring.confusion import Confusion
from imbtree._scoring.scorer import ranking_scores
from imbtree.metrics import imbalance_ratio, instances_per_attribute, score_all

N_FOLDS = 10


class Result(NamedTuple):
    """One model's metrics, and its confusion matrix with a row for each true class."""

    metrics: dict[str, float]
    confusion: np.ndarray


class Summary(NamedTuple):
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
    pos_label: Any
    n_folds: int | None
    results: dict[str, Result]


def summarize(data: Dataset) -> Summary:
    """Describe a data set. Class sizes and the IR count the rows' weights."""
    return Summary(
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
    models: Mapping[str, Any],
    data: Dataset,
    test: Dataset | None = None,
    *,
    n_folds: int | None = None,
    pos_label: Any = None,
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
        By default 10, or the size of the smallest class that has more than one row.
    pos_label : label, optional
        By default the rarest class of `data`.
    random_state : int, default=0
        Seeds the folds.
    progress : callable, optional
        Wraps the list of fits, as `tqdm` does.
    """
    targets = read_targets(data.y, data.weights)
    known = targets.classes.tolist()
    pos_label = known[rarest(targets.totals)] if pos_label is None else pos_label
    folds: list[Any] = _split(data, n_folds, random_state) if test is None else [None]
    truth = test or data.take(np.concatenate(folds))

    outputs: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {name: [] for name in models}
    for name, rows in progress(list(product(models, folds))):
        train = data if rows is None else data.take(np.delete(np.arange(len(data.y)), rows))
        X = truth.X if rows is None else data.X.iloc[rows]
        outputs[name].append(_predict(fit(models[name], train), X, known))

    results = {}
    for name, parts in outputs.items():
        labels, scores = map(np.concatenate, zip(*parts, strict=True))
        counts = Confusion(truth.y, labels, pos_label, truth.weights, known)
        shared = {"pos_label": pos_label, "sample_weight": truth.weights, "classes": known}
        metrics = score_all(truth.y, labels, scores, zero_division=np.nan, **shared)
        results[name] = Result(metrics, counts.matrix)
    return Evaluation(counts.truth.classes, pos_label, None if test else len(folds), results)


def fit(model: Any, data: Dataset) -> Any:
    """Return a fitted clone of a model."""
    if data.weights is None:
        return clone(model).fit(data.X, data.y)
    step, learner = model.steps[-1] if isinstance(model, Pipeline) else (None, model)
    if not has_fit_parameter(learner, "sample_weight"):
        raise ValueError(f"{type(learner).__name__} cannot use the rows' weights; drop the weights")
    name = f"{step}__sample_weight" if step else "sample_weight"
    return clone(model).fit(data.X, data.y, **{name: data.weights})


def _split(data: Dataset, n_folds: int | None, random_state: int) -> list[Any]:
    """Return the held-out rows of each fold."""
    targets = read_targets(data.y)
    sizes = targets.totals.astype(int)
    if lone := targets.classes[sizes == 1].tolist():
        problem = f"cross-validation cannot find a class that has one row: {lone[:10]}"
        if len(sizes) - len(lone) < 2:
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=3)
    n_folds = n_folds or min(N_FOLDS, int(sizes[sizes > 1].min()))
    if n_folds > sizes.max():
        raise ValueError(
            f"{n_folds} folds are more than the {sizes.max()} rows of the largest class"
        )
    splitter = StratifiedKFold(n_folds, shuffle=True, random_state=random_state)
    with warnings.catch_warnings():
        # Pooled predictions do not need every class in every fold.
        warnings.filterwarnings("ignore", "The least populated class")
        return [rows for _, rows in splitter.split(targets.codes, targets.codes)]


def _predict(model: Any, X: Any, classes: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return labels, and scores with a column for each class, seen in training or not."""
    known = ranking_scores(model, X)
    scores = np.full((len(X), len(classes)), known.min(initial=0))
    scores[:, [classes.index(label) for label in model.classes_.tolist()]] = known
    return model.predict(X), scores
