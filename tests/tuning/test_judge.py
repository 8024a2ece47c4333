import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from imbtree._tuning.judge import _IN_BULK, Judge, _get_scorer, standard_error
from imbtree._wrapping import read_sample


def judged(scoring, codes, predicted, weights=None):
    _, targets, sample = read_sample(codes[:, None], np.array(["c", "d", "e"])[codes], weights)
    judge = Judge(scoring, sample, targets, np.arange(len(codes)))
    return judge.verdict(predicted, np.eye(3)[predicted])


def guesses(rates, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(rates), n_rows, p=rates)
    predicted = np.where(rng.random(n_rows) < 0.7, codes, rng.integers(len(rates), size=n_rows))
    return codes, predicted, rng.uniform(1, 3, n_rows)


@pytest.mark.parametrize("name", _IN_BULK)
@pytest.mark.parametrize("rates", [[0.1, 0.9], [0.6, 0.1, 0.3]])
def test_bulk_metrics_equal_the_scorers(name, rates):
    case = guesses(rates)
    np.testing.assert_allclose(judged(name, *case), judged(_get_scorer(name), *case))


def test_a_cost_matrix_scores_minus_the_mean_cost():
    codes, predicted, weights = guesses([0.6, 0.1, 0.3])
    costs = np.array([[0.0, 1, 2], [30, 0, 40], [5, 6, -1]])
    shares = confusion_matrix(codes, predicted, sample_weight=weights, normalize="all")
    assert judged(costs, codes, predicted, weights)[0] == pytest.approx(-(shares * costs).sum())


def test_the_standard_error_is_the_spread_between_samples():
    verdicts = [judged("gmean", *guesses([0.9, 0.1], seed=seed)) for seed in range(200)]
    errors = np.array([standard_error(verdict) for verdict in verdicts])
    spread = np.std([verdict[0] for verdict in verdicts])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(spread, rel=0.15)
