"""All the metrics of each class, as a table."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike

from imbtree.metrics._confusion import Confusion, ZeroDivision
from imbtree.metrics._docstrings import documented
from imbtree.metrics._scores import overall_scores


@documented
def imbalance_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_score: ArrayLike | None = None,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    output_dict: bool = False,
) -> str | dict[str, Any]:
    """Return a table of each class against the rest, followed by the overall metrics.

    As a dict it has "classes" (each label's figures), "pos_label" and the overall metrics.

    Returns
    -------
    str or dict
        The report.

    Examples
    --------
    >>> from imbtree.metrics import imbalance_report
    >>> print(imbalance_report([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]))
                        tpr        tnr  precision         f1         f2    support
    0                 0.750      1.000      1.000      0.857      0.789          4
    1 (positive)      1.000      0.750      0.667      0.800      0.909          2
    <BLANKLINE>
    accuracy          0.833
    gmean             0.866
    bgm               0.650
    """
    counts = Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division)
    labels, totals = counts.truth.classes, counts.truth.totals
    rows = {
        label: counts.of_class(c) | {"support": float(totals[c])}
        for c, label in enumerate(labels)
        if label is not None
    }
    overall = overall_scores(counts, y_score)
    if output_dict:
        return {"classes": rows, "pos_label": labels[counts.positive], **overall}
    return _format_report(rows, labels[counts.positive], overall)


def _format_report(
    rows: dict[Any, dict[str, float]], pos_label: Hashable, overall: dict[str, float]
) -> str:
    titles = [f"{label} (positive)" if label == pos_label else str(label) for label in rows]
    width = max(map(len, [*titles, *overall]))
    lines = [" " * width + "".join(f"{name:>11}" for name in next(iter(rows.values())))]
    for title, row in zip(titles, rows.values(), strict=True):
        *rates, support = row.values()
        cells = "".join(f"{rate:11.3f}" for rate in rates)
        lines.append(f"{title:<{width}}{cells} {round(support, 1):10.10g}")
    lines += ["", *(f"{name:<{width}}{score:11.3f}" for name, score in overall.items())]
    return "\n".join(lines)
