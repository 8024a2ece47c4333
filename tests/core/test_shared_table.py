"""Fits on any rows can share one ranked table, and every instruction set predicts alike."""

from unittest import mock

import numpy as np
import pytest
from sklearn.base import clone

from imbtree import C45Classifier, ImbTreeClassifier, _tree
from tests.paths import assert_same_tree, forced
from tests.tables import blank_cells, random_table

MODELS = [
    C45Classifier(min_gap=1e-5),
    C45Classifier(pruning="reduced_error", binary_splits=True),
    ImbTreeClassifier(),
]


@pytest.mark.parametrize("path", ["default", "sorted", "counted by subtraction"])
@pytest.mark.parametrize("seed", range(18))
def test_a_fit_on_shared_ranks_equals_one_on_a_copy_of_its_rows(seed, path):
    X, y, _ = random_table(seed, n_rows=240, n_classes=2)
    model, rng = MODELS[seed % 3], np.random.default_rng(seed)
    schema, columns = model._learn_columns(X, model._read_targets(y, None))
    with forced(path):
        table = _tree.open_table(columns, schema)
        ranked = _tree.rank_table(table, 2, None)
        for weights in None, rng.integers(1, 4, 120), None:  # no fit may disturb the next
            rows = np.sort(np.append([0, 1], rng.choice(np.arange(2, 240), 118, replace=False)))
            targets = model._read_targets(y.iloc[rows], weights)
            shared, alone = (
                clone(model)._fit_table(source, rows.astype(np.int32), targets, None, None)
                for source in (ranked, table)
            )
            assert_same_tree(shared.tree_, alone.tree_, rtol=1e-12)


@pytest.mark.parametrize("rows", [[2, 1], [1, 1], [-1, 2], [0, 4]])
def test_rows_out_of_order_or_range_are_refused(rows):
    model = C45Classifier()
    schema, columns = model._learn_columns(np.eye(4), model._read_targets([0, 1, 0, 1], None))
    ranked = _tree.rank_table(_tree.open_table(columns, schema), 2, None)
    with pytest.raises(ValueError, match="once each, in order"):
        model._fit_table(ranked, np.int32(rows), model._read_targets([0, 1], None), None, None)


@pytest.mark.parametrize("simd", [0, 1])
@pytest.mark.parametrize("seed", range(6))
def test_every_instruction_set_reads_and_predicts_alike(seed, simd):
    X, y, _ = random_table(seed, n_rows=300)
    model, rows = C45Classifier(pruning=None).fit(X, y), blank_cells(X, seed)
    expected = model.predict_proba(rows)
    with mock.patch.dict(_tree.TUNING, simd=simd):
        np.testing.assert_array_equal(model.predict_proba(rows), expected)
        with pytest.raises(ValueError, match="infinity"):
            C45Classifier().fit(np.where(np.eye(99) > 0, np.float32("inf"), 0), np.arange(99) % 2)
