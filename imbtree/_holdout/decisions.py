"""From probabilities and costs to decisions, and to scores that agree with them."""

from typing import Any

import numpy as np

from imbtree import _tree
from imbtree._data import Targets
from imbtree._holdout.objectives import powers
from imbtree._utils import params

LEAST_SHARE = 1e-3  # keeps the score of a pure leaf finite
_CHANCE_MARGIN = 0.001  # boosting reweighs the rows so that its last tree is just at chance


def read_class_weight(class_weight: dict | str | None, targets: Targets) -> np.ndarray | None:
    """Return the cost of missing a row of each class, or None if `class_weight` is None."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str):  # "balanced"
        return targets.masses.max() / targets.masses
    classes = targets.classes.tolist()
    params.check_classes("class_weight", class_weight, classes)
    weights = [class_weight.get(label, 1) for label in classes]
    return check_costs(weights, len(classes), "class_weight")


def check_costs(costs: Any, n_classes: int, name: str = "class_costs_") -> np.ndarray:
    """Return costs as an array of floats, or raise ValueError."""
    array = np.asarray(costs, float)
    values = array.tolist()
    if array.shape != (n_classes,) or not (min(values) >= 0 < sum(values) < np.inf):
        raise ValueError(
            f"{name} must give each of the {n_classes} classes a cost that is finite and not "
            f"negative, and some class a positive one. Got {costs!r}."
        )
    return array


def unit_costs(costs: np.ndarray) -> np.ndarray:
    """Scale costs so that the least positive one is 1, since pruning and ties use fixed margins."""
    return costs / min(cost for cost in costs.tolist() if cost > 0)


def better_than_chance(
    costs: np.ndarray, scores: np.ndarray, masses: np.ndarray, tie_order: np.ndarray
) -> np.ndarray | None:
    """Even the costs out as far as it takes to get more of the weight right than a random guess.

    Boosting stops at a tree that does not. `scores` and `masses` have a row for each leaf.
    Returns None if no costs will do.
    """
    leaves, chance = np.arange(len(scores)), masses.sum() * (1 / len(costs) + _CHANCE_MARGIN)
    for exponent in np.linspace(1, 0, 21):
        evened = powers(costs, exponent)
        if masses[leaves, _tree.decide(scores, unit_costs(evened), tie_order)].sum() > chance:
            return evened
    return None


def decision_scores(scores: np.ndarray, costs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the logarithm of each class's part of cost x score, in scikit-learn's shape.

    `chosen` is the class predicted for each row, which is made to win its near-ties.
    """
    parts = scores * costs
    sums = parts.sum(axis=1, keepdims=True)
    logs = np.log(parts / np.where(sums > 0, sums, 1) + LEAST_SHARE)
    losing = np.flatnonzero(logs.argmax(axis=1) != chosen)
    logs[losing, chosen[losing]] = np.nextafter(logs[losing].max(axis=1), np.inf)
    return logs[:, 1] - logs[:, 0] if len(costs) == 2 else logs
