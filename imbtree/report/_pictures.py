"""The page's pictures, as SVG in data addresses."""

import base64
import io
import warnings
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from imbtree._utils.extras import import_extra
from imbtree.export import plot_tree
from imbtree.report._curves import Curve, draw

# The browser writes the text, since it has the letters of more languages.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "imbtree", "font.size": 9}
_CURVE_INCHES, _TREE_INCHES = (3.5, 3.4), 8.2
_MAX_LEAVES = 20


def curve_picture(curve: Curve, counts: Mapping[str, pd.DataFrame]) -> str:
    def make() -> Any:
        figure = import_extra("matplotlib.figure", "report").Figure(
            _CURVE_INCHES, layout="constrained"
        )
        return draw(curve, counts, figure.add_subplot())

    return _picture(make)


def tree_picture(tree: BaseEstimator, pos_label: Hashable, min_rows: int) -> str:
    limits: dict[str, Any] = {"max_leaves": _MAX_LEAVES, "min_rows": min_rows}
    return _picture(partial(plot_tree, tree, width=_TREE_INCHES, pos_label=pos_label, **limits))


def _picture(make_axes: Callable[[], Any]) -> str:
    """Draw in a fixed style. As the source of an image, SVG can run nothing and load nothing."""
    pyplot, content = import_extra("matplotlib.pyplot", "report"), io.BytesIO()
    with pyplot.style.context(["default", _STYLE]), pyplot.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        figure = make_axes().figure
        try:
            figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
        finally:
            pyplot.close(figure)
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"
