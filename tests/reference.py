"""A slow, plain C4.5 that every fast path must equal.

It is Weka's J48 but for imbtree's departures: weights are frequencies, `min_gap` is a parameter,
the cap on a cut's side minimum never lowers `min_samples_leaf`, midpoints do not overflow, and
Laplace smoothing gives nothing to a class that no row has.

Each rule is one method, so that a subclass can replace it.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np
import pandas as pd
from scipy.special import ndtri

EPSILON = 1e-6


def exceeds(a, b):
    return a - b > EPSILON


def at_most(a, b):
    return a - b < EPSILON


def is_zero(a):
    return abs(a) < EPSILON


def earliest_best(scores, best=None):
    """The index of the last score to exceed the standing one, which starts at 0 or at `best`'s."""
    standing = 0.0 if best is None else scores[best]
    for index, score in enumerate(scores):
        if exceeds(score, standing):
            best, standing = index, score
    return best


def majority(counts):
    return earliest_best(counts) or 0


def error(counts):
    return counts.sum() - counts[majority(counts)]


def x_log_x(x):
    return np.where(x < EPSILON, 0.0, x * np.log2(np.maximum(x, EPSILON)))


def information(counts):
    """Weight times entropy, in bits, over the last axis."""
    return x_log_x(counts.sum(axis=-1)) - x_log_x(counts).sum(axis=-1)


def gain(table, weight):
    """The gain of a branches x classes table of known rows (or of each in a stack of tables)."""
    known = table.sum(axis=(-2, -1))
    drop = known / weight * (information(table.sum(axis=-2)) - information(table).sum(axis=-1))
    return np.where(is_zero(drop), 0.0, drop / known)


def gain_ratio(gained, table, weight):
    unknown = weight - table.sum()
    spread = x_log_x(weight) - x_log_x(table.sum(axis=1)).sum() - x_log_x(unknown)
    return 0.0 if is_zero(spread) else gained / (spread / weight)


def pessimistic_errors(weight, errors, confidence):
    """An upper confidence limit on the errors among rows of this weight."""
    confidence = np.float32(confidence)
    if is_zero(weight):
        return 0.0
    if confidence > 0.5:
        return errors
    if errors < 1:
        with_none = weight * (1 - float(confidence) ** (1 / weight))
        added_to_one = pessimistic_errors(weight, 1, confidence) - 1
        return errors + (1 - errors) * with_none + errors * added_to_one
    if errors + 0.5 >= weight:
        return max(weight, errors)
    z = ndtri(float(1 - confidence))
    rate = (errors + 0.5) / weight
    margin = z * math.sqrt(rate * (1 - rate) / weight + z**2 / (4 * weight**2))
    return weight * (rate + z**2 / (2 * weight) + margin) / (1 + z**2 / weight)


def midpoint(low, high):
    middle = (low + high) / 2 if math.isfinite(low + high) else low / 2 + high / 2
    return low if middle == high else middle


@dataclass
class Rows:
    """Rows of the training table, each with the part of its weight that reached a node."""

    index: np.ndarray
    weight: np.ndarray

    def __getitem__(self, selection):
        return Rows(self.index[selection], self.weight[selection])


@dataclass
class Threshold:
    feature: int
    value: float
    n_branches = 2

    def branch(self, values):
        return np.where(values <= self.value, 0, 1)


@dataclass
class Equals:
    feature: int
    value: int
    n_branches = 2

    def branch(self, values):
        return np.where(values == self.value, 0, 1)


@dataclass
class Multiway:
    feature: int
    n_branches: int

    def branch(self, values):
        return values


@dataclass
class Candidate:
    split: Threshold | Equals | Multiway
    gain: float
    ratio: float


@dataclass
class Node:
    counts: np.ndarray  # weight by class, in the classes' declared order
    split: Threshold | Equals | Multiway | None = None
    shares: np.ndarray | None = None  # the part of an unknown value's weight that each child takes
    children: list["Node"] = field(default_factory=list)

    def is_empty(self):
        return is_zero(self.counts.sum())

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


