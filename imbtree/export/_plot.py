"""A tree drawn with matplotlib: left to right, with a line of figures for each leaf."""

import textwrap
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from imbtree._utils.extras import import_extra
from imbtree.export._diagram import COMMON, GREY, INK, RARE, Box, Diagram
from imbtree.export._view import ClassNames, FeatureNames, TreeView
from imbtree.export._words import percent_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BOXES = 500  # a deep tree of more could need gigabytes of pixels
_PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_LINE_WIDTH, _LEVELS_WIDTH = 26, 20  # characters
# Lengths are in points, on a figure of the tree's own size.
_FONT, _SMALL_FONT = 9, 7.5
_LINE, _PAD, _LINK, _GAP, _BAR = 10.5, 4, 16, 14, 70


def plot_tree(
    model: BaseEstimator,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = 40,
    pos_label: Hashable = None,
    feature_names: FeatureNames = None,
    class_names: ClassNames = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a tree so that its rare class stands out, and return the Axes.

    Parameters
    ----------
    model : estimator
        A fitted tree, or a pipeline or search that ends in one.
    max_depth : int, optional
        Draw each subtree below this many tests as one box.
    max_leaves : int or None, default=40
        Fold the subtrees with fewest positive rows, until this many lines are left.
    pos_label : object, optional
        The class to follow. By default the model's `pos_label_`.
    feature_names : sequence of str, optional
        Names to show in place of the training table's.
    class_names : sequence of str or mapping, optional
        Names to show for the classes, in the order of `classes_` or by class.
    ax : Axes, optional
        The text is scaled to fit it. By default a new figure takes the size that the tree needs.

    Returns
    -------
    matplotlib.axes.Axes
        The drawing. Its `figure` can be saved.

    See Also
    --------
    export_graphviz : A like picture, as DOT source.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> export.plot_tree(model).figure.savefig("tree.png")
    """
    view = TreeView(model, feature_names, class_names)
    diagram = Diagram(view, pos_label, max_depth, max_leaves, _LEVELS_WIDTH)
    if len(diagram.boxes) > MAX_BOXES:
        raise ValueError(
            f"The picture would have {len(diagram.boxes):,} boxes, over the limit of {MAX_BOXES}. "
            "Lower max_leaves or max_depth, or use export_graphviz."
        )
    drawing = _Drawing(diagram)
    if ax is None:
        inches = drawing.width / 72, drawing.height / 72
        ax = import_extra("matplotlib.pyplot", "plot").figure(figsize=inches).add_axes((0, 0, 1, 1))
    drawing.draw(ax)
    return ax


class _Drawing:
    """A box starts where its parent ends, so a long label widens only its own paths."""

    def __init__(self, diagram: Diagram) -> None:
        self.matplotlib = import_extra("matplotlib", "plot")
        self.ruler = import_extra("matplotlib.textpath", "plot").TextToPath()
        self.diagram, boxes = diagram, diagram.boxes
        self.left, self.right, self.y = np.zeros((3, len(boxes)))
        self.lines = [_wrap(box.condition) for box in boxes]
        self.heights = [_LINE * (len(lines) + 1) + _PAD for lines in self.lines]
        self.ends, bottom = [], 2 * _LINE
        stack = [0]
        while stack:
            box = boxes[i := stack.pop()]
            self.left[i] = self.right[box.parent] + _LINK if i else _PAD * 2
            words = self._measure(self.lines[i]), self._measure([diagram.counts(box)], _SMALL_FONT)
            self.right[i] = self.left[i] + max(words) + 2 * _PAD
            stack += reversed(box.children)
            if not box.children:
                self.ends.append(i)
                self.y[i] = bottom + self.heights[i] / 2
                bottom += self.heights[i] + _PAD
        for i, box in reversed(list(enumerate(boxes))):
            if box.children:
                self.y[i] = (self.y[box.children[0]] + self.y[box.children[-1]]) / 2

        self.headings = ["predicts", f"{diagram.name} rate", f"share of all {diagram.name}"]
        verdicts = [self.headings[0], *(diagram.verdict(boxes[i]) for i in self.ends)]
        widths = [self.right.max(), self._measure(verdicts), self._measure(self.headings[1:2])]
        widths.append(max(self._measure(self.headings[2:]), _BAR + 2 * _GAP))
        *self.columns, table_end = np.cumsum(np.add(widths, _GAP))
        self.width = max(table_end, self._measure(diagram.legend(), _SMALL_FONT) + 4 * _PAD)
        self.height = bottom + 3.5 * _LINE

    def _measure(self, texts: list[str], size: float = _FONT) -> float:
        font = self.matplotlib.font_manager.FontProperties(size=size)
        measure = self.ruler.get_text_width_height_descent
        return 1.04 * max(measure(text, font, ismath=False)[0] for text in texts)

    def draw(self, ax: "Axes") -> None:
        ax.set(xlim=(0, self.width), ylim=(self.height, 0))
        ax.set_axis_off()
        room, self.ax = ax.get_window_extent(), ax
        self.scale = min(room.width / self.width, room.height / self.height) * 72 / ax.figure.dpi
        for i, box in enumerate(self.diagram.boxes):
            self._draw_box(i, box)
            if i:
                self._draw_link(i, box)
        for x, heading in zip(self.columns, self.headings, strict=True):
            self._write(x, _LINE, heading, color=GREY)
        longest = max(self.diagram.recall(self.diagram.boxes[i]) for i in self.ends)
        for i in self.ends:
            self._draw_figures(i, self.diagram.boxes[i], _BAR / longest)
        for i, line in enumerate(self.diagram.legend()):
            self._write(2 * _PAD, self.height - (2 - i) * _LINE, line, _SMALL_FONT, color=GREY)

    def _write(self, x: float, y: float, text: str, size: float = _FONT, **style: Any) -> None:
        style = {"color": INK, "va": "center_baseline"} | _PLAIN_TEXT | style
        self.ax.text(x, y, text, size=size * self.scale, **style)

    def _draw_box(self, i: int, box: Box) -> None:
        x, top = self.left[i], self.y[i] - self.heights[i] / 2
        is_alarm = not box.children and box.label == self.diagram.positive
        shape = self.matplotlib.patches.FancyBboxPatch(
            (x, top),
            self.right[i] - x,
            self.heights[i],
            "round,pad=0,rounding_size=3",
            facecolor=self.diagram.fill(box),
            edgecolor=RARE if is_alarm else "none",
            linewidth=self.scale,
            zorder=2,
        )
        self.ax.add_artist(shape)
        y = top + (_PAD + _LINE) / 2
        for line in self.lines[i]:
            self._write(x + _PAD, y, line)
            y += _LINE
        self._write(x + _PAD, y, self.diagram.counts(box), _SMALL_FONT, alpha=0.8)

    def _draw_link(self, i: int, box: Box) -> None:
        x, y = self.right[box.parent], self.y[box.parent]
        bend, end = x + _LINK / 2, (self.left[i], self.y[i])
        path = self.matplotlib.path.Path
        curve = path([(x, y), (bend, y), (bend, end[1]), end], [path.MOVETO, *[path.CURVE4] * 3])
        link = self.matplotlib.patches.PathPatch(
            curve,
            fill=False,
            edgecolor=RARE if box.positives else GREY,
            linewidth=(0.5 + 6 * self.diagram.recall(box)) * self.scale,
        )
        self.ax.add_artist(link)

    def _draw_figures(self, i: int, box: Box, bar_scale: float) -> None:
        (verdict_x, _, bar_x), y = self.columns, self.y[i]
        colour = (
            GREY if box.label is None else RARE if box.label == self.diagram.positive else COMMON
        )
        leader = [self.right[i] + _PAD, verdict_x - _PAD]
        self.ax.plot(leader, [y, y], ":", color=GREY, linewidth=0.6 * self.scale)
        self._write(verdict_x, y, self.diagram.verdict(box), color=colour)
        self._write(bar_x - _GAP, y, self.diagram.rate(box), ha="right")
        if recall := self.diagram.recall(box):
            self.ax.barh(y, recall * bar_scale, 10, left=bar_x, color=colour, linewidth=0)
            self._write(bar_x + recall * bar_scale + 3, y, percent_text(recall), _SMALL_FONT)


def _wrap(condition: str) -> list[str]:
    """Break a long condition into two lines or three, which still fit above two leaves."""
    width = len(condition) // 2 + 4 if len(condition) > _LINE_WIDTH else _LINE_WIDTH
    return textwrap.wrap(condition, width, break_long_words=False, break_on_hyphens=False)
