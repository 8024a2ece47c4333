"""Runs work on each split, and pools what its models say of the rows that they did not see."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from imbtree._holdout.sample import Sample
from imbtree._holdout.splits import Split
from imbtree._utils.threads import map_jobs
from imbtree.metrics import class_scores

Result = TypeVar("Result")
Task = Callable[[Sample, Sample], Result]  # of the training rows and the held-out rows


class Predictions(NamedTuple):
    """Each row's predicted class as an index, and its `class_scores`."""

    codes: np.ndarray
    scores: np.ndarray


def run_splits(
    jobs: Iterable[tuple[Task[Result], Split]],
    sample: Sample,
    n_jobs: int | None,
    prefer: str = "threads",
) -> Iterable[Result]:
    """Run each task on its split of the sample. The results keep the order of the jobs."""
    return map_jobs(_run, ((task, sample, *split) for task, split in jobs), n_jobs, prefer=prefer)


def _run(task: Task[Result], sample: Sample, train: np.ndarray, test: np.ndarray) -> Result:
    return task(sample.take(train), sample.take(test))


def predict_rows(
    model: BaseEstimator, table: Any, classes: np.ndarray, scored: bool = True
) -> Predictions:
    """Predict among sorted `classes`. One that the model never saw gets the lowest score."""
    codes = np.searchsorted(classes, model.predict(table))
    if not scored:
        return Predictions(codes, np.empty((len(codes), 0)))
    known = class_scores(model, table)
    scores = np.full((len(codes), len(classes)), known.min(initial=0))
    scores[:, np.searchsorted(classes, model.classes_)] = known
    return Predictions(codes, scores)


def pool(parts: Iterable[Predictions]) -> Predictions:
    """Join the predictions of several splits."""
    return Predictions(*map(np.concatenate, zip(*parts, strict=True)))
