"""A tree as indented text."""

from typing import Any

import numpy as np

from imbtree._nodes import Kind
from imbtree.export._view import ClassNames, FeatureNames, TreeView
from imbtree.export._words import count_text, name_text, percent_text
from imbtree.export.weka import weka_text

_LEGEND = "A missing value or unlisted level follows every branch, in the [shares] shown."


def export_text(
    model: Any,
    style: str = "plain",
    *,
    max_depth: int | None = None,
    feature_names: FeatureNames = None,
    class_names: ClassNames = None,
) -> str:
    """Return a tree as text: a line for each branch, and at each leaf its class and row counts.

    Parameters
    ----------
    model : estimator
        A fitted tree, or a pipeline or search that ends in one.
    style : {"plain", "weka"}, default="plain"
        "weka" gives exactly what J48 prints, and so takes none of the options below.
    max_depth : int, optional
        Sum up each subtree below this many tests on one line.
    feature_names : sequence of str, optional
        In place of the training table's column names.
    class_names : sequence of str or mapping, optional
        In the order of `classes_`, or by class.
    """
    view = TreeView(model, feature_names, class_names)
    if style == "weka":
        if any(option is not None for option in (max_depth, feature_names, class_names)):
            raise ValueError("style='weka' takes no max_depth, feature_names or class_names.")
        return weka_text(view.model)
    if style != "plain":
        raise ValueError(f"style must be 'plain' or 'weka', got {style!r}.")
    lines = [_line(view, node, max_depth) for node in view.walk(max_depth)]
    if len(lines) > 1:
        lines += ["", _LEGEND]
    return "\n".join(lines) + "\n"


def _line(view: TreeView, node: int, max_depth: int | None) -> str:
    tree = view.tree
    line = "all rows"
    if node:
        condition = view.condition(node).text(view.tested(tree.parent[node]))
        line = f"{'|   ' * (tree.depth[node] - 1)}{condition} [{percent_text(tree.share[node])}]"
    if tree.kind[node] == Kind.LEAF:
        return f"{line} -> {name_text(view.class_names[tree.label[node]])} ({_counts(view, node)})"
    if tree.depth[node] == max_depth:
        return f"{line} ... ({_counts(view, node)})"
    return line if node else f"{line} ({_counts(view, node)})"


def _counts(view: TreeView, node: int) -> str:
    counts = view.tree.counts[node]
    present = np.flatnonzero(counts)
    parts = [f"{name_text(view.class_names[c])}: {count_text(counts[c])}" for c in present]
    return ", ".join(parts) or "no rows"
