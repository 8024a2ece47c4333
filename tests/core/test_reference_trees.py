"""Every fast path grows the plain reference's tree, node for node."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from imbtree import C45Classifier, ImbTreeClassifier
from imbtree.tree._nodes import Kind
from tests.monotone import applicants
from tests.paths import PATHS, forced
from tests.reference import Multiway, ReferenceC45, earliest_best, gain
from tests.reference_imbalanced import ReferenceImbTree
from tests.reference_splits import IsMissing, Subset
from tests.tables import blank_cells, random_table, untidy_table

C45_OPTIONS = [
    {},
    {"min_gap": 1e-5},
    {"pruning": None, "collapse": False, "min_samples_leaf": 1},
    {"binary_splits": True},
    {"mdl": False, "confidence": 0.5, "min_samples_leaf": 1},
    {"subtree_raising": False, "snap_thresholds": False, "confidence": 0.05},
    {"pruning": "reduced_error", "n_folds": 4},
    {"min_samples_leaf": 30, "pruning": None},
]
IMBALANCED_OPTIONS = [
    {},
    {"objective": "f1"},
    {"objective": "f2", "confidence": 0.4},
    {"pruning": None},
    {"pruning": None, "coverage": 0, "balance": 0.3, "min_samples_leaf": 1, "smoothing": 0},
    {"missing": "majority", "boundary_shift": 4},
    {"missing": "fractional", "criterion": "gain_ratio"},
    {"weight_kind": "frequency", "criterion": "entropy"},
    {"max_leaf_nodes": 3, "confidence": 0.7},
    {"pruning": None, "min_samples_leaf": 7, "balance": 0},
    {"pruning": None, "criterion": "gain_ratio", "weight_kind": "frequency"},
]
WEIGHTS = [None, None, "integer", "fractional", None]


def assert_matches(model, reference):
    tree = model.tree_
    columns = pd.Index(reference.declared_classes_).get_indexer(model.classes_)
    pairs = [(0, reference.root_)]
    for index, node in pairs:
        np.testing.assert_allclose(tree.counts[index], node.counts[columns], atol=1e-9)
        assert tree.n_children[index] == len(node.children)
        if node.split is not None:
            assert tree.feature[index] == node.split.feature
            if isinstance(node.split, Subset):
                assert list(map(set, tree.branch_levels(index))) == node.split.sides
            elif isinstance(node.split, IsMissing):
                assert tree.kind[index] == Kind.MISSING
            elif not isinstance(node.split, Multiway):
                assert tree.threshold[index] == node.split.value
            for shares, name in (
                (tree.share, "gap_branch"),
                (tree.unlisted_share, "unlisted_branch"),
            ):
                if (branch := getattr(node.split, name, None)) is not None:
                    assert shares[tree.children(index)[branch]] == 1
        pairs += zip(tree.children(index), node.children, strict=True)


def check_every_path(estimator, reference, X, y, weights):
    reference.fit(X, y, weights)
    for path in PATHS:
        with forced(path) as n_jobs:
            assert_matches(estimator.set_params(n_jobs=n_jobs).fit(X, y, weights), reference)
    rows = blank_cells(X[:40], 0)
    np.testing.assert_allclose(
        estimator.predict_proba(rows), reference.predict_proba(rows), atol=1e-9
    )
    np.testing.assert_array_equal(estimator.predict(rows), reference.predict(rows))


@pytest.mark.parametrize("seed", range(120))
def test_c45_equals_the_reference(seed):
    options = C45_OPTIONS[seed % len(C45_OPTIONS)]
    table = random_table(seed, weights=WEIGHTS[seed % len(WEIGHTS)])
    check_every_path(C45Classifier(**options), ReferenceC45(**options), *table)


class EveryClassTree(ImbTreeClassifier):
    """Stray labels are dropped before the core is reached, and have tests of their own."""

    def _learnable(self, X, targets):
        return targets


@pytest.mark.parametrize("seed", range(77))
@pytest.mark.parametrize("draw", [random_table, untidy_table])
def test_the_imbalanced_tree_equals_the_reference(draw, seed):
    options = IMBALANCED_OPTIONS[seed % len(IMBALANCED_OPTIONS)]
    table = draw(seed, weights=WEIGHTS[seed % len(WEIGHTS)])
    check_every_path(EveryClassTree(**options), ReferenceImbTree(**options), *table)


@pytest.mark.parametrize("seed", range(22))
def test_ordered_levels_and_constraints_give_the_reference_s_tests(seed):
    options = IMBALANCED_OPTIONS[seed % len(IMBALANCED_OPTIONS)]
    X, y, weights = applicants(seed, n_rows=150)
    check_every_path(EveryClassTree(**options), ReferenceImbTree(**options), X, y, weights)
    options = options | {"monotonic_cst": [1, -1, 0, 1, 1, 0, 0]}
    reference = ReferenceImbTree(**options).fit(X, y, weights)
    for path in PATHS:
        with forced(path) as n_jobs:
            assert_matches(EveryClassTree(**options, n_jobs=n_jobs).fit(X, y, weights), reference)


@pytest.mark.parametrize("weight", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_cuts_inside_a_run_count_where_gain_climbs_slower_than_the_tolerance(seed, weight):
    """In a large node C4.5's standing cut can stop short of the class boundary."""
    rng = np.random.default_rng(seed)
    x = np.arange(30_000.0)
    y = rng.random(len(x)) < np.where(x > len(x) * 0.6, 0.02, 0.012)
    sides = np.cumsum(np.column_stack([~y, y]), axis=0) * float(weight)
    tables = np.stack([sides, sides[-1] - sides], axis=1)[:-1]
    gains = np.where(tables.sum(axis=2).min(axis=1) >= 25, gain(tables, sides[-1].sum()), 0)
    stump = C45Classifier(max_depth=1, pruning=None, collapse=False, mdl=False)
    for path in PATHS:
        with forced(path):
            stump.fit(x[:, None], y, np.full(len(x), weight))
        assert stump.tree_.threshold[0] == earliest_best(gains)


