"""A tree as indented text."""

import numpy as np
from sklearn.base import BaseEstimator

from imbtree.export._view import ClassNames, FeatureNames, TreeView, splits_rows
from imbtree.export._weka import weka_text
from imbtree.export._words import count_text, name_text, percent_text
from imbtree.tree import Kind, Tree

_LEGEND = "A missing value or unlisted level follows every branch, in the [shares] shown."


def export_text(
    model: BaseEstimator,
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

    Returns
    -------
    str
        The tree.

    See Also
    --------
    rules : The same tree as a table of its leaves.
    plot_tree : The same tree as a picture.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> print(export.export_text(model))
    all rows (bad: 10, good: 90)
    income <= 30 [10%] -> bad (bad: 10)
    income > 30 [90%] -> good (good: 90)
    <BLANKLINE>
    A missing value or unlisted level follows every branch, in the [shares] shown.
    """
    view = TreeView(model, feature_names, class_names)
    if style == "weka":
        if any(option is not None for option in (max_depth, feature_names, class_names)):
            raise ValueError("style='weka' takes no max_depth, feature_names or class_names.")
        if view.parts.tuned or view.parts.threshold:
            raise ValueError("style='weka' cannot show a wrapper's decisions. Use style='plain'.")
        return weka_text(view.model)
    if style != "plain":
        raise ValueError(f"style must be 'plain' or 'weka', got {style!r}.")
    shares = _shares(view.tree)
    lines = [_line(view, node, shares[node], max_depth) for node in view.walk(max_depth)]
    if len(lines) > 1 and splits_rows(view.tree):
        lines += ["", _LEGEND]
    return "\n".join(lines) + "\n"


def _shares(tree: Tree) -> list[str]:
    """Write each branch's share of what its test divides. The conditions say where the rest go."""

    def divides(shares: np.ndarray) -> np.ndarray:
        return ~np.isin(tree.parent, tree.parent[shares == 1])

    differs = ~np.isclose(tree.share, tree.unlisted_share)
    shows_gap, shows_unlisted = divides(tree.share), divides(tree.unlisted_share) & differs
    texts = []
    for node in range(tree.node_count):
        parts = [percent_text(tree.share[node])] if shows_gap[node] else []
        if shows_unlisted[node]:
            parts.append(f"unlisted {percent_text(tree.unlisted_share[node])}")
        texts.append(f" [{', '.join(parts)}]" if parts else "")
    return texts


def _line(view: TreeView, node: int, shares: str, max_depth: int | None) -> str:
    tree = view.tree
    line = "all rows"
    if node:
        condition = view.condition(node).text(view.tested(tree.parent[node]))
        line = f"{'|   ' * (tree.depth[node] - 1)}{condition}{shares}"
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
