"""A threshold is the shortest decimal that splits the training rows alike."""

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier, ImbTreeClassifier, export
from tests.reference_splits import shortest_decimal


def stump(values, model=ImbTreeClassifier):
    X = pd.DataFrame({"x": np.repeat(values, 20)})
    fitted = model().fit(X, np.repeat([0, 1], 20))
    assert fitted.predict(X[19:21]).tolist() == [0, 1]
    return fitted


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (48.93, 49.408, 49),
        (49, 50, 49),
        (0, 1, 0),
        (0, 1000, 500),
        (20, 50, 30),
        (96, 104, 100),
        (-0.3, 0.9, 0),
        (-2, -1, -2),
        (0.1, 0.2, 0.1),
        (0.2, 0.5, 0.3),
        (0.46, 0.47, 0.46),
        (0.461, 0.47, 0.465),
        (1.1e-30, 7.9e-30, 4e-30),
        (1.1e30, 7.3e30, 4e30),
    ],
)
def test_known_thresholds_from_either_copy_of_the_readings(low, high, expected, dtype):
    model = stump(np.array([low, high], dtype))
    assert model.tree_.threshold[0] == expected
    for copy in np.float64, np.float32:
        assert model.predict(pd.DataFrame({"x": np.array([low, high], copy)})).tolist() == [0, 1]


def test_any_gap_gets_the_threshold_of_exact_arithmetic():
    rng = np.random.default_rng(0)
    for scale in 10.0 ** np.r_[rng.integers(-8, 12, 150), rng.integers(-300, 300, 30)]:
        low = rng.normal() * scale
        high = low + scale * 10 ** rng.uniform(-11, 1)
        assert stump([low, high]).tree_.threshold[0] == shortest_decimal(low, high)


@pytest.mark.parametrize("low", [0, 5e-324, 0.1, 1 / 3, -1e22, 2.0**53, 1.7e308])
def test_adjacent_doubles_are_told_apart(low):
    assert stump([low, np.nextafter(low, np.inf)]).tree_.threshold[0] == low


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ("2024-03-01", "2024-03-02", "2024-03-01"),
        ("2024-03-01T09:17", "2024-03-08T11:00", "2024-03-05"),
        ("2024-03-01T09:17", "2024-03-01T10:05", "2024-03-01 10:00:00"),
        ("2024-03-01T09:17:10", "2024-03-01T09:17:15", "2024-03-01 09:17:12"),
    ],
)
def test_a_date_is_cut_at_a_whole_day_hour_or_minute(low, high, expected):
    model = stump(np.array([low, high], "datetime64[s]"))
    assert f"x <= {expected}" in export.rules(model)["rule"].tolist()


def test_c45_keeps_j48_s_threshold():
    assert stump([48.93, 49.408], C45Classifier).tree_.threshold[0] == 48.93