@pytest.mark.parametrize("seed", range(6))
def test_close_values_and_long_ties(seed):
    """Ties span the words of a sorted list, and some values differ only in their last bits."""
    rng, n = np.random.default_rng(seed), 700
    signal = rng.normal(size=(n, 4))
    y = pd.Series(signal.sum(axis=1) + rng.normal(size=n) > 2)
    X = pd.DataFrame(
        {
            "crowded": signal[:, 0] * 1e-3,
            "last_bits": 1 + (signal[:, 1] * 99).round() * 2.0**-50,
            "half_zero": signal[:, 2].clip(0),
            "level": pd.Categorical(signal[:, 3].round()),
        }
    )
    X = blank_cells(X, seed, share=0.05 * (seed % 2))
    for options in {"min_gap": 1e-5, "mdl": False}, {"binary_splits": True}:
        check_every_path(C45Classifier(**options), ReferenceC45(**options), X, y, None)


def ranked_table(seed, n_rows, shares):
    """Classes follow a noisy score. The columns have hundreds of values, few, zeros and gaps."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    score = X.sum(axis=1) + rng.normal(size=n_rows)
    y = pd.Series(np.digitize(score, np.quantile(score, np.cumsum(shares))))
    X[:, 1], X[:, 2] = X[:, 1].round(1), X[:, 2].clip(0)
    X[rng.random(n_rows) < 0.1 * (seed % 2), 3] = np.nan
    return pd.DataFrame(X), y


@pytest.mark.parametrize("seed", range(6))
def test_the_boundaries_of_a_counted_column_give_the_best_cut(seed):
    """A rare class leaves long runs of pure bins, more of them than are rated at a time."""
    X, y = ranked_table(seed, 700, [0.93])
    weights = np.random.default_rng(seed).exponential(size=len(y)) if seed > 3 else None
    options = IMBALANCED_OPTIONS[[0, 7, 10][seed % 3]]
    for model, reference in (
        (C45Classifier(), ReferenceC45()),
        (ImbTreeClassifier(**options), ReferenceImbTree(**options)),
    ):
        check_every_path(model, reference, X, y, weights)
        assert_matches(model.fit(sparse.csr_array(X), y, weights), reference)


@pytest.mark.parametrize("seed", range(4))
def test_the_screen_finds_the_best_cut_among_many_classes(seed):
    X, y = ranked_table(seed, 250, [0.3, 0.02, 0.1, 0.2, 0.05, 0.1, 0.1])
    if seed > 1:  # in a mirrored table each cut has a twin with the same gain
        X, y = pd.concat([X, -X], ignore_index=True), pd.concat([y, y], ignore_index=True)
    options = {"criterion": "entropy", "pruning": None, "min_samples_leaf": 12}
    check_every_path(C45Classifier(), ReferenceC45(), X, y, None)
    check_every_path(EveryClassTree(**options), ReferenceImbTree(**options), X, y, None)


def test_a_tally_too_large_for_16_bits():
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame({"code": pd.Categorical([0] * n, range(33_000)), "x": rng.integers(9, size=n)})
    y = pd.Series(X["x"] + rng.normal(size=n) > 6)
    check_every_path(ImbTreeClassifier(), ReferenceImbTree(), X, y, None)


def test_rounding_does_not_choose_between_equally_heavy_branches():
    """The first takes the rows with gaps, both in the fit and in a prediction."""
    stump = ImbTreeClassifier(missing="majority", max_depth=1, boundary_shift=0)
    for n in range(20, 60):
        x = np.repeat([0, 1, np.nan], [n, n, n % 2])
        y = np.r_[np.arange(n) % 7 == 0, np.arange(n) % 7 != 0, [True] * (n % 2)]
        order = np.random.default_rng(n).permutation(len(x))
        stump.fit(x[order, None], y[order], np.full(len(x), 1.1))
        np.testing.assert_array_equal(*stump.predict_proba([[np.nan], [0]]))


def test_rounding_does_not_choose_where_a_cut_without_gain_shifts():
    stump = ImbTreeClassifier(
        criterion="entropy", pruning=None, coverage=0, max_depth=1, boundary_shift=40
    ).set_params(missing="fractional", weight_kind="frequency")
    x = np.r_[np.arange(30.0), [np.nan] * 40]  # the rare class is among the gaps alone
    y = np.arange(len(x)) >= 50
    for seed in range(10):
        weights = np.random.default_rng(seed).uniform(1, 1.4, len(x))
        for path in PATHS:
            with forced(path):
                assert stump.fit(x[:, None], y, weights).tree_.threshold[0] == 1
