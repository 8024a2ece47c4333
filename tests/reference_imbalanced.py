"""A slow, plain ImbTreeClassifier, written from the formulas in docs/method.md."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tests.reference import (
    EPSILON,
    ReferenceC45,
    Rows,
    at_most,
    declared_levels,
    earliest_best,
    exceeds,
    information,
    pessimistic_errors,
)
from tests.reference_splits import Search


@dataclass
class Node:
    weights: np.ndarray  # by class
    counts: np.ndarray  # rows by class, which differ from the weights only if those are relative
    split: object = None
    chance: float = 0.0  # the bits that the search for the split would save on noise
    children: list["Node"] = field(default_factory=list)

    def as_leaf(self):
        return Node(self.weights, self.counts)

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


@dataclass(kw_only=True)
class ReferenceImbTree(ReferenceC45):
    """Its classes are in sorted order. It does not look for stray labels."""

    objective: str = "gmean"
    balance: float = 0.75
    coverage: float = 0.35
    boundary_shift: float = 1.5
    smoothing: float = 12.0
    missing: str = "learned"
    weight_kind: str = "relative"
    criterion: str = "auto"
    max_leaf_nodes: int | None = None
    monotonic_cst: list | None = None  # it shapes the tests here, but not the probabilities

    def fit(self, X, y, sample_weight=None):
        rows = self._read(pd.DataFrame(X), pd.Series(y), sample_weight)
        self.root_ = self._grow(rows)
        if self.pruning:
            root = self._prune(self.root_)
            allowed = min(self._leaves_earned(root), self.max_leaf_nodes or math.inf)
            self.root_ = root if len(root.leaves()) <= allowed else self._subtrees(root)[allowed]
        self.class_costs_ = self._final_costs()
        return self

    def predict_proba(self, X):
        rows = self._encode(pd.DataFrame(X))
        masses = self.root_.weights * self.scales
        return np.array([self._follow(self.root_, masses, row) for row in rows])

    def predict(self, X):
        return self.classes_[[self._decide(p, self.class_costs_) for p in self.predict_proba(X)]]

    def _decide(self, probabilities, costs):
        declared = [self.classes_.tolist().index(label) for label in self._declared]
        order = sorted(declared, key=lambda c: -self.totals[c])
        return order[earliest_best((probabilities * costs / costs.min())[order])]

    # Reading

    def _read(self, X, y, sample_weight):
        weight = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0]
        self.classes_, self._y = np.unique(y, return_inverse=True)
        self._declared = [c for c in pd.Categorical(y).categories if c in self.classes_]
        self.declared_classes_, self._n_classes = self.classes_, len(self.classes_)
        self.scales, self.design_effect = np.ones(self._n_classes), 1
        if self.weight_kind == "relative":
            weight, self._one_row = self._take_apart(weight)
            self.totals = np.bincount(self._y).astype(float)
        else:
            weight, self._one_row = weight / min(weight.mean(), 1), np.ones(len(X))
            self.totals = np.bincount(self._y, weight)
        copies = weight / self._one_row
        self.levels_ = {name: recurring_levels(column, copies) for name, column in X.items()}
        self.is_ordered = [is_ordered(column) for _, column in X.items()]
        self.directions = self.monotonic_cst or [0] * X.shape[1]
        self._X = self._encode(X)
        self.exponent = {"gmean": 1, "f2": 0.75, "f1": 0.5}[self.objective]
        self.costs = self._objective_costs(self.totals * self.scales)
        return Rows(np.arange(len(X)), weight)

    def _take_apart(self, weight):
        """Leave weights that average 1 in each class, and keep the rest as the classes' scales."""
        sizes = np.bincount(self._y)
        means = np.bincount(self._y, weight) / sizes
        self.scales = (means / weight.mean()).astype(np.float32).astype(float)
        weight = (weight / means[self._y]).astype(np.float32).astype(float)
        if len(sizes) > 1:
            kish = np.bincount(self._y, weight**2) / sizes
            self.design_effect = max(np.average(kish, weights=len(weight) - sizes), 1)
        return weight, weight

    def _objective_costs(self, masses):
        positive = np.flatnonzero(self.totals <= self.totals.min() * (1 + 1e-9))[-1]
        if self.objective != "gmean" and masses[positive] == masses.max() > masses.min():
            beta = {"f1": 1, "f2": 2}[self.objective]
            return np.where(np.arange(len(masses)) == positive, beta**2, 1.0)
        return (masses.max() / masses) ** self.exponent

    def _encode(self, X):
        """As for C4.5, but a level that is not listed has the code after the last."""
        encoded = super()._encode(X)
        for j, (name, levels) in enumerate(self.levels_.items()):
            if levels is not None:
                encoded[np.isnan(encoded[:, j]) & X[name].notna(), j] = len(levels)
        return encoded

    def _node(self, rows):
        real = Rows(rows.index, rows.weight / self._one_row[rows.index])
        return Node(self._counts(rows), self._counts(real))

    # Growing

    def _grow(self, rows):
        node, least = self._node(rows), self.min_samples_leaf
        weighed = node.weights * self.scales
        if exceeds(2 * least, node.counts.sum()) or weighed.sum() - weighed.max() < EPSILON:
            return node
        while True:
            search = Search(self, self._X[rows.index], self._y[rows.index], rows.weight, least)
            if (found := search.choose()) is None:
                return node
            split, chance = found
            parts = self._parts(split, rows)
            needed = [
                self.min_samples_leaf * child.weights.sum() / child.counts.sum()
                for child in map(self._node, parts)
                if exceeds(self.min_samples_leaf, child.counts.sum())
            ]
            if not needed:
                children = list(map(self._grow, parts))
                chance *= bool(self.pruning)
                return replace(node, split=split, chance=chance, children=children)
            least = max(*needed, 1.25 * least)  # heavy rows made a branch look large enough

    def _parts(self, split, rows):
        values = self._X[rows.index, split.feature]
        known = replace(split, gap_branch=None).branch(values)
        if self.missing == "majority" or (self.missing == "learned" and any(self.directions)):
            heavier = int(exceeds(rows.weight[known == 1].sum(), rows.weight[known == 0].sum()))
            split.send_the_rest(heavier)
        branches = split.branch(values)
        sides = np.array([rows.weight[branches == branch].sum() for branch in (0, 1)])
        return [
            Rows(rows.index, np.where(branches < 0, share, 1) * rows.weight)[
                (branches == branch) | (branches < 0) & exceeds(share, 0)
            ]
            for branch, share in enumerate(sides / sides.sum())
        ]

    # Pruning

    def _leaf_risk(self, node):
        n, stakes = node.weights.sum(), self.costs * self.scales
        second = np.argsort(self.totals, kind="stable")[-2:][0]
        is_pair = self._n_classes == 2
        top = stakes.max() if is_pair else max(stakes[second], stakes[self.totals.argmax()])
        costs = np.minimum(stakes / top, 1)
        bounds = costs * [pessimistic_errors(n, count, self.confidence) for count in node.weights]
        others = np.arange(len(bounds)) != bounds.argmax()
        errors = (costs * node.weights)[others]
        lost = errors.sum() + (bounds[others] - errors).max(initial=0)
        price = 0.3 * math.sqrt(self.totals[second]) * math.log(self.confidence, 0.25)
        return information(node.weights) + (4.3 if is_pair else 1) * lost + price

    def _risk(self, node):
        return sum(map(self._leaf_risk, node.leaves()))

    def _prune(self, node):
        node = replace(node, children=list(map(self._prune, node.children)))
        return node.as_leaf() if at_most(self._leaf_risk(node), self._risk(node) + 0.1) else node

    def _saved_bits(self, node):
        on_rows = information(node.counts) - sum(information(c.counts) for c in node.children)
        on_weights = information(node.weights) - sum(information(c.weights) for c in node.children)
        return max(on_rows, on_weights / 3 / self.design_effect)

    def _surplus(self, node, is_root=False):
        """The most bits that any top part of a subtree saves beyond chance."""
        if node.split is None:
            return 0
        charge = node.chance - 1
        if not is_root:
            minority = max(node.counts.sum() - node.counts.max(), 1)
            charge = max(charge + math.log2(minority / 16), 3)
        return max(self._saved_bits(node) - charge + sum(map(self._surplus, node.children)), 0)

    def _leaves_earned(self, root):
        return 1 + math.ceil((self._surplus(root, is_root=True) / 2) ** 2 - EPSILON)

    def _subtrees(self, node):
        """For each number of leaves, the top part of a subtree with the least risk."""
        best = {1: node.as_leaf()}
        if node.split is not None:
            firsts, seconds = (
                [(n, tree, self._risk(tree)) for n, tree in sorted(self._subtrees(child).items())]
                for child in node.children
            )
            least = {}
            for a, first, first_risk in firsts:
                for b, second, second_risk in seconds:
                    if first_risk + second_risk < least.get(a + b, math.inf):
                        least[a + b] = first_risk + second_risk
                        best[a + b] = replace(node, children=[first, second])
        return best

    # Predicting

    def _child_masses(self, node, child, masses):
        if not self.smoothing:
            return child.weights * self.scales
        extra = self.smoothing * self.exponent**2 / max(self._n_classes - 1, 1) ** 2
        extra *= self.design_effect
        share = child.weights.sum() / node.weights.sum()
        parts = (child.weights + extra * share) / (node.weights + extra)
        doubt = node.chance and node.chance / (node.chance + 2 * max(self._saved_bits(node), 0))
        return masses * (doubt * share + (1 - doubt) * parts)

    def _estimate(self, leaf, masses):
        is_seen = at_most(0.5, leaf.counts)
        if (self.pruning or self.coverage) and is_seen.any():
            limits = 0.9 * (self.costs * masses)[is_seen].max() / self.costs
            masses = np.where(is_seen, masses, np.minimum(masses, limits))
        return masses / masses.sum()

    def _estimates(self, node, masses):
        if node.split is None:
            yield node, self._estimate(node, masses)
        for child in node.children:
            yield from self._estimates(child, self._child_masses(node, child, masses))

    def _final_costs(self):
        """Under uneven weights, costs give way until the tree does better than a guess."""
        if not self.pruning or self._n_classes < 2 or (self._one_row == 1).all():
            return self.costs
        masses = self.root_.weights * self.scales
        leaves = list(self._estimates(self.root_, masses))
        for exponent in np.linspace(1, 0, 21):
            costs = self.costs**exponent
            right = sum((leaf.weights * self.scales)[self._decide(p, costs)] for leaf, p in leaves)
            if right > (1 / self._n_classes + 0.001) * masses.sum():
                return costs
        raise NotImplementedError("The estimator falls back on a plain stump.")

    def _follow(self, node, masses, row):
        if node.split is None:
            return self._estimate(node, masses)
        branch = node.split.branch(row[node.split.feature])
        sizes = np.array([child.weights.sum() for child in node.children])
        shares = sizes / sizes.sum() if branch < 0 else np.eye(2)[branch]
        return sum(
            share * self._follow(child, self._child_masses(node, child, masses), row)
            for share, child in zip(shares, node.children, strict=True)
            if share
        )


def is_ordered(column):
    return getattr(column.dtype, "ordered", False)


def recurring_levels(column, copies):
    """A column's levels, less those that occur once if there are ten or more of them."""
    if (levels := declared_levels(column)) is None or is_ordered(column):
        return levels
    codes = levels.get_indexer(column)
    counts = np.bincount(codes[codes >= 0], copies[codes >= 0], len(levels))
    return levels[counts >= 2] if np.count_nonzero(counts[counts < 2]) >= 10 else levels
