import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from imbtree._holdout.predictions import Predictions
from imbtree._holdout.sample import read_sample
from imbtree._holdout.scoring import _IN_BULK, PooledMetric, _get_scorer, standard_error


def replicates(scoring, codes, predicted, weights=None):
    _, targets, sample = read_sample(codes[:, None], np.array(["c", "d", "e"])[codes], weights)
    metric = PooledMetric(scoring, sample, targets, np.arange(len(codes)))
    return metric.replicates(Predictions(predicted, np.eye(3)[predicted]))


def guesses(rates, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(rates), n_rows, p=rates)
    predicted = np.where(rng.random(n_rows) < 0.7, codes, rng.integers(len(rates), size=n_rows))
    return codes, predicted, rng.uniform(1, 3, n_rows)


@pytest.mark.parametrize("name", _IN_BULK)
@pytest.mark.parametrize("rates", [[0.1, 0.9], [0.6, 0.1, 0.3]])
def test_bulk_metrics_equal_the_scorers(name, rates):
    case = guesses(rates)
    np.testing.assert_allclose(replicates(name, *case), replicates(_get_scorer(name), *case))


def test_a_cost_matrix_scores_minus_the_mean_cost():
    codes, predicted, weights = guesses([0.6, 0.1, 0.3])
    costs = np.array([[0.0, 1, 2], [30, 0, 40], [5, 6, -1]])
    shares = confusion_matrix(codes, predicted, sample_weight=weights, normalize="all")
    assert replicates(costs, codes, predicted, weights)[0] == pytest.approx(-(shares * costs).sum())


def test_the_standard_error_is_the_spread_between_samples():
    samples = [replicates("gmean", *guesses([0.9, 0.1], seed=seed)) for seed in range(200)]
    errors = np.array([standard_error(sample) for sample in samples])
    spread = np.std([sample[0] for sample in samples])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(spread, rel=0.15)
