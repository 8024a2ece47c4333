"""Lines up held-out rows, and scores a model's predictions for them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from imbtree._data import Targets
from imbtree._holdout import Assessment, Predictions, Split, Truth, estimate, held_out_rows
from imbtree.model_selection._folds import Rows
from imbtree.model_selection._results import HeldOut, ModelScores


def join_classes(known: np.ndarray, targets: Targets) -> np.ndarray:
    """Return a model's classes and those of the rows that it is scored on, sorted."""
    ours, theirs = known.tolist(), targets.classes.tolist()
    if set(theirs) <= set(ours):
        return known
    if isinstance(ours[0], str) != isinstance(theirs[0], str) or set(ours).isdisjoint(theirs):
        raise ValueError(f"the classes {theirs[:10]} are not among those of training, {ours[:10]}")
    return np.union1d(known, targets.classes)


def hold_out(
    scored: Rows, classes: np.ndarray, units: np.ndarray | None, repeats: list[list[Split]]
) -> HeldOut:
    """Line up the held-out rows of all the splits."""
    splits = [split for splits in repeats for split in splits]
    rows = held_out_rows(splits)
    folds = np.arange(len(splits)).repeat([len(test) for _, test in splits])
    return HeldOut(
        scored.positions[rows],
        np.searchsorted(classes, scored.targets.classes)[scored.targets.codes[rows]],
        None if scored.sample.weights is None else scored.sample.weights[rows],
        None if units is None else units[rows],
        folds,
        np.arange(len(repeats)).repeat(list(map(len, repeats)))[folds],
    )


def read_truths(held_out: HeldOut, positive: int, is_judged: np.ndarray) -> list[Truth]:
    """Return the truth of each repeat. A row that is held out again is no new evidence."""
    sizes, units = np.bincount(held_out.repeats), held_out.groups
    units = held_out.rows if units is None and len(sizes) > 1 else units
    n_units = len(held_out.rows) if units is None else int(units.max()) + 1
    columns = (
        [None] * len(sizes) if column is None else np.split(column, sizes.cumsum()[:-1])
        for column in (held_out.codes, held_out.weights, units)
    )
    parts: Iterable[Any] = zip(*columns, strict=True)
    return [Truth(codes, w, own, n_units, positive, is_judged) for codes, w, own in parts]


def assess(
    truths: list[Truth],
    predictions: Predictions,
    has_probabilities: bool,
    budget: float,
    inflation: float = 1,
) -> tuple[Assessment, ModelScores]:
    """Score one model's predictions for the rows of all the repeats."""
    ends = np.cumsum([len(truth.codes) for truth in truths])[:-1]
    parts = map(Predictions, *(np.split(column, ends) for column in predictions))
    passes = [
        estimate(truth, part, budget, has_probabilities)
        for truth, part in zip(truths, parts, strict=True)
    ]
    found = Assessment(passes, inflation)
    metrics, intervals = found.summary()
    return found, ModelScores(
        metrics, intervals, found.confusion, *predictions, has_probabilities, []
    )


def assess_rows(
    rows: Rows,
    classes: np.ndarray,
    positive: int,
    predictions: Predictions,
    has_probabilities: bool,
    budget: float,
) -> ModelScores:
    """Score the predictions of a model that was fitted to other rows."""
    every = np.arange(len(rows.positions))
    held_out = hold_out(rows, classes, rows.sample.groups, [[(every[:0], every)]])
    truths = read_truths(held_out, positive, np.ones(len(classes), bool))
    return assess(truths, predictions, has_probabilities, budget)[1]
