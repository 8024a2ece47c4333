"""Results as text for people, and as JSON for scripts."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from imbtree.cli._options import METRICS
from imbtree.export import count_text, name_text
from imbtree.model_selection import (
    DataSummary,
    Difference,
    Evaluation,
    Finding,
    ModelScores,
    interval_text,
    take_apart,
)

_MAX_COLUMNS, _MAX_LEVELS = 50, 5  # to list
_COMPARED = ("gmean", "f1", "auc", "ap")  # in print; the JSON has every metric
_ADVICE = {
    "leak": "if it is not known before the outcome, pass --ignore {column}",
    "key": "if it is one, pass --group {column}",
    "time": "to predict later rows from earlier ones, pass --time {column}",
    "identical": "to split them like other rows, pass --split-identical",
    "overlap": "the scores may flatter the models",
}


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
        table_text(rows, "<<><"),
    ]
    if (n_more := len(summary.schema) - _MAX_COLUMNS) > 0:
        lines.append(f"and {n_more:,} more columns, which --json lists")
    return "\n".join(lines)


def confusion_text(classes: Sequence[Any], results: Mapping[str, ModelScores]) -> str:
    """Lay out each model's confusion matrix, one under another."""
    names = [name_text(label) for label in classes]
    rows = [["", "actual \\ predicted", *names]]
    for model, result in results.items():
        for c, counts in enumerate(result.confusion):
            rows.append(["" if c else model, names[c], *map(_count, counts)])
    return f"Confusion matrix\n\n{table_text(rows, '<<')}"


def scores_text(evaluation: Evaluation) -> str:
    """Say how the rows were held out, and lay out the metrics."""
    positive = name_text(evaluation.pos_label)
    heading = f"{evaluation.description}, with {positive} as the positive class"
    return f"{heading}\n\n{metrics_text(evaluation.results, evaluation.budget)}"


def metrics_text(results: Mapping[str, ModelScores], budget: float) -> str:
    """Lay out the metrics and their intervals, with a column for each model."""
    titles = METRICS | {
        "precision_at_budget": f"precision, top {100 * budget:g}%",
        "recall_at_budget": f"recall, top {100 * budget:g}%",
        "brier": "Brier score",
        "calibration_ratio": "calibration ratio",
        "calibration_slope": "calibration slope",
    }
    rows = [
        [title, *(interval_text(result, metric) for result in results.values())]
        for metric, title in titles.items()
    ]
    return table_text([["[95% interval]", *results], *rows])


def differences_text(evaluation: Evaluation) -> str | None:
    """Lay out the main differences between each pair of models, and mark the clear ones."""
    rows = [["", *(f"{METRICS[metric]}  " for metric in _COMPARED)]]
    for (first, second), difference in evaluation.differences.items():
        marks = (" *" if math.prod(difference.intervals[key]) > 0 else "  " for key in _COMPARED)
        cells = (interval_text(difference, key) + next(marks) for key in _COMPARED)
        rows.append([f"{first} - {second}", *cells])
    heading = "Differences on the same rows (* where the interval excludes 0)"
    return f"{heading}\n\n{table_text(rows)}" if evaluation.differences else None


def findings_text(findings: Sequence[Finding]) -> str:
    """List what could make the scores too good, with the option that deals with each."""
    return "\n".join(
        f"Note: {problem}; {_ADVICE[kind].format(column=shlex.quote(name_text(column or '')))}."
        for kind, column, problem in findings
    )


def evaluation_json(
    summary: DataSummary, tested: DataSummary | None, evaluation: Evaluation, j48_tree: str | None
) -> str:
    """Return all that `evaluate` found. An undefined metric is null."""
    learners = {
        name: metrics_data(result) | {"confusion": result.confusion.tolist()}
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
        "method": evaluation.method,
        "repeats": evaluation.n_repeats,
        "budget": evaluation.budget,
        "differences": [
            {"first": first, "second": second} | metrics_data(difference)
            for (first, second), difference in evaluation.differences.items()
        ],
        "findings": [finding._asdict() for finding in evaluation.findings],
    }
    return json.dumps(report, indent=2, allow_nan=False, default=str)


def metrics_data(result: ModelScores | Difference) -> dict[str, Any]:
    """Return the metrics and their intervals for JSON, which has no NaN."""
    return {
        "metrics": {key: number(value) for key, value in result.metrics.items()},
        "intervals": {key: list(map(number, pair)) for key, pair in result.intervals.items()},
    }


def number(value: float) -> float | None:
    return value if math.isfinite(value) else None


def model_text(model: Any) -> str:
    """Lay out a model's settings, its classes, and its columns from the most important down."""
    parts = take_apart(model)
    learner = parts.learner
    classes = _some([name_text(label) for label in model.classes_.tolist()], 2 * _MAX_LEVELS)
    lines = [
        " ".join(repr(model).split()),
        f"classes {classes}; positive {name_text(parts.pos_label)}",
        f"IR {(parts.search or learner).imbalance_ratio_:,.2f} in training",
    ]
    if hasattr(learner, "minority_share_"):
        lines.append(f"minority share {learner.minority_share_:.3g}; --member N shows one tree")
    if not hasattr(learner, "feature_importances_"):
        return "\n".join(lines)
    importances, rows = learner.feature_importances_, [["column", "kind", "importance"]]
    for j in (-importances).argsort(kind="stable")[:_MAX_COLUMNS].tolist():
        column = learner.schema_[j]
        rows.append([name_text(column.name), column.kind, _score(importances[j])])
    if (n_more := len(importances) - _MAX_COLUMNS) > 0:
        rows.append([f"and {n_more:,} more", "", ""])
    return "\n".join([*lines, "", table_text(rows, "<<")])


def rules_text(rules: pd.DataFrame) -> str:
    """Lay out a tree's rules, with the conditions last since they vary most in length."""
    rows = [["predicts", "rows", "positives", "precision", "recall", "lift", "if"]]
    for rule in rules.itertuples():
        counts = map(_count, (rule.coverage, rule.positives))
        scores = map(_score, (rule.precision, rule.recall, rule.lift))
        rows.append([name_text(rule.prediction), *counts, *scores, rule.rule])
    return table_text(rows, "<>>>>><")


def sweep_text(pooled: pd.DataFrame) -> str:
    """Lay out a study, with a row for each model and IR, and a column for each metric."""
    rows = [["model", "ir", *pooled["metric"].unique()]]
    for (model, ir), values in pooled.groupby(["model", "ir"], sort=False)["value"]:
        rows.append([model, f"{ir:.4g}", *map(_score, values)])
    return table_text(rows)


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


def table_text(rows: Sequence[Sequence[str]], sides: str = "<") -> str:
    """Align each column to its side, "<" or ">". Columns past the given sides go to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{sides[j : j + 1] or '>'}{width}" for j, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)
