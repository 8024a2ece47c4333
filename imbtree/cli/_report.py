"""An evaluation as text."""

import math
from collections.abc import Sequence

from imbtree.evaluation import Evaluation
from imbtree.export._words import name_text

_METRIC_TITLES = {
    "tpr": "recall (TPR)",
    "tnr": "specificity (TNR)",
    "precision": "precision",
    "gmean": "G-mean",
    "bgm": "BGM",
    "f1": "F1",
    "f2": "F2",
    "auc": "ROC AUC",
    "ap": "average precision",
    "accuracy": "accuracy",
}


def scores_text(evaluation: Evaluation) -> str:
    """Lay out the metrics with a column for each model."""
    results, n_folds = evaluation.results, evaluation.n_folds
    method = f"Stratified {n_folds}-fold cross-validation" if n_folds else "Test file"
    rows = [
        [title, *(_score(result.metrics[metric]) for result in results.values())]
        for metric, title in _METRIC_TITLES.items()
    ]
    heading = f"{method}, with {name_text(evaluation.pos_label)} as the positive class"
    return f"{heading}\n\n{_table([['', *results], *rows])}"


def _score(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _table(rows: Sequence[Sequence[str]], n_left: int = 1) -> str:
    """Align the first `n_left` columns to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'<' if j < n_left else '>'}{width}" for j, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)
