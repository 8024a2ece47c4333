"""The columns and levels that trees test. A stored model has no other levels, for privacy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from imbtree._data import LevelCodes, Schema
from imbtree.tree._nodes import Kind, Tree

_LEVEL_TESTS = [Kind.MULTIWAY, Kind.EQUALS, Kind.SUBSET]


def drop_untested_levels(schema: Schema, trees: Sequence[Tree]) -> tuple[Schema, list[Tree]]:
    """Return the schema with only the levels that the trees need, and the trees that read it."""
    # All columns' levels lie end to end, so that a tree is renumbered in one step.
    starts = np.append(0, np.maximum(schema.n_levels, 0).cumsum())
    is_needed, reach = np.zeros(starts[-1], bool), np.zeros(schema.n_features)
    for tree in trees:
        _mark_levels(tree, starts, is_needed)
        _raise_reach(tree, reach)

    types, origins = dict(schema.types), dict(schema.origins)
    kept = {}
    for j, (kind, levels) in schema.types.items():
        if (own := is_needed[starts[j] : starts[j + 1]]).all():
            continue
        _mark_twins(levels, own)
        kept[j] = own
        types[j] = kind, tuple(levels[code] for code in own.nonzero()[0])
        origin = schema.origin_of(j)
        share = origin.listed_share * min(float(reach[j]), 1.0) * bool(own.any())
        origins[j] = origin._replace(listed_share=share)
    narrowed = Schema(schema.n_features, schema.frame_names, schema.named, types, origins)
    narrowed.profile = schema.profile and schema.profile.keeping(kept)
    n_before = np.append(0, is_needed.cumsum())
    return narrowed, [_renumber(tree, starts, n_before, narrowed.n_levels) for tree in trees]


def _mark_levels(tree: Tree, starts: np.ndarray, is_needed: np.ndarray) -> None:
    is_needed[starts[tree.feature.repeat(tree.n_listed)] + tree.listed_levels] = True
    equals = (tree.kind == Kind.EQUALS).nonzero()[0]
    is_needed[starts[tree.feature[equals]] + tree.threshold[equals].astype(int)] = True
    # "Any other level" needs them all, unless a level that is not known goes the same way.
    whole = tree.kind == Kind.MULTIWAY
    whole[equals] = tree.unlisted_share[tree.first_child[equals]] != 0
    for j in np.unique(tree.feature[whole]):
        is_needed[starts[j] : starts[j + 1]] = True


def _raise_reach(tree: Tree, reach: np.ndarray) -> None:
    """Note for each column the greatest part of the rows that one test's levels account for."""
    tests = np.isin(tree.kind, _LEVEL_TESTS).nonzero()[0]
    nodes = np.where(tree.kind[tests] == Kind.EQUALS, tree.first_child[tests], tests)
    np.maximum.at(reach, tree.feature[tests], tree.counts[nodes].sum(axis=1) / tree.counts[0].sum())


def _mark_twins(levels: tuple[Any, ...], is_needed: np.ndarray) -> None:
    """Keep a level that would pass for a needed one, as 3 does for "3"."""
    if set(map(type, levels)) in ({str}, {int}):
        return
    kept = LevelCodes(tuple(levels[code] for code in is_needed.nonzero()[0]), (), False)
    for code in (~is_needed).nonzero()[0]:
        is_needed[code] = bool(kept.find(levels[code]))


def _renumber(tree: Tree, starts: np.ndarray, n_before: np.ndarray, n_levels: np.ndarray) -> Tree:
    def renumbered(features: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return n_before[starts[features] + codes.astype(int)] - n_before[starts[features]]

    equals, threshold, cutoff = tree.kind == Kind.EQUALS, tree.threshold.copy(), tree.cutoff.copy()
    threshold[equals] = cutoff[equals] = renumbered(tree.feature[equals], threshold[equals])
    listed = renumbered(tree.feature.repeat(tree.n_listed), tree.listed_levels).astype(np.int32)
    return replace(
        tree, threshold=threshold, cutoff=cutoff, listed_levels=listed, n_levels=n_levels
    )


def is_tested_by_level(trees: Sequence[Tree], j: int) -> bool:
    """Tell whether some tree asks more of column `j` than whether it is missing."""
    return any(np.isin(tree.kind[tree.feature == j], _LEVEL_TESTS).any() for tree in trees)


def tested_features(trees: Sequence[Tree]) -> np.ndarray:
    """Return the positions of the columns that some tree tests, in order."""
    return np.unique(np.concatenate([tree.feature[tree.kind != Kind.LEAF] for tree in trees]))


def needed_codes(trees: Sequence[Tree]) -> defaultdict[int, set[int]]:
    """Return, by column, the levels that some test sends elsewhere than an unseen level."""
    needed = defaultdict(set)
    for tree in trees:
        for node in np.flatnonzero(np.isin(tree.kind, _LEVEL_TESTS)).tolist():
            for child, codes in zip(tree.children(node), tree.branch_levels(node), strict=True):
                if tree.unlisted_share[child] != 1:
                    needed[int(tree.feature[node])].update(codes.tolist())
    return needed
