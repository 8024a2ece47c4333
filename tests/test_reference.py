"""The reference's departures from J48. Its agreement with J48 is tested in tests/weka."""

import numpy as np

from tests.reference import ReferenceC45


def test_the_count_test_reads_weights_as_frequencies():
    model = ReferenceC45().fit([[0], [1]], [0, 1], [10, 10])
    assert model.predict([[0], [1]]).tolist() == [0, 1]


def test_light_weights_are_scaled_to_average_one():
    model = ReferenceC45().fit([[0], [1], [2]], [0, 1, 1], [0.1, 0.3, 0])
    np.testing.assert_allclose(model.root_.counts, [0.5, 1.5])


def test_min_gap_hides_close_values():
    X, y = np.repeat([[0], [1e-6]], 5, axis=0), np.repeat([0, 1], 5)
    assert len(ReferenceC45().fit(X, y).root_.leaves()) == 2
    assert len(ReferenceC45(min_gap=1e-5).fit(X, y).root_.leaves()) == 1


def test_the_cap_never_lowers_a_larger_minimum():
    x = np.arange(1000)
    model = ReferenceC45(min_samples_leaf=40).fit(x[:, None], x >= 970)
    assert [leaf.counts.sum() for leaf in model.root_.leaves()] == [960, 40]


def test_midpoints_do_not_overflow():
    X, y = np.repeat([[1e308], [1.5e308]], 5, axis=0), np.repeat([0, 1], 5)
    assert ReferenceC45(snap_thresholds=False).fit(X, y).root_.split.value == 1.25e308
