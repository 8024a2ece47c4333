import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest, linregress
from sklearn.metrics import brier_score_loss

from imbtree._holdout import Assessment, Predictions, Truth, estimate
from imbtree._holdout.intervals import NAMES
from imbtree.metrics import score_all


def measure(y, decisions, scores, weights=None, groups=None, budget=0.1):
    scores = np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
    n_units = len(y) if groups is None else groups.max() + 1
    truth = Truth(1 * y, weights, groups, n_units, 1, np.ones(scores.shape[1], bool))
    return Assessment([estimate(truth, Predictions(1 * decisions, scores), budget, True)])


def draw(n_classes, n_rows=300):
    rng = np.random.default_rng(n_classes)
    y = rng.integers(n_classes, size=n_rows)
    scores = softmax((np.eye(n_classes)[y] + rng.normal(size=(n_rows, n_classes))).round(), axis=1)
    return y, scores.argmax(axis=1), scores, rng.lognormal(size=n_rows)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_values_equal_those_of_the_metrics(n_classes):
    y, decisions, scores, weights = draw(n_classes)
    expected = score_all(y, decisions, scores, pos_label=1, sample_weight=weights)
    expected["brier"] = brier_score_loss(y == 1, scores[:, 1], sample_weight=weights)
    expected["calibration_ratio"] = weights @ scores[:, 1] / (weights @ (y == 1))
    found, _ = measure(y, decisions, scores, weights).summary()
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    slope = measure(y, decisions, scores).summary()[0]["calibration_slope"]
    assert slope == pytest.approx(linregress(scores[:, 1], y == 1).slope)


def test_a_budget_takes_its_share_of_a_tie():
    y, scores = np.array([1, 1, 0, 0, 0, 1, 0, 0, 0, 0]), np.r_[0.9, [0.5] * 4, [0.1] * 5]
    found, _ = measure(y, y, scores, budget=0.3).summary()
    assert (found["precision_at_budget"], found["recall_at_budget"]) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_an_influence_is_the_derivative_by_the_rows_weight(n_classes):
    y, decisions, scores, weights = draw(n_classes)
    found = measure(y, decisions, scores, weights)
    # The others are smoothed or enlarged on purpose.
    exact = [not name.endswith(("budget", "slope")) for name in NAMES]
    for row in range(12):
        moved = measure(y, decisions, scores, weights * (1 + 1e-5 * (np.arange(300) == row)))
        slopes = (moved.values - found.values) / 1e-5
        np.testing.assert_allclose(found.influence[row, exact], slopes[exact], atol=1e-6)


@pytest.mark.parametrize("n_found", range(6))
@pytest.mark.parametrize("n_copies", [1, 20])
def test_five_positives_give_wilsons_interval_however_often_they_are_copied(n_found, n_copies):
    rows = np.arange(1000).repeat(n_copies)
    y, decisions = rows < 5, rows < n_found
    found, intervals = measure(y, decisions, decisions / 2, groups=rows).summary()
    low, high = binomtest(n_found, 5).proportion_ci(method="wilson")
    if n_copies == 1 or n_found in (0, 5):
        assert intervals["tpr"] == pytest.approx((low, high), abs=1e-6)
    assert intervals["tpr"][0] <= low + 1e-6 < high - 1e-6 <= intervals["tpr"][1]
    for key in "gmean", "f1", "auc", "ap", "recall_at_budget":
        assert 0 <= intervals[key][0] <= found[key] <= intervals[key][1] <= 1
        assert np.ptp(intervals[key]) > 0.2
    assert np.isnan(intervals["precision"]).all() == (n_found == 0)


def test_intervals_of_grouped_rows_and_of_differences_cover_the_truth():
    rng = np.random.default_rng(0)

    def run(n_groups, size):
        groups = np.arange(n_groups).repeat(size)
        values = rng.normal(size=(3, n_groups))[:, groups] + rng.normal(size=(3, len(groups))) / 3
        y, margins = 2 * values[0] + values[1] > 2.5, (values[0], values[0] + values[2] / 2)
        return [measure(y, m > 0.8, expit(3 * m - 4), groups=groups) for m in margins]

    truth, other = run(100_000, 1)
    hits = []
    for _ in range(200):
        first, second = run(300, 4)
        low, high = np.array(
            [list(own[1].values()) for own in (first.summary(), first.minus(second))]
        ).T
        wanted = np.column_stack([truth.values, truth.values - other.values])
        hits.append((low <= wanted) & (wanted <= high))
    shares = np.mean(hits, axis=0)
    assert shares.mean(axis=0) == pytest.approx(0.95, abs=0.02)
    assert shares.min() > 0.88
