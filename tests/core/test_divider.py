"""Dividing a batch at each node gives what walking each row down does."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from imbtree import C45Classifier, ImbTreeClassifier, _tree

MODELS = [
    ImbTreeClassifier(pruning=None, max_depth=7),
    ImbTreeClassifier(pruning=None, max_depth=7, missing="fractional"),
    C45Classifier(pruning=None, max_depth=5),
    C45Classifier(pruning=None, max_depth=5, binary_splits=True),
]
NOMINAL = [2, 3, 4]


def draw(rng, n_rows, gaps, n_classes):
    numbers = rng.normal(size=(n_rows, 2)).round(1)
    X = np.column_stack([numbers, rng.integers([2, 5, 200], size=(n_rows, 3))])
    signal = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 3] % 2 + (X[:, 4] % 3 == 0) * (X[:, 0] > 1)
    X[rng.random(X.shape) < gaps] = np.nan
    signal += 2 * np.isnan(X[:, 1]) + rng.normal(size=n_rows) / 2
    return X, signal.astype(int) % n_classes


def answers(model, X, rows_per_node, simd=2):
    with mock.patch.dict(_tree.TUNING, rows_per_divided_node=rows_per_node, simd=simd):
        return model.predict_proba(X)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("gaps", "n_classes"), [(0, 2), (0.03, 2), (0.03, 3), (0.4, 2)])
def test_dividing_equals_walking(model, gaps, n_classes):
    rng = np.random.default_rng(0)
    model.set_params(categorical_features=NOMINAL).fit(*draw(rng, 2000, gaps, n_classes))
    X = draw(rng, 9001, max(gaps, 0.01), n_classes)[0]
    X[::50, 2:], X[1::99, 3] = 777, 0.5  # levels that were never seen
    is_whole = np.diff(model.leaf_shares(X).indptr) == 1
    for table in X, X.astype(np.float32, order="F"), pd.DataFrame(X), X[:1], X[:65]:
        walked, whole = answers(model, table, np.inf), is_whole[: len(table)]
        for simd in range(3):
            divided = answers(model, table, 0, simd)
            assert_array_equal(divided[whole], walked[whole])
            assert_allclose(divided, walked, rtol=0, atol=1e-14)  # parts add up in any order


def test_threads_change_nothing_and_infinity_is_refused():
    X, y = draw(np.random.default_rng(0), 30_000, 0.05, 2)
    model = C45Classifier(max_depth=6).fit(X, y)
    assert_array_equal(answers(model, X, 0), answers(model.set_params(n_jobs=3), X, 0))
    X[-1, 1] = -np.inf
    with pytest.raises(ValueError, match="infinity in column 'x1'"):
        answers(model, X, 0)
