"""The predictions of an ensemble, which follow from its probabilities and costs."""

import numpy as np

from imbtree import _tree
from imbtree._data import TableLike, Targets
from imbtree._holdout import (
    Curve,
    check_costs,
    decision_scores,
    read_class_weight,
    read_objective,
    unit_costs,
)
from imbtree.tree import TableClassifier


class CostSensitiveClassifier(TableClassifier):
    """Decides from `predict_proba`, `class_costs_` and `tie_order_`."""

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the class with the greatest cost x probability for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted classes.
        """
        chosen = self._decide(self.predict_proba(X))[1]
        return self.classes_[chosen]

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Return scores that agree with `predict`: log(cost x probability) for each class.

        With two classes there is one column, which is positive where `classes_[1]` is predicted.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            One column for two classes, and otherwise one for each.
        """
        probabilities = self.predict_proba(X)
        return decision_scores(probabilities, *self._decide(probabilities))

    def _usual_costs(self, targets: Targets) -> np.ndarray:
        """Return the costs before any held-out row has a say."""
        costs = read_class_weight(self.class_weight, targets)
        if costs is None:
            return read_objective(self.objective).costs(targets.masses, targets.positive)
        return costs

    def _set_costs(
        self, targets: Targets, positive_cost: float | None, curve: Curve | None = None
    ) -> None:
        """`class_weight` or a target comes first, then a cost found on held-out rows."""
        costs = self._usual_costs(targets)
        if self.class_weight is None and positive_cost is not None:
            costs = unit_costs(np.where(np.arange(2) == targets.positive, positive_cost, 1.0))
        self.class_costs_, self.tie_order_ = costs, targets.tie_order
        self._aim(curve, self.objective if self.class_weight is None else None)

    def _decide(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        costs = self._unit_costs()
        return costs, _tree.decide(np.ascontiguousarray(probabilities), costs, self.tie_order_)

    def _unit_costs(self) -> np.ndarray:
        return unit_costs(check_costs(self.class_costs_, self.n_classes_))
