"""Makes a pickle of arrays smaller."""

from collections.abc import Collection
from typing import Any

import numpy as np


def narrow(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return each array of whole numbers in the least type that holds it."""
    return {name: _narrow(array) for name, array in arrays.items()}


def widen(arrays: dict[str, Any], integers: Collection[str]) -> dict[str, Any]:
    """Undo `narrow`, for arrays that were int32 if named in `integers`, and otherwise float64."""
    return {
        name: array.astype(np.int32 if name in integers else float)
        if getattr(array, "dtype", None) in (np.int8, np.int16)
        else array
        for name, array in arrays.items()
    }


def _narrow(array: np.ndarray) -> np.ndarray:
    reach = abs(array).max(initial=0)
    if not reach < 2**15:
        return array
    small = array.astype(np.int8 if reach < 2**7 else np.int16)
    return small if np.array_equal(small, array) else array
