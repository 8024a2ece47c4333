"""A slow, plain ImbTreeClassifier, written from the formulas in docs/method.md."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tests.reference import (
    EPSILON,
    Candidate,
    Node,
    ReferenceC45,
    Threshold,
    gain_ratio,
    information,
    majority,
    midpoint,
    pessimistic_errors,
)

TIE = 1e-10


@dataclass
class Subset:
    feature: int
    sides: list[set]
    n_branches = 2

    def branch(self, values):
        first, second = (np.isin(values, list(side)) for side in self.sides)
        return np.select([first, second], [0, 1], -1)


def gini(counts):
    return counts.sum() - (counts**2).sum() / counts.sum()


def tidy_midpoint(low, high):
    middle = midpoint(low, high)
    rounded = float(f"{middle:.14g}")
    return rounded if low <= rounded < high and abs(middle) >= 1e-9 else middle


def first_best(scores):
    best, standing = None, 0
    for index, score in enumerate(scores):
        if score - standing > TIE:
            best, standing = index, score
    return best


@dataclass(kw_only=True)
class ReferenceImbTree(ReferenceC45):
    objective: str = "gmean"
    balance: float = 0.75
    coverage: float = 0.35
    boundary_shift: float = 1.5
    smoothing: float = 4.0
    missing: str = "fractional"
    collapse: bool = False
    subtree_raising: bool = False

    def _read(self, X, y, sample_weight):
        rows = super()._read(X, y, sample_weight)
        self._totals = self._counts(rows)
        self._columns = pd.Index(self.declared_classes_).get_indexer(self.classes_)
        self._exponent = {"gmean": 1, "f2": 0.75, "f1": 0.5}[self.objective]
        self._costs = np.zeros(self._n_classes)
        self._costs[self._columns] = (
            self._totals.max() / self._totals[self._columns]
        ) ** self._exponent
        return rows

    def predict(self, X):
        scores = self._probabilities(X, 0) * self._costs
        return self.declared_classes_[[majority(row) for row in scores]]

    # Growing

    def _choose_split(self, rows):
        counts = self._counts(rows)
        self._factors = (counts + 1) ** -self.balance
        self._factors *= counts.sum() / (self._factors @ counts)
        present = [c for c in self._columns if counts[c] > 0]
        self._rare = min(reversed(present), key=self._totals.__getitem__)
        offers = [self._candidate(feature, rows) for feature in range(len(self.levels_))]
        candidates = [offer for offer in offers if offer is not None]
        least_gain = np.mean([offer.gain for offer in candidates] or 0) - 0.001
        best = first_best([offer.ratio * (offer.gain >= least_gain) for offer in candidates])
        if best is None:
            return None
        split = candidates[best].split
        is_shifted = isinstance(split, Threshold) and len(self.classes_) == 2
        return self._shift(split, rows) if is_shifted else split

    def _best_cut(self, groups, weight):
        """The number of groups in the first side, the gain after its charge, and the sides."""
        floor = self.coverage * math.sqrt(self._totals[self._rare]) * self._factors[self._rare]
        floor *= len(self.classes_) == 2
        cuts = []
        for n in range(1, len(groups)):
            sides = np.array([groups[:n].sum(axis=0), groups[n:].sum(axis=0)])
            weighted = sides * self._factors
            if (
                sides.sum(axis=1).min() > self.min_samples_leaf - EPSILON
                and weighted.sum(axis=1).min() > floor - EPSILON
            ):
                drop = gini(weighted.sum(axis=0)) - gini(weighted[0]) - gini(weighted[1])
                cuts.append((n, drop / weight, sides))
        best = first_best([gained for _, gained, _ in cuts])
        if best is None:
            return None
        n, gained, sides = cuts[best]
        gained -= math.log2(len(cuts)) / 4 / weight
        return (n, gained, sides) if gained >= TIE else None

    def _numeric_candidate(self, feature, known, weight):
        values = self._X[known.index, feature]
        distinct = np.unique(values)
        groups = np.array([self._counts(known[values == value]) for value in distinct])
        if (cut := self._best_cut(groups, weight)) is None:
            return None
        n, gained, sides = cut
        split = Threshold(feature, tidy_midpoint(*distinct[n - 1 : n + 1].tolist()))
        return Candidate(split, gained, gain_ratio(gained, sides * self._factors, weight))

    def _nominal_candidate(self, feature, table, weight):
        levels = sorted(
            np.flatnonzero(table.sum(axis=1)),
            key=lambda level: round(table[level, self._rare] / table[level].sum(), 8),
        )
        if (cut := self._best_cut(table[levels], weight)) is None:
            return None
        n, gained, sides = cut
        bits = information(sides.sum(axis=0)) - information(sides).sum()
        if bits - (len(levels) - 2) < EPSILON or len(levels) > max(2, table.sum() / 2 + EPSILON):
            return None
        gained *= 1 - (len(levels) - 2) / bits
        split = Subset(feature, [set(levels[:n]), set(levels[n:])])
        return Candidate(split, gained, gain_ratio(gained, sides * self._factors, weight))

    def _shift(self, split, rows):
        values = self._X[rows.index, split.feature]
        sides = [
            self._counts(rows[values <= split.value]),
            self._counts(rows[values > split.value]),
        ]
        rates = [side[self._rare] / side.sum() for side in sides]
        poorer = int(rates[1] < rates[0])
        (common,) = set(self._columns) - {self._rare}
        locality = 2 - 2 * self._exponent
        ratio = (self._totals[common] / self._totals[self._rare]) ** (0.75 * (1 - locality))
        ratio *= (self._factors[self._rare] / self._factors[common]) ** locality
        limit = min(self.boundary_shift * (ratio - 1), sides[poorer].sum() - self.min_samples_leaf)

        outward = np.unique(values[values > split.value if poorer else values <= split.value])
        outward = outward if poorer else outward[::-1]
        gap = values[values > split.value].min() - values[values <= split.value].max()
        for value, following in pairwise(outward):
            counts = self._counts(rows[values == value])
            limit -= counts.sum()
            if counts[self._rare] or limit < -EPSILON:
                break
            if abs(following - outward[0]) > gap / 4.5:
                split = replace(
                    split, value=tidy_midpoint(*sorted([float(value), float(following)]))
                )
        return split

    def _shares(self, split, rows):
        shares = super()._shares(split, rows)
        return np.eye(2)[shares.argmax()] if self.missing == "majority" else shares

    # Pruning and predicting

    def _leaf_risk(self, counts):
        hidden = [
            self._costs[c] * pessimistic_errors(counts.sum(), counts[c], self.confidence)
            for c in self._columns
        ]
        price = (
            0.39 * math.sqrt(self._totals[self._columns].min()) * math.log(self.confidence, 0.25)
        )
        return information(counts) + 4.3 * (sum(hidden) - max(hidden)) / self._costs.max() + price

    def _probabilities(self, X, smoothing):
        rows = self._encode(pd.DataFrame(X))
        return np.array([self._follow(self.root_, row, self.root_.counts) for row in rows])

    def _follow(self, node: Node, row, masses):
        if node.split is None:
            return masses / masses.sum()
        value = row[node.split.feature]
        branch = -1 if np.isnan(value) else node.split.branch(value)
        shares = node.shares if branch < 0 else np.eye(2)[branch]
        result = 0
        for share, child in zip(shares, node.children, strict=True):
            extra = self.smoothing * child.counts.sum() / node.counts.sum()
            parts = (child.counts + extra) / np.maximum(node.counts + self.smoothing, 1e-300)
            result += share and share * self._follow(child, row, masses * parts)
        return result