def declared_levels(column):
    """A nominal column's levels, in declared or else sorted order; None for a numeric column."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return None
    return pd.Categorical(column).categories


@dataclass(kw_only=True)
class ReferenceC45:
    """C4.5 with those of C45Classifier's parameters that come from J48; the tree is `root_`."""

    confidence: float = 0.25
    min_samples_leaf: int = 2
    pruning: str | None = "error_based"
    collapse: bool = True
    subtree_raising: bool = True
    mdl: bool = True
    binary_splits: bool = False
    laplace: bool = False
    n_folds: int = 3
    snap_thresholds: bool = True
    min_gap: float = 0.0

    def fit(self, X, y, sample_weight=None):
        rows = self._read(pd.DataFrame(X), pd.Series(y), sample_weight)
        if self.pruning == "reduced_error":
            held_out = self._held_out()
            self.root_ = self._prune_on(self._grow(rows[~held_out]), rows[held_out])
            return self
        self.root_ = self._grow(rows)
        if self.collapse:
            self.root_ = self._collapse(self.root_)
        if self.pruning == "error_based":
            self.root_ = self._prune(self.root_, rows)
        return self

    def predict_proba(self, X):
        columns = pd.Index(self.declared_classes_).get_indexer(self.classes_)
        smoothing = self.laplace * np.isin(self.declared_classes_, self.classes_)
        return self._probabilities(X, smoothing)[:, columns]

    def predict(self, X):
        return self.declared_classes_[[majority(row) for row in self._probabilities(X, 0.0)]]

    # Reading

    def _read(self, X, y, sample_weight):
        weight = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        X, y, weight = X[weight > 0], pd.Categorical(y[weight > 0]), weight[weight > 0]
        weight = weight / min(weight.mean(), 1)
        self.levels_ = {name: declared_levels(column) for name, column in X.items()}
        self.declared_classes_ = y.categories.to_numpy()
        self.classes_ = np.unique(y)
        self._n_classes = len(y.categories)  # C4.5 counts those that no row has
        self._X, self._y = self._encode(X), y.codes
        self._frequency = weight
        return Rows(np.arange(len(X)), self._frequency)

    def _encode(self, X):
        """Numbers as they are, levels as their codes, and NaN for what is missing or unseen."""
        columns = []
        for name, levels in self.levels_.items():
            if levels is None:
                columns.append(X[name].to_numpy(float, na_value=np.nan))
            else:
                codes = levels.get_indexer(X[name])
                columns.append(np.where(codes < 0, np.nan, codes))
        return np.column_stack(columns)

    def _counts(self, rows):
        return np.bincount(self._y[rows.index], rows.weight, self._n_classes).astype(float)

    # Growing

    def _grow(self, rows):
        counts = self._counts(rows)
        if exceeds(2 * self.min_samples_leaf, counts.sum()) or is_zero(error(counts)):
            return Node(counts)
        split = self._choose_split(rows)
        if split is None:
            return Node(counts)
        shares = self._shares(split, rows)
        children = [self._grow(part) for part in self._divide(split, shares, rows)]
        return Node(counts, split, shares, children)

    def _choose_split(self, rows):
        offers = [self._candidate(feature, rows) for feature in range(len(self.levels_))]
        candidates = [offer for offer in offers if offer is not None]
        many_valued = self._many_valued()
        gains = [offer.gain for offer in candidates if not many_valued[offer.split.feature]]
        if not gains:
            return None
        eligible = [offer for offer in candidates if offer.gain >= np.mean(gains) - 0.001]
        best = earliest_best([offer.ratio for offer in eligible])
        return None if best is None else eligible[best].split

    def _many_valued(self):
        limit = 0.3 * self._frequency.sum()
        flags = [
            levels is not None and not exceeds(limit, len(levels))
            for levels in self.levels_.values()
        ]
        return [False] * len(flags) if all(flags) else flags

    def _candidate(self, feature, rows):
        weight = self._counts(rows).sum()
        known = rows[~np.isnan(self._X[rows.index, feature])]
        levels = list(self.levels_.values())[feature]
        if levels is None:
            return self._numeric_candidate(feature, known, weight)
        codes = self._X[known.index, feature]
        table = np.array([self._counts(known[codes == code]) for code in range(len(levels))])
        return self._nominal_candidate(feature, table.reshape(-1, self._n_classes), weight)

    def _numeric_candidate(self, feature, known, weight):
        minimum = self._side_minimum(self._counts(known).sum())
        # A fragment counts here as its whole row.
        if exceeds(2 * minimum, self._frequency[known.index].sum()):
            return None
        known = known[np.argsort(self._X[known.index, feature], kind="stable")]
        values = self._X[known.index, feature]
        cuts = np.flatnonzero(values[:-1] + self.min_gap < values[1:]) + 1
        tables = [[self._counts(known[:cut]), self._counts(known[cut:])] for cut in cuts]
        tables = np.reshape(tables, (len(cuts), 2, self._n_classes))
        admissible = at_most(minimum, tables.sum(axis=2)).all(axis=1)
        cuts, tables = cuts[admissible], tables[admissible]
        gains = gain(tables, weight)
        best = earliest_best(gains)
        if best is None:
            return None
        gained = gains[best] - (math.log2(len(cuts)) / weight if self.mdl else 0)
        if at_most(gained, 0):
            return None
        split = Threshold(feature, self._threshold(feature, known, cuts[best]))
        return Candidate(split, gained, gain_ratio(gained, tables[best], weight))

    def _side_minimum(self, known_weight):
        tenth = 0.1 * known_weight / self._n_classes
        if at_most(tenth, self.min_samples_leaf):
            return self.min_samples_leaf
        return max(25, self.min_samples_leaf) if exceeds(tenth, 25) else tenth

    def _threshold(self, feature, ordered, cut):
        column = self._X[:, feature]
        middle = midpoint(*column[ordered.index[cut - 1 : cut + 1]].tolist())
        return max(column[column <= middle].tolist()) if self.snap_thresholds else middle

    def _nominal_candidate(self, feature, table, weight):
        """`table` is the known rows' weight by level and class."""
        if self.binary_splits:
            return self._one_against_rest(feature, table, weight)
        if at_most(self.min_samples_leaf, table.sum(axis=1)).sum() < 2:
            return None
        return self._scored(Multiway(feature, len(table)), table, weight)

    def _one_against_rest(self, feature, table, weight):
        pairs = [np.array([counts, table.sum(axis=0) - counts]) for counts in table]
        offers = [
            self._scored(Equals(feature, code), pair, weight)
            for code, pair in enumerate(pairs)
            if at_most(self.min_samples_leaf, pair.sum(axis=1)).all()
        ]
        if not offers:
            return None
        first_level = 0 if offers[0].split.value == 0 else None
        best = earliest_best([offer.ratio for offer in offers], first_level)
        return Candidate(offers[0].split, 0.0, 0.0) if best is None else offers[best]

    def _scored(self, split, table, weight):
        gained = float(gain(table, weight))
        return Candidate(split, gained, gain_ratio(gained, table, weight))

    # Sending rows down

    def _branches(self, split, rows):
        """Each row's branch, or -1 where its value is unknown."""
        values = self._X[rows.index, split.feature]
        return np.where(np.isnan(values), -1, split.branch(values))

    def _shares(self, split, rows):
        branches = self._branches(split, rows)
        known = np.array([rows.weight[branches == b].sum() for b in range(split.n_branches)])
        return np.full(len(known), 1 / len(known)) if is_zero(known.sum()) else known / known.sum()

    def _divide(self, split, shares, rows):
        branches = self._branches(split, rows)
        unknown = branches < 0
        return [
            Rows(rows.index, np.where(unknown, share, 1) * rows.weight)[
                (branches == branch) | (unknown & exceeds(share, 0))
            ]
            for branch, share in enumerate(shares)
        ]

    def _refill(self, node, rows):
        """A tree with the same tests, whose counts and shares are those of these rows."""
        if node.split is None:
            return Node(self._counts(rows))
        shares = self._shares(node.split, rows)
        parts = self._divide(node.split, shares, rows)
        children = list(map(self._refill, node.children, parts))
        return Node(self._counts(rows), node.split, shares, children)

    # Pruning

    def _collapse(self, node):
        if sum(error(leaf.counts) for leaf in node.leaves()) >= error(node.counts) - 0.001:
            return Node(node.counts)
        return replace(node, children=[self._collapse(child) for child in node.children])

    def _leaf_risk(self, counts):
        return pessimistic_errors(counts.sum(), error(counts), self.confidence)

    def _risk(self, node):
        return sum(self._leaf_risk(leaf.counts) for leaf in node.leaves())

    def _prune(self, node, rows):
        if node.split is None:
            return node
        parts = self._divide(node.split, node.shares, rows)
        node = replace(node, children=list(map(self._prune, node.children, parts)))
        raised = self._refill(self._heaviest_child(node), rows)
        as_leaf, as_is = self._leaf_risk(node.counts), self._risk(node)
        as_raised = self._risk(raised) if self.subtree_raising else math.inf
        if at_most(as_leaf, as_is + 0.1) and at_most(as_leaf, as_raised + 0.1):
            return Node(node.counts)
        return self._prune(raised, rows) if at_most(as_raised, as_is + 0.1) else node

    def _heaviest_child(self, node):
        heaviest = node.children[0]
        for child in node.children:
            if at_most(heaviest.counts.sum(), child.counts.sum()):
                heaviest = child
        return heaviest

    def _held_out(self):
        """Mark every `n_folds`-th row, after J48's swaps have brought each class together."""
        order = list(range(len(self._y)))
        grouped = 0
        while grouped < len(order):
            label = self._y[order[grouped]]
            for later in range(grouped, len(order)):
                if self._y[order[later]] == label:
                    order[grouped], order[later] = order[later], order[grouped]
                    grouped += 1
        return np.isin(np.arange(len(order)), order[self.n_folds - 1 :: self.n_folds])

    def _prune_on(self, node, held_out):
        if node.split is None:
            return node
        parts = self._divide(node.split, node.shares, held_out)
        node = replace(node, children=list(map(self._prune_on, node.children, parts)))
        leaf = Node(node.counts)
        return leaf if at_most(self._misses(leaf, held_out), self._misses(node, held_out)) else node

    def _misses(self, node, rows, parent=None):
        if node.split is None:
            label = majority((parent if node.is_empty() else node).counts)
            return rows.weight[self._y[rows.index] != label].sum()
        parts = self._divide(node.split, node.shares, rows)
        return sum(map(self._misses, node.children, parts, repeat(node)))

    # Predicting

    def _probabilities(self, X, smoothing):
        rows = self._encode(pd.DataFrame(X))
        return np.array([self._follow(self.root_, row, smoothing) for row in rows])

    def _follow(self, node, row, smoothing):
        if node.split is not None:
            value = row[node.split.feature]
            if np.isnan(value):
                return sum(
                    share * self._follow(child, row, smoothing)
                    for share, child in zip(node.shares, node.children, strict=True)
                    if not child.is_empty()
                )
            child = node.children[int(node.split.branch(value))]
            if not child.is_empty():
                return self._follow(child, row, smoothing)
        return (node.counts + smoothing) / (node.counts + smoothing).sum()
