"""A tree as an HTML table, which a notebook shows with no plotting library."""

from html import escape

from sklearn.base import BaseEstimator

from imbtree.export._diagram import INK, RARE, Box, Diagram
from imbtree.export._view import TreeView
from imbtree.export._words import percent_text

_MAX_LEAVES, _LEVELS_WIDTH = 40, 60
_CELL = "padding:1px 8px;text-align:left"


def tree_html(model: BaseEstimator) -> str:
    """Return a table with a line for each branch of a fitted tree."""
    diagram = Diagram(TreeView(model), None, None, _MAX_LEAVES, _LEVELS_WIDTH)
    headings = "".join(_cell(text, tag="th") for text in ["", "rows", *diagram.headings])
    rows, stack = [f'<tr style="background:#fff">{headings}</tr>'], [(diagram.root, 0)]
    while stack:
        box, depth = stack.pop()
        rows.append(_row(diagram, box, depth))
        stack += [(diagram.boxes[child], depth + 1) for child in reversed(box.children)]
    # The classes keep MathJax from reading a name such as $a$ as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f'<table style="color:{INK};border-collapse:collapse">{"".join(rows)}</table>'
        f'<p style="font-size:smaller">{escape(" ".join(diagram.legend(False)))}</p></div>'
    )


def _row(diagram: Diagram, box: Box, depth: int) -> str:
    cells = [_cell(box.condition, f"padding-left:{8 + 18 * depth}px"), _cell(diagram.counts(box))]
    if box.children:
        cells += [_cell("")] * len(diagram.headings)
    else:
        recall = diagram.recall(box)
        bar = f"background:linear-gradient(90deg,{RARE}99 {recall:.1%},transparent 0)"
        cells += [
            _cell(diagram.verdict(box), "font-weight:bold" * (box.label == diagram.positive)),
            _cell(diagram.rate(box)),
            _cell(percent_text(recall), bar),
        ]
    return f'<tr style="background:{diagram.fill(box)}">{"".join(cells)}</tr>'


def _cell(text: str, style: str = "", tag: str = "td") -> str:
    return f'<{tag} style="{_CELL};{style}">{escape(text)}</{tag}>'
