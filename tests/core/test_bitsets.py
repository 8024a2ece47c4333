"""A booster's trees add up to the same bits as sets of rows as they do row by row."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from imbtree import FoldBoostingClassifier, _tree
from tests.tables import blank_cells, risks

X, y = risks(2600, 0)
LEVELS = np.random.default_rng(0).integers([4, 300], size=(len(y), 2)) + 3 * y[:, None]


def untidy():
    frame = pd.DataFrame(X).join(pd.DataFrame(LEVELS.astype(str), columns=[4, 5]))
    return blank_cells(frame, 0, np.where(y, 0.3, 0.1)[:, None])


@pytest.mark.filterwarnings("ignore:.*never")
@pytest.mark.parametrize("simd", range(3))
@pytest.mark.parametrize("depth", ["auto", 14])
@pytest.mark.parametrize("make", [untidy, lambda: sparse.csr_array(X * (X > 0))])
def test_sets_give_the_same_sums(make, depth, simd):
    table = make()
    model = FoldBoostingClassifier(n_estimators=6, max_depth=depth, n_jobs=2, random_state=0)
    model.fit(table[:900], y[:900])  # the other rows have unseen levels
    found = []
    for preference in 0, 1e9:
        with mock.patch.dict(_tree.TUNING, bitset_preference=preference, simd=simd):
            found += [model.predict_proba(table), model.predict_proba(table[:1])]
    np.testing.assert_array_equal(np.vstack(found[:2]), np.vstack(found[2:]))
