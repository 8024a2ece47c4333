"""Sets of rows as bit masks, so that rules can be compared, widened and applied."""

import math
from collections.abc import Iterator

import numpy as np

from imbtree._data import TableLike
from imbtree.export._conditions import Condition, Interval, Levels
from imbtree.export._view import TreeView
from imbtree.tree import Kind, tested_features


class Regions:
    """The regions of one tree's columns. A region is an integer, with a field for each column.

    A field has a bit for each interval between thresholds, or for each level and one for unseen
    levels, and then a bit for a gap. A row is in the region if each field has its value's bit.
    """

    def __init__(self, view: TreeView) -> None:
        self.view, tree = view, view.tree
        self.fields: dict[int, int] = {}
        self._starts: dict[int, int] = {}
        self._cuts: dict[int, dict[float, float]] = {}  # each cutoff's threshold, in order
        self._carries = start = 0
        for feature in tested_features([tree]).tolist():
            n_bits = int(tree.n_levels[feature]) + 2
            if tree.n_levels[feature] < 0:
                tests = (tree.feature == feature) & np.isfinite(tree.threshold)
                cuts = zip(tree.cutoff[tests].tolist(), tree.threshold[tests].tolist(), strict=True)
                self._cuts[feature] = dict(sorted(cuts))
                n_bits = len(self._cuts[feature]) + 2
            self._starts[feature], self.fields[feature] = start, (2**n_bits - 1) << start
            self._carries |= 1 << (start + n_bits)
            start += n_bits + 1
        self.everything = sum(self.fields.values())

    def has_rows(self, region: int) -> bool:
        # Adding ones carries into the spare bit above each field that is not empty.
        return (region + self.everything) & self._carries == self._carries

    def limited(self, region: int) -> list[int]:
        """Return the columns on which a region sets a condition."""
        return [feature for feature, field in self.fields.items() if field & ~region]

    def leaves(self) -> Iterator[tuple[int, int, int]]:
        """Return each leaf, the rows that reach it whole, and those of which any part does."""
        tree, stack = self.view.tree, [(0, self.everything, self.everything)]
        while stack:
            node, whole, part = stack.pop()
            if tree.kind[node] == Kind.LEAF:
                yield node, whole, part
                continue
            feature = int(tree.feature[node])
            field, gap, branches = self.fields[feature], self._gap(feature), self._branches(node)
            unlisted = field - gap - sum(branches)
            for child, listed in zip(tree.children(node), branches, strict=True):
                shares = (gap, tree.share[child]), (unlisted, tree.unlisted_share[child])
                passes = ~field | listed | sum(bits for bits, share in shares if share == 1)
                touches = passes | sum(bits for bits, share in shares if share > 0)
                stack.append((child, whole & passes, part & touches))

    def _branches(self, node: int) -> list[int]:
        tree, feature = self.view.tree, int(self.view.tree.feature[node])
        first = 1 << self._starts[feature]
        if feature not in self._cuts:
            return [first * sum(1 << c for c in x.tolist()) for x in tree.branch_levels(node)]
        n_below = 1 + sum(cutoff < tree.cutoff[node] for cutoff in self._cuts[feature])
        bound = first << int(n_below)
        return [bound - first, self._gap(feature) - bound]

    def _gap(self, feature: int) -> int:
        return 1 << (self.fields[feature].bit_length() - 1)

    def without(self, region: int, feature: int, others: int) -> list[int]:
        """Return the largest rules left of a region once `others`' values of a column are gone."""
        field = self.fields[feature]
        rest = region & ~(others & field)
        values = rest & (field - self._gap(feature))
        if feature not in self._cuts or not values:
            return [rest] if rest & field else []
        pieces, rest = [], rest - values
        while values:  # a rule names a single interval
            higher = values & (values + (values & -values))
            pieces.append(rest | (values - higher))
            values = higher
        return pieces

    def one_cell(self, region: int) -> int:
        """Return a part of a region that no test divides. It has gaps, which few rules admit."""
        return sum(1 << ((region & field).bit_length() - 1) for field in self.fields.values())

    def _bits(self, region: int, feature: int) -> np.ndarray:
        field, start = self.fields[feature], self._starts[feature]
        digits = f"{(region & field) >> start:0{field.bit_count()}b}"
        return np.frombuffer(digits.encode(), "S1")[::-1] == b"1"

    def rule(self, region: int) -> dict[int, Condition]:
        """Return a region's conditions, with the columns nearest the root first."""
        tested = self.view.tree.feature.tolist()
        features = sorted(self.limited(region), key=tested.index)
        return {feature: self._condition(region, feature) for feature in features}

    def _condition(self, region: int, feature: int) -> Condition:
        bits = self._bits(region, feature)
        if feature not in self._cuts:
            unseen = bool(bits[-2])
            codes = frozenset(np.flatnonzero(bits[:-2] != unseen).tolist())
            return Condition(Levels(codes, unseen), float(bits[-1]), float(unseen))
        bounds = [-math.inf, *self._cuts[feature].values(), math.inf]
        held = np.flatnonzero(bits[:-1])
        values = Interval(bounds[held[0]], bounds[held[-1] + 1]) if len(held) else Interval(0, 0)
        return Condition(values, float(bits[-1]), unseen=0)

    def select(self, regions: list[int], X: TableLike, n_rows: int) -> Iterator[np.ndarray]:
        """Tell for each region which rows are in it."""
        places, features = {}, list(self.fields)
        for feature, values in zip(
            features, self.view.encode(X, np.array(features, int)), strict=True
        ):
            cuts = self._cuts.get(feature)
            place = values if cuts is None else np.searchsorted(list(cuts), values)
            places[feature] = np.where(np.isnan(values), -1, place).astype(np.int32)
        for region in regions:
            is_in = np.ones(n_rows, bool)
            for feature in self.limited(region):
                is_in &= self._bits(region, feature)[places[feature]]
            yield is_in
