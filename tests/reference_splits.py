"""How the plain ImbTreeClassifier chooses one node's test: every cut is tried, one at a time."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

from tests.reference import EPSILON, at_most, exceeds, gain_ratio, information, midpoint

TIE = 1e-10
CLASS_BITS = 0.72
GAPS = math.inf  # the code of the missing rows, where they count as a level


@cache
def shortest_decimal(low, high):
    """The fewest decimals, then the fewest digits, then the nearest to the middle, then the lower.

    Where float32 has room between the two values, their copies must fall on the same sides.
    """
    middle = (Fraction(low) + Fraction(high)) / 2
    leaning = middle - abs(middle) / 10**15  # so that rounding does not settle a tie
    has_copies = max(-low, high) < 1e38 and single(low) < single(float(middle)) < single(high)
    for exponent in range(len(str(int(abs(middle)))) - 1, -330, -1):
        unit = Fraction(10) ** exponent
        multiples = middle // unit * unit, (middle // unit + 1) * unit
        for value in map(float, sorted(multiples, key=lambda each: abs(each - leaning))):
            divides = low <= value < high
            if has_copies:
                divides = (divides or single(value) == low) and single(value) < single(high)
                divides &= max(low, single(low)) <= value or not is_exact(value)
            if divides:
                return value
    return low


def single(value):
    return float(np.float32(value))


def is_exact(threshold):
    """Whether a threshold is compared as it stands, and not together with its float32 copy."""
    return abs(threshold) >= 2**23 or not (threshold * 1024) % 1


@dataclass
class Cut:
    """A numeric test. A branch of None, here and below, means both in part."""

    feature: int
    low: float
    high: float
    gap_branch: int | None = None

    @property
    def value(self):
        return shortest_decimal(self.low, self.high)

    def branch(self, values):
        is_first = values <= self.value
        if not is_exact(self.value):
            rounded = np.float32(self.value)
            is_first |= (np.float32(values) == rounded) & (np.float32(self.high) != rounded)
        return np.where(np.isnan(values), _or_both(self.gap_branch), 1 - is_first)

    def send_the_rest(self, branch):
        self.gap_branch = branch if self.gap_branch is None else self.gap_branch


@dataclass
class Subset:
    feature: int
    sides: list[set]
    gap_branch: int | None = None
    unlisted_branch: int | None = None

    def branch(self, values):
        cases = [np.isnan(values), *(np.isin(values, list(side)) for side in self.sides)]
        return np.select(cases, [_or_both(self.gap_branch), 0, 1], _or_both(self.unlisted_branch))

    def send_the_rest(self, branch):
        self.gap_branch = branch if self.gap_branch is None else self.gap_branch
        self.unlisted_branch = branch if self.unlisted_branch is None else self.unlisted_branch


@dataclass
class IsMissing:
    feature: int
    gap_branch: int | None = 1

    def branch(self, values):
        return np.isnan(values).astype(int)

    def send_the_rest(self, branch):
        pass


def _or_both(branch):
    return -1 if branch is None else branch


@dataclass
class Offer:
    split: Cut | Subset | IsMissing
    gain: float
    sides: np.ndarray  # branches x classes
    n_cuts: int
    level_bits: float = 0.0


def gini(counts):
    return counts.sum() - (counts**2).sum() / counts.sum()


def bits_saved(sides):
    return information(sides.sum(axis=0)) - information(sides).sum()


def first_best(scores, standing):
    best = None
    for index, score in enumerate(scores):
        if score - standing > TIE:
            best, standing = index, score
    return best


def best_offer(offers):
    offers = [offer for offer in offers if offer is not None]
    return offers[first_best([offer.gain for offer in offers], -math.inf)] if offers else None


class Search:
    """`X`, `y` and `weight` are the node's rows, and each branch must weigh `least`."""

    def __init__(self, tree, X, y, weight, least):
        self.tree, self.X, self.y, self.weight, self.least = tree, X, y, weight, least
        self.counts, self.present = self.count(np.ones(len(y), bool)), np.unique(y)
        self.is_pair, self.by_ratio = len(tree.totals) == 2, tree.criterion == "gain_ratio"
        self.factors = (self.counts + 1) ** -min(tree.balance * (1 if self.is_pair else 4 / 3), 1)
        self.factors *= self.counts.sum() / (self.factors @ self.counts)
        if not tree.balance:  # the weights then count as they were given
            self.factors = tree.scales * tree.totals.sum() / (tree.scales @ tree.totals)
        self.total = self.factors @ self.counts
        self.rare = min(reversed(self.present), key=tree.totals.__getitem__)
        floor = tree.coverage * math.sqrt(tree.totals[self.rare]) * self.factors[self.rare]
        self.floor = floor * self.is_pair

        costs = tree.costs * tree.scales
        stakes = costs * self.counts
        leaders = [c for c in self.present if at_most(stakes.max(), stakes[c])]
        self.favoured = max(leaders, key=costs.__getitem__)
        others = np.arange(len(costs)) != self.favoured
        self.least_unfavoured = 0
        if tree.coverage and exceeds(stakes[others].sum(), 0):
            mean_cost = np.average(costs[others], weights=self.counts[others])
            self.least_unfavoured = min(costs[self.favoured] / mean_cost, 64)

    def count(self, selection):
        counts = np.bincount(self.y[selection], self.weight[selection], len(self.tree.totals))
        return counts.astype(float)

    def choose(self):
        """The test and the bits that chance would save, or None."""
        offers = [
            self.numeric(feature)
            if levels is None or self.tree.is_ordered[feature]
            else self.nominal(feature, len(levels))
            for feature, levels in enumerate(self.tree.levels_.values())
        ]
        if not (offers := [offer for offer in offers if offer is not None]):
            return None
        gains = np.array([offer.gain for offer in offers])
        if self.by_ratio:
            ratios = [gain_ratio(o.gain, o.sides * self.factors, self.total) for o in offers]
            best = first_best(ratios * (gains >= gains.mean() - 0.001), 0)
        else:
            best = first_best(gains, -1)
        if best is None:
            return None
        bits = math.log2(sum(1 + 3 * (offer.n_cuts.bit_length() - 1) for offer in offers))
        n_more = max(len(self.present) - 2, 0)
        bits += CLASS_BITS * n_more + 1.2 * math.sqrt(n_more * bits) + offers[best].level_bits
        split = offers[best].split
        if isinstance(split, Cut) and self.is_pair:
            split = self.shift(split)
        if isinstance(split, Cut) and self.tree.is_ordered[split.feature]:
            codes = range(len([*self.tree.levels_.values()][split.feature]))
            first = {code for code in codes if code <= midpoint(split.low, split.high)}
            split = Subset(split.feature, [first, set(codes) - first], split.gap_branch)
        return split, bits

    # Any two sides

    def is_large_enough(self, side):
        return (
            at_most(self.least, side.sum())
            and at_most(self.floor, side @ self.factors)
            and (at_most(0.5, side[self.favoured]) or at_most(self.least_unfavoured, side.sum()))
        )

    def gain(self, sides):
        uses_gini = self.tree.criterion in ("gini", "gain_ratio", "auto" if self.is_pair else None)
        impurity, weighted = gini if uses_gini else information, sides * self.factors
        drop = impurity(weighted.sum(axis=0)) - impurity(weighted[0]) - impurity(weighted[1])
        return drop / self.total

    def is_allowed(self, split, sides):
        """A cut of a constrained column must move the second class's rate in its direction."""
        if not isinstance(split, Cut) or not (direction := self.tree.directions[split.feature]):
            return True
        before, after = sides[:, 1] / sides.sum(axis=1)
        return direction * (after - before) > 1e-9

    def best_of(self, options):
        """The best of some pairs of a test and its sides, before any charge."""
        options = [option for option in options if all(map(self.is_large_enough, option[1]))]
        gains = [self.gain(o[1]) if self.is_allowed(*o) else -math.inf for o in options]
        if (best := first_best(gains, 0 if self.by_ratio else -1)) is None:
            return None
        return Offer(options[best][0], gains[best], options[best][1], len(options))

    def charged(self, offer, n_cuts=None):
        if offer is None:
            return None
        n_cuts = n_cuts or offer.n_cuts
        bits = {"auto": 0.5, "gain_ratio": 0.25}.get(self.tree.criterion, 0) * math.log2(n_cuts)
        offer = replace(offer, gain=offer.gain - bits / self.total, n_cuts=n_cuts)
        return None if self.by_ratio and offer.gain < TIE else offer

    def stands_out(self, sides):
        needed = 3 + CLASS_BITS * (len(self.present) - 1)
        return bits_saved(sides) > needed * self.tree.design_effect

    def informative_gaps(self, values):
        """The classes of the known rows and of the missing ones, or None if they are alike."""
        sides = np.array([self.count(~np.isnan(values)), self.count(np.isnan(values))])
        return sides if self.tree.missing == "learned" and self.stands_out(sides) else None

    # Numeric columns

    def numeric(self, feature):
        values = self.X[:, feature]
        distinct = np.unique(values[~np.isnan(values)]).tolist()
        cut = self.best_of(
            (
                Cut(feature, low, high),
                np.array([self.count(values <= low), self.count(values > low)]),
            )
            for low, high in pairwise(distinct)
        )
        offers = [self.charged(cut)]
        if (by_gaps := self.informative_gaps(values)) is not None:
            offers.append(self.charged(self.best_of([(IsMissing(feature), by_gaps)])))
            for branch in (0, 1) if cut and self.stands_out(cut.sides) else ():
                sides = cut.sides + np.outer(np.eye(2)[branch], by_gaps[1])
                whole = self.best_of([(replace(cut.split, gap_branch=branch), sides)])
                offers.append(self.charged(whole, cut.n_cuts))
        return best_offer(offers)

    def shift(self, cut):
        tree, values, common = self.tree, self.X[:, cut.feature], 1 - self.rare
        sides = [self.count(values <= cut.low), self.count(values > cut.low)]
        rates = [side[self.rare] / side.sum() for side in sides]
        poorer = int(rates[0] - rates[1] > TIE)
        costs, locality = tree.costs * tree.scales, 2 - 2 * tree.exponent
        ratio = (costs[self.rare] / costs.min()) ** (0.75 * (1 - locality) / tree.exponent)
        ratio *= (self.factors[self.rare] / self.factors[common]) ** locality
        limit = min(tree.boundary_shift * max(ratio - 1, 0), sides[poorer].sum() - self.least)

        outward = np.unique(values[values > cut.low if poorer else values <= cut.low]).tolist()
        outward = outward if poorer else outward[::-1]
        groups = np.array([self.count(values == value) for value in outward])
        is_common = np.append(groups[:-1, self.rare] == 0, False)
        n_free = is_common.argmin()  # values before the first rare row, or before the last value
        n_passed = np.count_nonzero(groups[:n_free, common].cumsum() <= limit + EPSILON)
        gap, span = cut.high - cut.low, abs(outward[n_passed] - outward[0])
        if n_passed == 0 or (n_free >= 12 and gap > abs(outward[12] - outward[0])):
            return cut
        if span / (n_passed if rates[1 - poorer] > 0.9 else 1) <= gap / 4.5:
            return cut
        low, high = sorted(outward[n_passed - 1 : n_passed + 1])
        return replace(cut, low=low, high=high)

    # Nominal columns

    def nominal(self, feature, other):
        """`other` is the code of the levels that are not listed."""
        values = self.X[:, feature]
        table = {code: self.count(values == code) for code in np.unique(values[~np.isnan(values)])}
        if (by_gaps := self.informative_gaps(values)) is not None:
            table[GAPS] = by_gaps[1]
        offers, least_rows = [self.cut_levels(feature, table, other)], 2
        while len(table) > 8:
            frequent = [c for c in table if c < other and not exceeds(least_rows, table[c].sum())]
            if not frequent:
                break
            if 2 * len(frequent) <= len(table):
                pool = sum(table[code] for code in table if code not in [*frequent, GAPS])
                table = {c: table[c] for c in table if c in [*frequent, GAPS]} | {other: pool}
                offers.append(self.cut_levels(feature, table, other))
            least_rows *= 4
        return best_offer(offers)

    def cut_levels(self, feature, table, other):
        if len(table) < 2:
            return None
        scores = dict(zip(table, self.level_scores(np.array(list(table.values()))), strict=True))
        order = sorted(table, key=lambda code: (int(scores[code] * 1e8 + 0.5), code))
        offer = self.charged(
            self.best_of(
                (parts, np.array([sum(table[code] for code in part) for part in parts]))
                for parts in ((order[:n], order[n:]) for n in range(1, len(order)))
            )
        )
        if offer is None:
            return None
        if len(order) > 2:  # each level after the second finds about a bit in noise
            bits, charge = bits_saved(offer.sides) / self.tree.design_effect, len(order) - 2
            if bits - charge < EPSILON or exceeds(2, offer.sides.sum() / len(order)):
                return None
            offer = replace(offer, gain=offer.gain * (1 - charge / bits), level_bits=charge)
        if [GAPS] in offer.split:
            return replace(offer, split=IsMissing(feature))
        branch_of = {code: branch for branch, part in enumerate(offer.split) for code in part}
        sides = [set(part) - {GAPS, other} for part in offer.split]
        split = Subset(feature, sides, branch_of.get(GAPS), branch_of.get(other))
        return replace(offer, split=split)

    def level_scores(self, table):
        if len(self.present) <= 2:
            return table[:, self.rare] / table.sum(axis=1)
        table = table[:, self.present]
        weighted = table * self.factors[self.present]
        class_scores = (np.arange(len(self.present)) + 0.5) / len(self.present)
        is_seen = table.any(axis=0)
        for _ in range(3):  # reciprocal averaging
            scores = weighted @ class_scores / weighted.sum(axis=1)
            class_scores[is_seen] = (scores @ table)[is_seen] / table.sum(axis=0)[is_seen]
        return scores
