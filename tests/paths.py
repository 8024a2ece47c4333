"""Forces each of the core's equivalent fast paths."""

from contextlib import contextmanager
from dataclasses import fields
from unittest import mock

import numpy as np

from imbtree._tree import TUNING

ALL_COUNTED = {"rows_per_counted_value": 1e-9}
ALL_SORTED = {"rows_per_counted_value": 1e9}
PATHS = {
    "default": {},
    "counted afresh": ALL_COUNTED | {"cells_per_inherited_bin": 1e9},
    "counted by subtraction": ALL_COUNTED | {"cells_per_inherited_bin": 0},
    "sorted": ALL_SORTED,
    "sorted with AVX2": ALL_SORTED | {"simd": 1},
    "sorted portably": ALL_SORTED | {"simd": 0},
    "shared between threads": ALL_SORTED | {"min_shared_cells": 0},
}


@contextmanager
def forced(path):
    """Yields the `n_jobs` to fit with."""
    with mock.patch.dict(TUNING, PATHS[path]):
        yield 3 if "min_shared_cells" in PATHS[path] else None


def assert_same_tree(tree, other, rtol=0):
    for field in fields(tree):
        first, second = getattr(tree, field.name), getattr(other, field.name)
        np.testing.assert_allclose(first, second, rtol=rtol, atol=rtol, err_msg=field.name)
