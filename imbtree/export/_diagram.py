"""What a picture of a tree shows, whichever program draws it."""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from imbtree.export._conditions import Condition, Levels
from imbtree.export._view import TreeView, check_limit, splits_rows
from imbtree.export._words import count_text, name_text, percent_text
from imbtree.tree import Kind

RARE, COMMON, INK, GREY = "#d9541e", "#3274a1", "#1f2328", "#6e7781"
_LEAST_DIGITS = 4
_LONGEST_NAME = 200
_PALEST = 0.08
_DEEPEST = {RARE: 0.62, COMMON: 0.24}  # text must stay readable, and the rare class stand out


@dataclass
class Box:
    """A node, or several siblings drawn as one."""

    condition: str
    rows: float
    positives: float
    n_leaves: int
    label: int | None  # None unless all its leaves predict one class
    parent: int
    children: list[int] = field(default_factory=list)


class Diagram:
    """The boxes to draw, each after its parent, and their words and colours.

    Everything is measured against the positive class's own total and base rate, so it stays
    visible however rare it is.
    """

    def __init__(
        self,
        view: TreeView,
        pos_label: object,
        max_depth: int | None,
        max_leaves: int | None,
        width: int,
        min_rows: int | None = None,
    ) -> None:
        check_limit("max_depth", max_depth, 0)
        check_limit("max_leaves", max_leaves, 2)
        check_limit("min_rows", min_rows, 1)
        self.view, self.positive, self._width = view, view.position(pos_label), width
        self.name = name_text(view.class_names[self.positive])
        self.headings = ["predicts", f"{self.name} rate", f"share of all {self.name}"]
        self._n_leaves, self._labels = _summarise_subtrees(view)
        self._digits = _digits_by_column(view)
        self.boxes = [self._box([0], -1)]
        self.root = self.boxes[0]
        self._unfold(max_depth, (max_leaves or view.tree.n_leaves) - 1, min_rows or 0)

    def _unfold(self, max_depth: int | None, room: int, min_rows: int) -> None:
        """Open the nodes with most positive rows first, while there is room for more ends."""
        tree = self.view.tree
        waiting = [(0.0, 0, 0)]
        while waiting and room:
            _, node, parent = heapq.heappop(waiting)
            if tree.kind[node] == Kind.LEAF or tree.depth[node] == max_depth:
                continue
            groups = [[child] for child in tree.children(node)]
            if len(groups) > room + 1:
                groups.sort(key=lambda group: -tree.counts[group[0], self.positive])
                groups[room:] = [[child for (child,) in groups[room:]]]
            if any(tree.n_node_samples[group].sum() < min_rows for group in groups):
                continue
            room -= len(groups) - 1
            for group in groups:
                self.boxes[parent].children.append(len(self.boxes))
                self.boxes.append(box := self._box(group, parent))
                if len(group) == 1:
                    heapq.heappush(waiting, (-box.positives, group[0], len(self.boxes) - 1))

    def _box(self, nodes: list[int], parent: int) -> Box:
        tree, labels = self.view.tree, {self._labels[node] for node in nodes}
        return Box(
            condition=self._condition(nodes)[:_LONGEST_NAME] if nodes[0] else "all rows",
            rows=tree.n_node_samples[nodes].sum(),
            positives=tree.counts[nodes, self.positive].sum(),
            n_leaves=sum(self._n_leaves[node] for node in nodes),
            label=labels.pop() if len(labels) == 1 else None,
            parent=parent,
        )

    def _condition(self, nodes: list[int]) -> str:
        tree, test = self.view.tree, self.view.tree.parent[nodes[0]]
        condition = self.view.condition(nodes[0])
        if len(nodes) > 1:
            levels = Levels(frozenset(node - tree.first_child[test] for node in nodes))
            condition = Condition(levels, tree.share[nodes].max(), unseen=0)
        digits = self._digits.get(tree.feature[test])
        return condition.text(self.view.tested(test), digits, self._width)

    def counts(self, box: Box) -> str:
        return f"{_rounded(box.positives)} of {_rounded(box.rows)}"

    def verdict(self, box: Box) -> str:
        """Write what a box without children predicts."""
        if box.label is None:
            return f"{box.n_leaves:,} leaves"
        name = name_text(self.view.class_names[box.label])[:_LONGEST_NAME]
        return name if box.n_leaves == 1 else f"{name} ({box.n_leaves:,} leaves)"

    def notes(self, box: Box) -> list[str]:
        """Write a box's figures, for a picture that has no table of them."""
        if box.children:
            return [self.counts(box)]
        rate = f" ({self.rate(box)})" if box.positives else ""
        return [self.counts(box) + rate, f"\N{RIGHTWARDS ARROW} {self.verdict(box)}"]

    def rate(self, box: Box) -> str:
        return percent_text(box.positives / box.rows) if box.rows else ""

    def recall(self, box: Box) -> float:
        return box.positives / self.root.positives

    def fill(self, box: Box) -> str:
        """Colour by the odds of the positive class against the base odds, on a log scale."""
        base = self.root.positives / self.root.rows
        rate = (box.positives + base) / (box.rows + 1)
        lift = math.log10(rate / base) - math.log10(max(1 - rate, 1e-9) / max(1 - base, 1e-9))
        colour = RARE if lift > 0 else COMMON
        strength = _PALEST + (_DEEPEST[colour] - _PALEST) * min(abs(lift) / 1.5, 1)
        colour = GREY if box is self.root else colour
        return (
            "#" + bytes(round(255 - strength * (255 - c)) for c in bytes.fromhex(colour[1:])).hex()
        )

    def legend(self, has_lines: bool = True) -> list[str]:
        lines = [
            f"Counts are the training rows of class {self.name} among all. Orange is above the "
            f"base rate of {self.rate(self.root)}.{' Lines widen with that class.' * has_lines}"
        ]
        if splits_rows(self.view.tree):
            lines.append(
                "A missing value or a level that no branch takes follows every branch, in "
                "proportion to its rows."
            )
        return lines


def is_top_down(orientation: str) -> bool:
    if orientation not in ("sideways", "top-down"):
        raise ValueError(f"orientation must be 'sideways' or 'top-down', got {orientation!r}.")
    return orientation == "top-down"


def _summarise_subtrees(view: TreeView) -> tuple[list[int], list[int | None]]:
    """Return each node's number of leaves, and the class that they predict if they all agree."""
    tree = view.tree
    n_leaves, labels = [1] * tree.node_count, tree.label.tolist()
    for node in np.flatnonzero(tree.kind != Kind.LEAF)[::-1]:
        children = tree.children(node)
        n_leaves[node] = sum(n_leaves[child] for child in children)
        below = {labels[child] for child in children}
        labels[node] = below.pop() if len(below) == 1 else None
    return n_leaves, labels


def _digits_by_column(view: TreeView) -> dict[int, int]:
    """Return for each column the digits that keep its thresholds apart."""
    tree, thresholds = view.tree, defaultdict(set)
    for node in np.flatnonzero(tree.kind == Kind.THRESHOLD):
        thresholds[tree.feature[node]].add(float(tree.threshold[node]))
    return {
        feature: next(
            digits
            for digits in range(_LEAST_DIGITS, 18)
            if len({f"{value:.{digits}g}" for value in values}) == len(values)
        )
        for feature, values in thresholds.items()
    }


def _rounded(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else count_text(round(count, 1))
