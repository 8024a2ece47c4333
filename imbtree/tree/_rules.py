"""What the estimators tell the compiled core. The core reads these dicts into C structs."""

import math
from enum import IntEnum
from typing import NamedTuple, TypedDict

import numpy as np

from imbtree.tree._nodes import Kind

UNLIMITED = 2**31 - 1


class Pruning(IntEnum):
    """How the risk of a leaf is estimated."""

    NONE = 0
    PESSIMISTIC = 1
    COVERAGE = 2
    HELD_OUT = 3


class Classes(NamedTuple):
    """One entry per class."""

    factors: np.ndarray  # multiply the class's weight wherever growth scores or compares it
    scales: np.ndarray  # multiply it in the probabilities
    costs: np.ndarray  # of missing a row of the class; the least positive one is 1
    tie_order: np.ndarray


class Rules(TypedDict, total=False):
    """Rules of growth and pruning. "Rows" are raw weights; a "weight" includes class factors."""

    gain_ratio: bool  # choose columns by C4.5's rules, not by gain alone
    gini: bool
    random_cuts: bool
    nominal_test: Kind
    mdl: float  # the part of log2(admissible cuts) that a cut is charged
    learn_gaps: bool  # missing values take one branch where their classes stand out
    gap_bits: float  # by so many bits
    whole_missing: bool  # otherwise they take the heavier of two branches, not both
    relative: bool  # a row is one row, whatever it weighs
    design_effect: float  # the weight that is worth one row of evidence
    min_leaf_rows: float  # under relative weights, real rows
    min_leaf_mass: float  # and weight times class scale
    max_unfavoured: float  # rows that are always enough for a branch without the node's own class
    tie: float  # by how much a later test must win
    min_gap: float
    many_levels: float  # columns with this many levels stay out of the mean gain
    min_split: float  # rows
    min_leaf: float  # rows
    min_leaf_weight: float
    balance: float  # a node weighs class c by (its rows there + 1) ^ -balance; 0 keeps the factors
    coverage: float  # a branch weighs at least this x sqrt(all rare rows) rare rows
    level_bits: float  # the gain that each level beyond two shows by chance
    side_share: float  # of the known weight, on each side of a numeric cut, up to 25
    # A threshold may move past shift x (shift_ratio x f ^ shift_locality - 1) common rows, where
    # f is the node's ratio of class factors.
    shift: float
    shift_ratio: float
    shift_locality: float
    min_decrease: float  # of weight x impurity
    max_depth: int
    max_features: int
    max_leaves: int  # 0 for no limit
    collapse: bool
    pruning: Pruning
    n_folds: int
    raising: bool
    confidence: float
    deviate: float  # the normal quantile at 1 - confidence
    top_cost: float  # coverage pruning counts no class as dearer
    cost_bits: float  # the price of a row at that cost
    leaf_bits: float  # and of a leaf
    ccp_alpha: float
    snap: bool  # lower each threshold to a value in the data
    tidy: bool  # or just round off its floating-point noise
    smoothing: float  # extra rows of each class that divide at a test as all rows do
    laplace: bool
    seen_only: bool  # a node never predicts a class of which it has no row
    seed: int


# The rules that only one of the two trees uses, switched off.
PLAIN = Rules(
    mdl=0,
    learn_gaps=False,
    gap_bits=0,
    whole_missing=False,
    relative=False,
    design_effect=1,
    min_leaf_rows=0,
    min_leaf_mass=0,
    max_unfavoured=0,
    tie=1e-10,
    min_gap=0,
    many_levels=math.inf,
    balance=0,
    coverage=0,
    level_bits=0,
    side_share=0,
    shift=0,
    shift_ratio=1,
    shift_locality=0,
    top_cost=1,
    cost_bits=0,
    leaf_bits=0,
    collapse=False,
    n_folds=2,
    raising=False,
    snap=False,
    tidy=False,
    smoothing=0,
    laplace=False,
    seen_only=False,
)
# What it takes to make any tree the one test that suits the weights best.
PLAIN_STUMP = Rules(
    max_depth=1, pruning=Pruning.NONE, balance=0, coverage=0, shift=0, smoothing=0, seen_only=False
)


class Tuning(TypedDict):
    """Choices between equivalent paths. They change the speed, never the tree."""

    rows_per_counted_value: float  # a numeric column with at least this many is counted
    cells_per_inherited_bin: float  # a smaller child counts afresh
    min_shared_cells: int  # a smaller node is left to one thread
    simd: int  # the widest instruction set to use: 0 portable, 1 AVX2, 2 AVX-512


# Chosen with `python -m benchmarks.speed`. Tests change them to force each path.
TUNING = Tuning(
    rows_per_counted_value=16, cells_per_inherited_bin=0.125, min_shared_cells=30_000, simd=2
)
