"""What the tuner and a threshold classifier make of a learner's answers, for SQL and ONNX alike.

Each formula works on a value for each class. `m` writes it down: it has ONNX's elementwise
operators, `Sum` and `Max` of any number of values, `first(cases, default)` for the value beside
the first condition that holds, and `keep(values)`, which computes values once for many uses.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from imbtree._holdout import LEAST_SHARE, PADDING
from imbtree.export._view import ModelView, splits_rows
from imbtree.model_selection import Threshold, TunedModel

# Engines add and round in their own ways, so a score this near below a threshold has reached it.
TIE = 1e-12
_LEAST_EXPONENT = -500.0  # PostgreSQL raises an error where a number underflows


class Answers(NamedTuple):
    """`gains` are each class's cost x score, and `chosen` is the index of the predicted class."""

    probabilities: list[Any]
    gains: list[Any]
    chosen: Any


def wrap_answers(
    m: Any, view: ModelView, own: Answers, average: Callable[[np.ndarray], Any]
) -> Answers:
    """Return the whole model's answers, given its learner's.

    For a single tree, `average` gives the mean over a row's leaves of a value for each node.
    """
    tuned, threshold = view.parts.tuned, view.parts.threshold
    answers = own if tuned is None else _tuned(m, tuned, own)
    if threshold is not None:
        flagged = _reaches(m, threshold, answers), threshold.positive
        answers = answers._replace(chosen=m.first([flagged], 1 - threshold.positive))
    if not view.is_tree or len(view.classes) != 2 or answers is own:
        return answers
    # Where a row's leaves agree their verdict stands, which no rounding can then change.
    (tree,) = view.trees
    share = average(view.parts.node_answers(tree)[1].astype(float))
    if not splits_rows(tree):
        return answers._replace(chosen=m.first([(m.Greater(share, 0.5), 1)], 0))
    agreed = [(m.Greater(share, 1 - TIE), 1), (m.Greater(TIE, share), 0)]
    return answers._replace(chosen=m.first(agreed, answers.chosen))


def choose(m: Any, gains: Sequence[Any], tie_order: np.ndarray, margin: float) -> Any:
    """Return the class that `Tree.decide` picks, given its margin."""
    standing, wins = 0.0, []
    for c in tie_order.tolist():
        overtakes = m.Greater(m.Sub(gains[c], standing), margin)
        (standing,) = m.keep([m.first([(overtakes, gains[c])], standing)])
        wins.append((overtakes, c))
    return m.keep([m.first(wins[:0:-1], wins[0][1])])[0]


def softmax(m: Any, scores: Sequence[Any]) -> list[Any]:
    scores = m.keep(scores)
    (top,) = m.keep([m.Max(*scores)])
    return shares(m, [m.Exp(m.Max(m.Sub(score, top), _LEAST_EXPONENT)) for score in scores])


def shares(m: Any, amounts: Sequence[Any]) -> list[Any]:
    """Scale amounts to sum to 1, unless they are all 0."""
    amounts = m.keep(amounts)
    (total,) = m.keep([m.Max(m.Sum(*amounts), 1e-300)])
    return m.keep([m.Div(amount, total) for amount in amounts])


def weighted(m: Any, values: Sequence[Any], weights: np.ndarray) -> list[Any]:
    return m.keep([m.Mul(x, w) for x, w in zip(values, weights.tolist(), strict=True)])


def _tuned(m: Any, tuned: TunedModel, own: Answers) -> Answers:
    probabilities = own.probabilities
    if (scaling := tuned.scaling) is not None:
        lines = np.array([PADDING * tuned.class_prior_, scaling.slopes, scaling.intercepts]).T
        scores = [
            m.Add(m.Mul(m.Log(m.Add(p, padding)), slope), intercept)
            for p, (padding, slope, intercept) in zip(probabilities, lines.tolist(), strict=True)
        ]
        probabilities = softmax(m, scores)
    if tuned.payoffs is None:
        gains = weighted(m, probabilities, np.asarray(tuned.estimator_.class_costs_, float))
        return Answers(probabilities, gains, own.chosen)
    gains = m.keep(
        [
            m.Sum(0.0, *(m.Mul(p, x) for p, x in zip(probabilities, column, strict=True) if x))
            for column in np.asarray(tuned.payoffs, float).T.tolist()
        ]
    )
    return Answers(probabilities, gains, choose(m, gains, tuned.tie_order_, 0.0))


def _reaches(m: Any, threshold: Threshold, answers: Answers) -> Any:
    value = float(np.clip(np.nan_to_num(threshold.value, nan=np.inf), -1e9, 1e9))
    if threshold.response_method == "predict_proba":
        least = value - TIE * max(abs(value), 1e-3)
        return m.GreaterOrEqual(answers.probabilities[threshold.positive], least)
    first, second = (m.Log(m.Add(share, LEAST_SHARE)) for share in shares(m, answers.gains))
    (lead,) = m.keep([m.Sub(second, first)])
    # As in `decision_scores`, the predicted class wins its near-ties.
    cases = [(m.Equal(answers.chosen, 1), m.Max(lead, 2 * TIE)), (m.Greater(lead, TIE), -2 * TIE)]
    response = m.Mul(m.first(cases, lead), 1.0 if threshold.positive else -1.0)
    return m.GreaterOrEqual(response, value - TIE)
