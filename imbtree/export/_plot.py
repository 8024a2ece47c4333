"""A tree drawn with matplotlib, at its own size or in a given width."""

from collections.abc import Hashable
from functools import cache, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from imbtree._utils.extras import import_extra
from imbtree.export._diagram import COMMON, GREY, INK, RARE, Box, Diagram, is_top_down
from imbtree.export._layout import FONT, LINE, PAD, SMALL_FONT, Layout, Measure, wrap
from imbtree.export._view import ClassNames, FeatureNames, TreeView
from imbtree.export._words import percent_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BOXES = 500  # a deep tree of more could need gigabytes of pixels
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_LEVELS_WIDTH = 20  # characters
_GAP, _BAR, _PAGE_HEIGHT = 12, 60, 8 * 72  # points
_EASES = 1, 1.3, 1.7, 2.5  # roomier boxes have fewer lines, which can shorten a long picture
_PRINT_SCALE = 0.8125  # in a given width the fonts are 7.3 and 6.5 points
_LEAST_INCHES, _MOST_INCHES = 1.5, 100


def plot_tree(
    model: BaseEstimator,
    *,
    width: float | None = None,
    orientation: str = "sideways",
    max_depth: int | None = None,
    max_leaves: int | None = 40,
    min_rows: int | None = None,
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
    width : float, optional
        The figure's width in inches, such as 3.4 for a journal's column. The tree is rearranged to
        fit, and no text is smaller than 6.5 points.
    orientation : {"sideways", "top-down"}, default="sideways"
        Whether the tree grows from the left or from the top.
    max_depth : int, optional
        Draw each subtree below this many tests as one box.
    max_leaves : int or None, default=40
        Fold the subtrees with fewest positive rows, until this many lines are left.
    min_rows : int, optional
        Fold each test that has a branch of fewer training rows, so that no box singles a few out.
    pos_label : object, optional
        The class to follow. By default the model's `pos_label_`.
    feature_names : sequence of str, optional
        Names to show in place of the training table's.
    class_names : sequence of str or mapping, optional
        Names to show for the classes, in the order of `classes_` or by class.
    ax : Axes, optional
        The tree is arranged and scaled to fit it. By default a new figure is made.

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
    if width is not None and ax is not None:
        raise ValueError("Pass either width or ax, which has a width of its own.")
    if width is not None and not (
        isinstance(width, Real) and _LEAST_INCHES <= width <= _MOST_INCHES
    ):
        raise ValueError(f"width must be {_LEAST_INCHES} to {_MOST_INCHES} inches, got {width!r}.")
    view = TreeView(model, feature_names, class_names)
    diagram = Diagram(view, pos_label, max_depth, max_leaves, _LEVELS_WIDTH, min_rows)
    if len(diagram.boxes) > MAX_BOXES:
        raise ValueError(
            f"The picture would have {len(diagram.boxes):,} boxes, over the limit of {MAX_BOXES}. "
            "Lower max_leaves or max_depth, or use export_graphviz."
        )
    arrange = partial(_Drawing, diagram, _ruler(), is_top_down(orientation))
    if ax is None:
        scale = 1 if width is None else _PRINT_SCALE
        eases = _EASES if width else [1]
        drawings = [arrange(width and width * 72 / scale, ease) for ease in eases]
        drawing = min(drawings, key=lambda each: max(each.height * scale, _PAGE_HEIGHT))
        inches = width or drawing.width / 72, drawing.height * scale / 72
        ax = import_extra("matplotlib.pyplot", "plot").figure(figsize=inches).add_axes((0, 0, 1, 1))
    else:
        drawing = arrange(None)
        widths = np.geomspace(min(drawing.width, 200), drawing.width, 8)[:-1]
        drawing = max([drawing, *map(arrange, widths)], key=lambda each: min(each.scale_in(ax), 1))
    drawing.draw(ax)
    return ax


def _ruler() -> Measure:
    font = import_extra("matplotlib.font_manager", "plot").FontProperties(size=100)
    measure = import_extra("matplotlib.textpath", "plot").TextToPath().get_text_width_height_descent

    @cache
    def advance(letter: str) -> float:
        return measure(f"|{letter}|", font, False)[0] - measure("||", font, False)[0]

    # A screen rounds the letters' widths to its pixels, mostly upwards.
    return lambda text, size: 1.04 * size / 100 * sum(map(advance, text))


class _Drawing:
    """The boxes, a legend and, sideways if there is room, a line of figures for each leaf."""

    def __init__(
        self,
        diagram: Diagram,
        measure: Measure,
        top_down: bool,
        width: float | None,
        ease: float = 1,
    ) -> None:
        self.matplotlib = import_extra("matplotlib", "plot")
        self.diagram, self.measure, boxes = diagram, measure, diagram.boxes
        self.ends = [i for i, box in enumerate(boxes) if not box.children]
        cells = [[diagram.verdict(boxes[i]) for i in self.ends], [], []]
        widths = [
            max(measure(text, FONT) for text in [heading, *column]) + _GAP
            for heading, column in zip(diagram.headings, cells, strict=True)
        ]
        widths[-1] = max(widths[-1] - _GAP, _BAR + 2.5 * _GAP)
        table = sum(widths) + _GAP
        layout = Layout(boxes, [[diagram.counts(box)] for box in boxes], measure, top_down, ease)
        if top_down or (width and width - 2 * PAD - table < max(layout.needed[0], table)):
            layout, table = (
                Layout(boxes, list(map(diagram.notes, boxes)), measure, top_down, ease),
                0,
            )
        room = width - 2 * PAD - table if width else layout.wanted[0]
        bottom = layout.place(0, PAD, 2 * LINE if table else PAD, room)
        right = (layout.left + layout.width).max()
        self.layout, self.width = layout, width or max(right + table + PAD, 300)
        self.columns = np.cumsum([right + _GAP, *widths[:-1]]) if table else None
        self.legend = wrap(" ".join(diagram.legend()), self.width - 2 * PAD, measure, SMALL_FONT)
        self.height = bottom + (len(self.legend) + 1.5) * LINE

    def scale_in(self, ax: "Axes") -> float:
        room = ax.get_window_extent()
        return min(room.width / self.width, room.height / self.height) * 72 / ax.figure.dpi

    def draw(self, ax: "Axes") -> None:
        ax.set(xlim=(0, self.width), ylim=(self.height, 0))
        ax.set_axis_off()
        self.ax, self.scale = ax, self.scale_in(ax)
        for i, box in enumerate(self.diagram.boxes):
            self._draw_box(i, box)
            if i:
                self._draw_link(i, box)
        if self.columns is not None:
            for x, heading in zip(self.columns, self.diagram.headings, strict=True):
                self._write(x, LINE, heading, color=GREY)
            longest = max(self.diagram.recall(self.diagram.boxes[i]) for i in self.ends)
            for i in self.ends:
                self._draw_figures(i, self.columns, _BAR / longest)
        for i, line in enumerate(reversed(self.legend), 1):
            self._write(PAD, self.height - i * LINE, line, SMALL_FONT, color=GREY)

    def _write(self, x: float, y: float, text: str, size: float = FONT, **style: Any) -> None:
        style = {"color": INK, "va": "center_baseline"} | PLAIN_TEXT | style
        self.ax.text(x, y, text, size=size * self.scale, **style)

    def _draw_box(self, i: int, box: Box) -> None:
        layout = self.layout
        x, top = layout.left[i], layout.top[i]
        is_alarm = not box.children and box.label == self.diagram.positive
        shape = self.matplotlib.patches.FancyBboxPatch(
            (x, top),
            layout.width[i],
            layout.height[i],
            "round,pad=0,rounding_size=3",
            facecolor=self.diagram.fill(box),
            edgecolor=RARE if is_alarm else "none",
            linewidth=self.scale,
            zorder=2,
        )
        self.ax.add_artist(shape)
        n_lines = len(layout.lines[i]) + len(layout.notes[i]) - layout.is_inline[i]
        y = top + (layout.height[i] - (n_lines - 1) * LINE) / 2
        for line in layout.lines[i]:
            self._write(x + PAD, y, line)
            y += LINE
        if layout.is_inline[i]:
            x, y = x + self.measure(layout.lines[i][-1], FONT) + 2 * PAD, y - LINE
        for line in layout.notes[i]:
            self._write(x + PAD, y, line, SMALL_FONT, alpha=0.8)
            y += LINE

    def _draw_link(self, i: int, box: Box) -> None:
        path, is_listed = self.matplotlib.path.Path, self.layout.is_listed[i]
        codes = [path.MOVETO, *[path.LINETO if is_listed else path.CURVE4] * 3]
        link = self.matplotlib.patches.PathPatch(
            path(self.layout.link(i), codes),
            fill=False,
            edgecolor=RARE if box.positives else GREY,
            linewidth=(0.5 + (3 if is_listed else 6) * self.diagram.recall(box)) * self.scale,
            joinstyle="round",
        )
        self.ax.add_artist(link)

    def _draw_figures(self, i: int, columns: np.ndarray, bar_scale: float) -> None:
        layout, box = self.layout, self.diagram.boxes[i]
        (verdict_x, _, bar_x), y = columns, layout.top[i] + layout.height[i] / 2
        colour = (
            GREY if box.label is None else RARE if box.label == self.diagram.positive else COMMON
        )
        leader = [layout.left[i] + layout.width[i] + PAD, verdict_x - PAD]
        self.ax.plot(leader, [y, y], ":", color=GREY, linewidth=0.6 * self.scale)
        self._write(verdict_x, y, self.diagram.verdict(box), color=colour)
        self._write(bar_x - _GAP, y, self.diagram.rate(box), ha="right")
        if recall := self.diagram.recall(box):
            self.ax.barh(y, recall * bar_scale, 10, left=bar_x, color=colour, linewidth=0)
            self._write(bar_x + recall * bar_scale + 3, y, percent_text(recall), SMALL_FONT)
