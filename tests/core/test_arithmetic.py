"""The core's own powers and logarithms, against decimal arithmetic of 28 digits."""

import math
from decimal import Decimal

import numpy as np
import pytest

from imbtree._tree import portable_log2, portable_power

BASES = (10 ** np.random.default_rng(0).uniform(-12, 12, 200)).tolist()


@pytest.mark.parametrize("exponent", [-1, -2 / 3, -0.5, 1e-9, 0.05, 0.5, 0.75, 1, 3])
def test_powers(exponent):
    expected = [float(Decimal(base) ** Decimal(exponent)) for base in BASES]
    found = [portable_power(base, exponent) for base in BASES]
    np.testing.assert_allclose(found, expected, rtol=2e-14 * abs(exponent) + 3e-16)


@pytest.mark.parametrize(
    ("base", "exponent", "expected"),
    [
        (0, 0, 1),
        (0, 0.3, 0),
        (1, -0.3, 1),
        (49, 0.5, 7),
        (16, 0.75, 8),
        (0.1, 1, 0.1),
        (0.25, 1e6, 0),
        (4, 1e300, math.inf),
        (math.inf, 0.75, math.inf),
    ],
)
def test_exact_powers(base, exponent, expected):
    assert portable_power(base, exponent) == expected


def test_logarithms():
    expected = [float(Decimal(x).ln() / Decimal(2).ln()) for x in BASES]
    np.testing.assert_allclose([portable_log2(x) for x in BASES], expected, rtol=3e-16, atol=2e-15)
    assert [portable_log2(x) for x in (0.25, 1, 2.0**-1000)] == [-2, 0, -1000]
