"""The fewest rules that make a tree's decisions, found as a logic circuit is minimised.

A class's rules must cover its leaves, and may hold no row of which any part reaches another class.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from imbtree.export._regions import Regions

MAX_LEAVES = 5000  # time grows with their square
# The exact search can take exponential time. Limits on work, not time, keep its result repeatable.
_MAX_EXACT_LEAVES, _MAX_CANDIDATES, _MAX_ROUNDS = 64, 2000, 40


class MergedRule(NamedTuple):
    """A rule's rows, the class that it predicts, and the leaves that it draws on."""

    region: int
    label: int
    leaves: tuple[int, ...]


def merge_rules(regions: Regions) -> list[MergedRule]:
    """Return rules that between them hold every row that ends in a single leaf."""
    tree = regions.view.tree
    if tree.n_leaves > MAX_LEAVES:
        raise ValueError(
            f"The tree has {tree.n_leaves:,} leaves, and merge=True takes at most {MAX_LEAVES:,}. "
            "Fit it with max_leaf_nodes."
        )
    leaves = sorted(regions.leaves(), key=lambda leaf: -tree.n_node_samples[leaf[0]])
    labels, merged = tree.label.tolist(), []
    for label in sorted({labels[leaf] for leaf, _, _ in leaves}):
        own = {i: whole for i, whole, _ in leaves if labels[i] == label and regions.has_rows(whole)}
        others = [part for i, _, part in leaves if labels[i] != label and regions.has_rows(part)]
        chosen = None
        if own and len(leaves) <= _MAX_EXACT_LEAVES and (widest := _widest_rules(regions, others)):
            chosen = _smallest_cover(regions, widest, list(own.values()))
        if chosen is None:
            chosen = _widened_leaves(regions, list(own.values()), others)
        for region in chosen:
            met = sorted(leaf for leaf, whole in own.items() if regions.has_rows(whole & region))
            merged.append(MergedRule(region, label, tuple(met)))
    return merged


def _widest_rules(regions: Regions, others: list[int]) -> list[int] | None:
    """Return every rule that avoids `others` and cannot be widened, or None if too many do."""
    rules = [regions.everything]
    for other in others:
        features, kept = regions.limited(other), []
        pieces: set[int] = set()
        for rule in rules:
            if regions.has_rows(rule & other):
                pieces.update(*(regions.without(rule, feature, other) for feature in features))
            else:
                kept.append(rule)
        for piece in sorted(pieces, reverse=True):  # a region sorts after those that hold it
            if not any(piece & rule == piece for rule in kept):
                kept.append(piece)
            if len(kept) > _MAX_CANDIDATES:
                return None
        rules = kept
    return rules


def _smallest_cover(regions: Regions, rules: list[int], leaves: list[int]) -> list[int] | None:
    """Cover some cells of the leaves, and add missed ones until there are none, or give up."""
    conditions = np.array([len(regions.limited(rule)) for rule in rules])
    costs = conditions + len(leaves) * conditions.max() + 1  # rules first, then conditions
    chosen: list[int] = []
    covers = []
    for _ in range(_MAX_ROUNDS):
        cells = [cell for leaf in leaves if (cell := _missed(regions, leaf, chosen)) is not None]
        if not cells:
            return chosen
        covers += [[cell & rule == cell for rule in rules] for cell in cells]
        needs = LinearConstraint(np.array(covers, float), lb=1)
        best = milp(costs, integrality=1, bounds=Bounds(0, 1), constraints=needs)
        chosen = [rules[i] for i in np.flatnonzero(best.x > 0.5)]
    return None


def _missed(regions: Regions, leaf: int, rules: list[int]) -> int | None:
    """Return a cell of a leaf that no rule holds, if there is one."""
    stack = [(leaf, rules)]
    while stack:
        region, rules = stack.pop()
        if not (rules := [rule for rule in rules if regions.has_rows(rule & region)]):
            return regions.one_cell(region)
        nearest = min(rules, key=lambda rule: (region & ~rule).bit_count())
        for field in regions.fields.values():
            if field & region & ~nearest:
                stack.append((region & ~(field & nearest), rules))
                region &= nearest | ~field
    return None


def _widened_leaves(regions: Regions, leaves: list[int], others: list[int]) -> list[int]:
    """Widen each leaf that no rule holds yet, a column at a time."""
    rules: list[int] = []
    for rule in leaves:
        if any(rule & wider == rule for wider in rules):
            continue
        for feature in regions.limited(rule):
            free = rule | regions.fields[feature]
            taken = reduce(or_, (other for other in others if regions.has_rows(other & free)), 0)
            rule = next(x for x in regions.without(free, feature, taken) if x & rule == rule)
        rules.append(rule)
    return rules
