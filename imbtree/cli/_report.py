"""Results as text for people, and as JSON for scripts."""

import json
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from imbtree.cli._options import METRICS
from imbtree.export import count_text, name_text
from imbtree.model_selection import DataSummary, Evaluation
from imbtree.tree import TreeModel

_MAX_COLUMNS, _MAX_LEVELS = 50, 5  # to list


def rows_text(summary: DataSummary) -> str:
    """Say how many rows there are, and of which classes."""
    rows = f"{summary.n_rows:,}{' weighted' * summary.weighted} rows"
    if summary.n_unlabelled:
        rows += f" ({summary.n_unlabelled:,} more dropped for having no label)"
    sizes = [f"{name_text(label)}: {_count(size)}" for label, size in summary.class_sizes.items()]
    return f"{rows}; target {name_text(summary.target)} ({_some(sizes, 2 * _MAX_LEVELS)})"


def summary_text(summary: DataSummary) -> str:
    """Lay out a data set's size, imbalance and columns."""
    rows = [["column", "kind", "missing", "levels"]]
    for column, n_missing in zip(summary.schema, summary.n_missing[:_MAX_COLUMNS], strict=False):
        levels = _some([name_text(level)[:30] for level in column.levels], _MAX_LEVELS)
        rows.append([name_text(column.name), column.kind, f"{n_missing:,}", levels])
    lines = [
        rows_text(summary),
        f"IR {summary.imbalance_ratio:,.2f} (largest class over smallest), "
        f"IA {summary.instances_per_attribute:,.2f} (rows per column)",
        "",
        _table(rows, "<<><"),
    ]
    if (n_more := len(summary.schema) - _MAX_COLUMNS) > 0:
        lines.append(f"and {n_more:,} more columns, which --json lists")
    return "\n".join(lines)


def confusion_text(evaluation: Evaluation) -> str:
    """Lay out each model's confusion matrix, one under another."""
    names = [name_text(label) for label in evaluation.classes]
    rows = [["", "actual \\ predicted", *names]]
    for model, result in evaluation.results.items():
        for c, counts in enumerate(result.confusion):
            rows.append(["" if c else model, names[c], *map(_count, counts)])
    return f"Confusion matrix\n\n{_table(rows, '<<')}"


def scores_text(evaluation: Evaluation) -> str:
    """Lay out the metrics with a column for each model."""
    results, n_folds = evaluation.results, evaluation.n_folds
    method = f"Stratified {n_folds}-fold cross-validation" if n_folds else "Test file"
    rows = [
        [title, *(_score(result.metrics[metric]) for result in results.values())]
        for metric, title in METRICS.items()
    ]
    heading = f"{method}, with {name_text(evaluation.pos_label)} as the positive class"
    return f"{heading}\n\n{_table([['', *results], *rows])}"


def evaluation_json(
    summary: DataSummary, tested: DataSummary | None, evaluation: Evaluation, j48_tree: str | None
) -> str:
    """Return all that `evaluate` found. An undefined metric is null."""
    learners = {
        name: {
            "metrics": {k: None if math.isnan(v) else v for k, v in result.metrics.items()},
            "confusion": result.confusion.tolist(),
        }
        for name, result in evaluation.results.items()
    }
    report = {
        "data": _summary_data(summary),
        "test": tested and _summary_data(tested),
        "folds": evaluation.n_folds,
        "classes": evaluation.classes,
        "positive": evaluation.pos_label,
        "learners": learners,
        "j48_tree": j48_tree,
    }
    return json.dumps(report, indent=2, allow_nan=False, default=str)


def model_text(model: TreeModel) -> str:
    """Lay out a model's settings, its classes, and its columns from the most important down."""
    classes = _some([name_text(label) for label in model.classes_.tolist()], 2 * _MAX_LEVELS)
    lines = [
        " ".join(repr(model).split()),
        f"classes {classes}; positive {name_text(model.pos_label_)}",
        f"IR {model.imbalance_ratio_:,.2f} in training",
    ]
    if hasattr(model, "minority_share_"):
        lines.append(f"minority share {model.minority_share_:.3g}; --member N shows one tree")
    importances, rows = model.feature_importances_, [["column", "kind", "importance"]]
    for j in (-importances).argsort(kind="stable")[:_MAX_COLUMNS].tolist():
        column = model.schema_[j]
        rows.append([name_text(column.name), column.kind, _score(importances[j])])
    if (n_more := len(importances) - _MAX_COLUMNS) > 0:
        rows.append([f"and {n_more:,} more", "", ""])
    return "\n".join([*lines, "", _table(rows, "<<")])


def rules_text(rules: pd.DataFrame) -> str:
    """Lay out a tree's rules, with the conditions last since they vary most in length."""
    rows = [["predicts", "rows", "positives", "precision", "recall", "lift", "if"]]
    for rule in rules.itertuples():
        counts = map(_count, (rule.coverage, rule.positives))
        scores = map(_score, (rule.precision, rule.recall, rule.lift))
        rows.append([name_text(rule.prediction), *counts, *scores, rule.rule])
    return _table(rows, "<>>>>><")


def sweep_text(pooled: pd.DataFrame) -> str:
    """Lay out a study, with a row for each model and IR, and a column for each metric."""
    rows = [["model", "ir", *pooled["metric"].unique()]]
    for (model, ir), values in pooled.groupby(["model", "ir"], sort=False)["value"]:
        rows.append([model, f"{ir:.4g}", *map(_score, values)])
    return _table(rows)


def _summary_data(summary: DataSummary) -> dict[str, Any]:
    return {
        "target": summary.target,
        "rows": summary.n_rows,
        "unlabelled": summary.n_unlabelled,
        "weighted": summary.weighted,
        "class_sizes": {str(label): size for label, size in summary.class_sizes.items()},
        "ir": summary.imbalance_ratio,
        "ia": summary.instances_per_attribute,
        "columns": [
            {"name": c.name, "kind": c.kind, "missing": n_missing, "levels": c.levels}
            for c, n_missing in zip(summary.schema, summary.n_missing, strict=True)
        ],
    }


def _score(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _count(count: float) -> str:
    return count_text(float(count))


def _some(words: Sequence[str], limit: int) -> str:
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def _table(rows: Sequence[Sequence[str]], sides: str = "<") -> str:
    """Align each column to its side, "<" or ">". Columns past the given sides go to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{sides[j : j + 1] or '>'}{width}" for j, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)
