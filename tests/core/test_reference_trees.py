"""Every fast path grows the plain reference's tree, node for node."""

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier
from tests.paths import PATHS, forced
from tests.reference import Multiway, ReferenceC45
from tests.tables import blank_cells, random_table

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
            if not isinstance(node.split, Multiway):
                assert tree.threshold[index] == node.split.value
        pairs += zip(tree.children(index), node.children, strict=True)


def check_every_path(estimator, reference, X, y, weights):
    reference.fit(X, y, weights)
    for path in PATHS:
        with forced(path) as n_jobs:
            assert_matches(estimator.set_params(n_jobs=n_jobs).fit(X, y, weights), reference)
    rows = blank_cells(X[:40], 0)
    np.testing.assert_allclose(estimator.predict_proba(rows), reference.predict_proba(rows), atol=1e-9)
    np.testing.assert_array_equal(estimator.predict(rows), reference.predict(rows))


@pytest.mark.parametrize("seed", range(120))
def test_c45_equals_the_reference(seed):
    options = C45_OPTIONS[seed % len(C45_OPTIONS)]
    table = random_table(seed, weights=WEIGHTS[seed % len(WEIGHTS)])
    check_every_path(C45Classifier(**options), ReferenceC45(**options), *table)
