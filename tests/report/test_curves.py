import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

from imbtree.report import plot_calibration, plot_gains, plot_precision_recall, threshold_counts


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.4, 6, 20_000)
    return rng.random(len(chances)) < chances, chances


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("decimals", [1, 3, 17])
@pytest.mark.parametrize("shift", [0, -0.1])
def test_counts_are_those_of_a_confusion_matrix(scored, decimals, shift):
    y, scores = scored[0][:2000], scored[1][:2000].round(decimals) + shift
    weights = np.random.default_rng(1).integers(4, size=len(y)) / 3
    counts = threshold_counts(y, scores, sample_weight=weights)
    for step in counts[::-7].itertuples():
        matrix = confusion_matrix(y, scores >= step.threshold, sample_weight=weights)
        assert [step.false_alarms, step.missed, step.caught] == pytest.approx(matrix.ravel()[1:])
    assert counts["flagged"].iloc[-1] == pytest.approx(weights.sum())


@pytest.mark.parametrize("n_rows", [25, 300, 20_000])
def test_no_step_is_smaller_than_min_rows(scored, n_rows):
    y, scores = np.r_[True, scored[0][1:n_rows]], scored[1][:n_rows]
    counts = threshold_counts(y, scores, min_rows=10)
    assert 2 <= len(counts) <= 200
    assert np.diff(counts["flagged"], prepend=0).min() >= 10
    assert not np.isin(counts["threshold"], scores).any()


def test_scores_that_crowd_near_one_are_told_apart():
    scores = 1 - np.arange(50) * 1e-12
    assert threshold_counts(np.arange(50) < 5, scores)["flagged"].tolist() == [*range(1, 51)]


def test_a_single_column_needs_its_class_where_that_is_in_doubt():
    y, chances = ["bad", "good", "good"], np.array([0.9, 0.2, 0.1])
    with pytest.raises(ValueError, match="pos_label"):
        threshold_counts(y, chances)
    named = threshold_counts(y, chances, pos_label="bad")
    assert named.equals(threshold_counts(y, np.c_[chances, 1 - chances]))
    assert named["precision"][0] == 1


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([0, 0, 1], [0.1, 0.2], {}, "shape"),
        ([0, 0, 1], [0.1, 0.2, np.nan], {}, "missing"),
        ([1, 1, 1], [0.1, 0.2, 0.3], {}, "another class"),
        ([0, 0, 1], [0.1, 0.2, 0.3], {"sample_weight": [1, 1, 0]}, "needs rows of 1"),
        ([0, 0, 1], [0.1, 0.2, 0.3], {"min_rows": 0}, "min_rows"),
    ],
)
def test_bad_input_is_named(y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        threshold_counts(y, scores, **options)


def test_the_area_under_the_steps_is_the_average_precision(scored, ax):
    y, scores = scored[0], scored[1].round(1)
    recall, precision = plot_precision_recall(y, scores, ax=ax).lines[0].get_data()
    assert np.diff(recall) @ precision[1:] == pytest.approx(average_precision_score(y, scores))


def test_the_area_under_the_gains_follows_from_the_auc(scored, ax):
    share, recall = plot_gains(*scored, ax=ax).lines[0].get_data()
    rate = scored[0].mean()
    area = rate / 2 + (1 - rate) * roc_auc_score(*scored)
    assert np.trapezoid(recall, share) == pytest.approx(area, abs=1e-3)


def test_calibration_shows_chances_that_are_too_low(scored, ax):
    y, chances = scored
    true, halved, _ = plot_calibration(y, {"true": chances, "halved": chances / 2}, ax=ax).lines
    assert len(true.get_xdata()) == 10
    assert true.get_ydata() == pytest.approx(true.get_xdata(), abs=0.03)
    assert halved.get_ydata() == pytest.approx(2 * halved.get_xdata(), abs=0.03)
    with pytest.raises(ValueError, match="probabilities"):
        plot_calibration(y, chances - 0.5)


def test_names_stay_text(scored, ax):
    names = [r"$\oops$", "_private"]
    plot_gains(scored[0], dict.fromkeys(names, scored[1]), ax=ax).figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == names
