"""A tree in Graphviz's DOT language."""

import textwrap
from collections.abc import Hashable

from sklearn.base import BaseEstimator

from imbtree.export._diagram import GREY, INK, RARE, Box, Diagram, is_top_down
from imbtree.export._view import ClassNames, FeatureNames, TreeView

_LINE_WIDTH = 36
_LEVELS_WIDTH = 80
# Graphviz expands backslash sequences and HTML entities even in a quoted string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def export_graphviz(
    model: BaseEstimator,
    *,
    orientation: str = "sideways",
    max_depth: int | None = None,
    max_leaves: int | None = None,
    pos_label: Hashable = None,
    feature_names: FeatureNames = None,
    class_names: ClassNames = None,
) -> str:
    """Return the DOT source of a picture like `plot_tree`'s, for `dot` to draw.

    Parameters
    ----------
    model : estimator
        A fitted tree, or a pipeline or search that ends in one.
    orientation : {"sideways", "top-down"}, default="sideways"
        Whether the tree grows from the left or from the top.
    max_depth : int, optional
        Draw each subtree below this many tests as one box.
    max_leaves : int, optional
        Fold the subtrees with fewest positive rows, until this many are left. By default the
        whole tree is drawn.
    pos_label : object, optional
        The class to follow. By default the model's `pos_label_`.
    feature_names : sequence of str, optional
        Names to show in place of the training table's.
    class_names : sequence of str or mapping, optional
        Names to show for the classes, in the order of `classes_` or by class.

    Returns
    -------
    str
        The source, for `dot -Tsvg tree.dot -o tree.svg`.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> export.export_graphviz(model).startswith("digraph")
    True
    """
    view = TreeView(model, feature_names, class_names)
    diagram = Diagram(view, pos_label, max_depth, max_leaves, _LEVELS_WIDTH)
    direction, port = ("TB", "n") if is_top_down(orientation) else ("LR", "w")
    font = f'fontname=Helvetica, fontsize=10, fontcolor="{INK}"'
    lines = [
        f"graph [rankdir={direction}, ordering=out, nodesep=0.08, ranksep=0.4, pad=0.15, {font}]",
        f"graph [label={_label(['', *diagram.legend()])}]",
        f'node [shape=box, style="filled,rounded", margin="0.08,0.04", height=0.3, {font}]',
        f"edge [arrowhead=none, headport={port}]",
    ]
    for i, box in enumerate(diagram.boxes):
        lines.append(f"{i} [{_node(diagram, box)}]")
        if i:
            colour, width = RARE if box.positives else GREY, 0.6 + 9 * diagram.recall(box)
            lines.append(f'{box.parent} -> {i} [color="{colour}", penwidth={width:.2f}]')
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _node(diagram: Diagram, box: Box) -> str:
    lines = [
        *textwrap.wrap(box.condition, _LINE_WIDTH, break_on_hyphens=False),
        *diagram.notes(box),
    ]
    border = "penwidth=0"
    if not box.children:
        border = (
            f'color="{RARE}", penwidth=2' if box.label == diagram.positive else f'color="{GREY}"'
        )
    return f'label={_label(lines)}, fillcolor="{diagram.fill(box)}", {border}'


def _label(lines: list[str]) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'
