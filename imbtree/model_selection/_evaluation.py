"""Compare classifiers on the same held-out rows."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from itertools import combinations, islice, product, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from imbtree._data import TableLike, find_class, learn_columns
from imbtree._holdout import (
    SHARED_TRAINING,
    Predictions,
    Sample,
    Split,
    find_copies,
    find_strays,
    join_groups,
    pool,
    predict_rows,
    scored_positive,
)
from imbtree._utils import params
from imbtree._utils.estimators import draw_small_seed, seeded
from imbtree._utils.threads import map_jobs
from imbtree.model_selection._assessment import assess, hold_out, join_classes, read_truths
from imbtree.model_selection._dataset import fit_clone
from imbtree.model_selection._findings import find_hazards, find_overlap
from imbtree.model_selection._folds import Rows, choose_splits, read_rows, units_by_class
from imbtree.model_selection._results import Difference, Evaluation, Finding, ValidationWarning
from imbtree.model_selection._teachers import find_teachers, with_teacher
from imbtree.tree import SharedTable, mark_strays, shares_table

BUDGET = 0.05
_ALLOWED = {
    "n_folds": params.NONE | params.integer(2),
    "n_repeats": params.integer(1),
    "budget": params.real(0, 1, "()"),
    "n_jobs": params.N_JOBS,
    "random_state": params.RANDOM_STATE,
}


def evaluate(
    models: BaseEstimator | Mapping[str, BaseEstimator],
    X: TableLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    times: ArrayLike | str | None = None,
    n_folds: int | None = None,
    n_repeats: int = 1,
    test: tuple[Any, ...] | None = None,
    pos_label: Hashable = None,
    budget: float = BUDGET,
    keep_identical: bool = True,
    keep_models: bool = False,
    n_jobs: int | None = None,
    random_state: params.Seed = 0,
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
) -> Evaluation:
    """Score classifiers on the same held-out rows, with 95% confidence intervals.

    The predictions of all folds are scored together. A warning names any column that nearly gives
    the label, or that looks like a repeated key or a timestamp.

    Parameters
    ----------
    models : classifier, or dict of them by name
        They are cloned, and each `random_state` that is None is seeded.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their classes.
    sample_weight : array-like of shape (n_samples,), optional
        Counts in both fitting and scoring.
    groups : array-like of shape (n_samples,) or str, optional
        Rows that share a value are never on both sides of a split, here or inside a model, and the
        intervals count them as one draw. A column that is named here is not shown to the models.
    times : array-like of shape (n_samples,) or str, optional
        Dates or numbers, or their column, which is not shown either. Each fold is then a period
        that is predicted from the rows before it.
    n_folds : int, optional
        By default 10, or the number of rows or groups of a smaller class.
    n_repeats : int, default=1
        How often to draw the folds. The metrics are the means.
    test : tuple, optional
        `(X, y)`, `(X, y, sample_weight)` or `(X, y, sample_weight, groups)` to score on, in place
        of cross-validation. If `groups` names a column, this table needs it too.
    pos_label : label, optional
        By default the models' own `pos_label`, or else the class that has the fewest rows.
    budget : float, default=0.05
        The share of the rows that "precision_at_budget" and "recall_at_budget" flag.
    keep_identical : bool, default=True
        Whether to keep identical rows in one fold, unless chance explains them.
    keep_models : bool, default=False
        Whether each result keeps its fitted `models`.
    n_jobs : int, optional
        How many fits run at once.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the models.
    progress : callable, optional
        Wraps the list of fits, as `tqdm` does.

    Returns
    -------
    Evaluation
        The metrics, their intervals and differences, and the held-out predictions.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import C45Classifier, ImbTreeClassifier, evaluate
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> found = evaluate({"imbtree": ImbTreeClassifier(), "c45": C45Classifier()}, X, y)
    >>> low, high = found.results["imbtree"].intervals["tpr"]
    >>> 0.8 < low < found.results["imbtree"].metrics["tpr"] < high < 1
    True
    """
    check_arguments(
        n_folds=n_folds,
        n_repeats=n_repeats,
        budget=budget,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    if test is not None and (n_folds or times is not None):
        raise ValueError("n_folds and times are for cross-validation, which a test set replaces.")
    if n_repeats > 1 and (test is not None or times is not None):
        raise ValueError("a test set and time order have no random folds to repeat.")
    seed = random_state if isinstance(random_state, int) else draw_small_seed(random_state)
    learners = name_models(models, seed)
    train = read_rows(X, y, sample_weight, groups, times)
    pos_label = _own_pos_label(learners) if pos_label is None else pos_label
    targets = mark_strays(train.sample.table, train.targets, pos_label)
    positive = (
        scored_positive(targets) if pos_label is None else find_class(targets.classes, pos_label)
    )

    scored = train if test is None else _read_test(test, groups)
    units, findings = _inspect(train, scored, positive, keep_identical, n_folds)
    for finding in findings:
        if finding.kind != "identical":  # which has been dealt with
            warnings.warn(str(finding), ValidationWarning, stacklevel=2)
    if test is None:
        repeats = choose_splits(targets, units, train.times, n_folds, n_repeats, seed)
    else:
        repeats = [[(np.arange(len(train.positions)), np.arange(len(scored.positions)))]]
    splits = [split for splits in repeats for split in splits]
    classes = join_classes(targets.classes, scored.targets)
    held_out = hold_out(scored, classes, units, repeats)
    pos_label = targets.classes.item(positive)
    # A stray class is all but never found, which would make every learner's G-mean 0.
    is_judged = ~np.isin(classes, targets.classes[find_strays(targets)])
    truths = read_truths(held_out, find_class(classes, pos_label), is_judged)

    fit_each = partial(_fit_each, train.sample, scored.sample, classes, splits, n_jobs)
    outputs = _fit_all(learners, fit_each, keep_models)
    steps = zip(progress(list(product(learners, range(len(splits))))), outputs, strict=True)
    fits = iter([output for _, output in steps])
    results, assessments = {}, {}
    for name in learners:
        parts, have_probabilities, fitted = zip(*islice(fits, len(splits)), strict=True)
        inflation = SHARED_TRAINING if test is None and times is None else 1
        assessments[name], result = assess(
            truths, pool(parts), all(have_probabilities), budget, inflation
        )
        results[name] = result._replace(models=list(fitted) * keep_models)
    differences = {
        (first, second): Difference(*assessments[first].minus(assessments[second]))
        for first, second in combinations(learners, 2)
    }
    ways = {"test": test, "time": times, "groups": groups}
    method: Any = next((way for way, given in ways.items() if given is not None), "stratified")
    return Evaluation(
        classes.tolist(),
        pos_label,
        method,
        len(repeats[0]) if test is None else None,
        n_repeats,
        budget,
        results,
        differences,
        held_out,
        [(train.positions[fitted], scored.positions[held]) for fitted, held in splits],
        findings,
    )


def check_arguments(**given: Any) -> None:
    for name, value in given.items():
        if not _ALLOWED[name].contains(value):
            raise ValueError(f"{name} must be {_ALLOWED[name].description}, got {value!r}.")


def name_models(models: Any, seed: int) -> dict[str, BaseEstimator]:
    named = models if isinstance(models, Mapping) else {type(models).__name__: models}
    if not named or not all(hasattr(model, "fit") for model in named.values()):
        raise TypeError(f"models must be a classifier, or a dict of them by name, got {models!r}.")
    return {name: seeded(model, seed) for name, model in named.items()}


def _own_pos_label(models: dict[str, BaseEstimator]) -> Hashable:
    labels = {getattr(model, "pos_label", None) for model in models.values()} - {None}
    if len(labels) > 1:
        raise ValueError("the models differ in pos_label, so pass the one to score them on.")
    return next(iter(labels), None)


def _inspect(
    train: Rows, scored: Rows, positive: int, keep_identical: bool, n_folds: int | None
) -> tuple[np.ndarray | None, list[Finding]]:
    """Return the units of the rows to be scored, and what could make the scores too good."""
    groups, targets, is_tested = scored.sample.groups, train.targets, scored is not train
    try:
        schema, columns = learn_columns(train.sample.table)
    except (TypeError, ValueError):  # a pipeline may read what a tree cannot
        return groups, []
    findings = find_hazards(
        schema,
        columns,
        targets.codes == positive,
        train.sample.groups,
        keys=groups is None and not is_tested,
        times=train.times is None and not is_tested,
    )
    if is_tested:
        return groups, findings + find_overlap(schema, columns, scored.sample.table)
    originals = find_copies(columns, len(targets.codes)) if keep_identical else None
    if originals is None:
        return groups, findings
    n_copies = np.count_nonzero(originals != np.arange(len(originals)))
    problem = f"an earlier row is repeated in {n_copies:,} of the {len(originals):,} rows"
    units = join_groups(groups, originals)
    sizes = units_by_class(targets, units)
    if sizes.max() < (n_folds or 2) or np.count_nonzero(sizes > 1) < 2:
        problem += ", but too few rows differ to keep such rows in one fold"
        return groups, [*findings, Finding("overlap", None, problem)]
    return units, [*findings, Finding("identical", None, f"{problem}, and copies share a fold")]


def _read_test(test: Any, groups: Any) -> Rows:
    if not isinstance(test, tuple | list) or not 2 <= len(test) <= 4:
        raise ValueError("test must be (X, y), which sample_weight and then groups may follow.")
    X, y, *rest = test
    weights, own_groups = (*rest, None, None)[:2]
    is_named = isinstance(groups, str) and own_groups is None
    return read_rows(X, y, weights, groups if is_named else own_groups)


def _fit_all(learners: dict[str, Any], fit_each: Callable[..., Any], keep: bool) -> Iterator[Any]:
    """Yield the outputs of `_fit_each` for one learner after another."""
    teachers = find_teachers(learners)
    fitted: dict[str, list[Any]] = defaultdict(list)
    for name, model in learners.items():
        own = fitted[teachers[name]] if name in teachers else None
        for output in fit_each(keep or name in teachers.values(), model, own):
            fitted[name].append(output[-1])
            yield output


def _fit_each(
    train: Sample,
    scored: Sample,
    classes: np.ndarray,
    splits: list[Split],
    n_jobs: int | None,
    keep: bool,
    model: Any,
    teachers: list[BaseEstimator] | None,
) -> Iterable[tuple[Predictions, bool, BaseEstimator | None]]:
    """Return for each split the predictions, whether they are probabilities, and the model."""
    is_shared = train is scored and train.weights is None and shares_table(model, train.table)
    shared = SharedTable(model, train.table, train.labels) if is_shared else None
    task = partial(_fit_one, train, scored, classes, keep, shared)
    models = [with_teacher(model, each) for each in teachers] if teachers else repeat(model)
    hints = {"require": "sharedmem"} if shared else {"prefer": "threads"}
    return map_jobs(task, zip(models, splits, strict=False), n_jobs, **hints)


def _fit_one(
    train: Sample,
    scored: Sample,
    classes: np.ndarray,
    keep: bool,
    shared: SharedTable | None,
    model: BaseEstimator,
    split: Split,
) -> tuple[Predictions, bool, BaseEstimator | None]:
    if shared and (found := shared.run(split)):
        fitted, predictions = found
    else:
        if train is scored:
            train, scored = train.take(split[0]), scored.take(split[1])
        fitted = fit_clone(model, train)
        predictions = predict_rows(fitted, scored.table, classes)
    return predictions, hasattr(fitted, "predict_proba"), fitted if keep else None
