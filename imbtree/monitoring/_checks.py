"""Tells a shift in a share of the rows from chance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, rel_entr

FALSE_ALARMS = 0.001  # the chance of any, for all the checks of a table together
ODDS_RATIO = 1.5  # a smaller change is not named, however many rows show it
LEAST_CHANGE = {"label": 0.0, "score": 0.001, "rule": 0.01, "gaps": 0.005, "levels": 0.005}


class Check(NamedTuple):
    """A share of the rows, as it was among `n_expected` of them and as it is now.

    `expected` is NaN if it is unknown. `bias` is how far the share may rise or fall for no other
    reason than that the rows are new to the model.
    """

    kind: str
    name: str
    observed: float
    expected: float = math.nan
    n_expected: float = math.nan
    bias: float = 0.0


def judge(checks: Sequence[Check], n_rows: float, independence: float) -> pd.DataFrame:
    """Return the checks as a table. `independence` is the part of a draw that a row is worth."""
    table = pd.DataFrame(checks, columns=Check._fields)
    observed, expected, bias = (table[key].to_numpy() for key in ("observed", "expected", "bias"))
    observed, sizes = observed.clip(0, 1), (table["n_expected"].to_numpy(), n_rows)
    expected = (expected + (observed - expected).clip(-bias, bias)).clip(0, 1)

    # The likelihood-ratio test of two proportions.
    pooled = (expected * sizes[0] + observed * sizes[1]) / sum(sizes)
    evidence = sum(
        2 * independence * size * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
        for share, size in zip((expected, observed), sizes, strict=True)
    )
    low, high = np.minimum(observed, expected), np.maximum(observed, expected)
    is_large = high * (1 - low) >= ODDS_RATIO * low * (1 - high)
    is_large &= high - low > table["kind"].map(LEAST_CHANGE).to_numpy()
    is_large &= (table["kind"] != "levels").to_numpy() | (observed > expected)
    is_shifted = is_large & (evidence > chdtri(1, FALSE_ALARMS / len(table)))
    return table[["kind", "name", "expected", "observed"]].assign(shifted=is_shifted)
