import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from imbtree._data.targets import read_targets
from imbtree._holdout.scaling import fit_scaling


def test_true_probabilities_of_fifty_small_classes_stay_nearly_true():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(50), np.arange(50) // 2 + 5)
    centres, targets = rng.normal(0, 3, (50, 4)), read_targets(y)
    held_out, fresh = (
        log_softmax(np.log(targets.totals) - cdist(X, centres, "sqeuclidean") / 2, axis=1)
        for X in rng.normal(centres[y], size=(2, len(y), 4))
    )
    scaling = fit_scaling(held_out, targets, np.arange(len(y)), True)
    # With a free slope and intercept for each class, the error is 0.13.
    assert abs(scaling.probabilities(fresh) - np.exp(fresh)).sum(axis=1).mean() < 0.09
