"""What `predict` can aim at."""

from typing import NamedTuple

import numpy as np


class Objective(NamedTuple):
    exponent: float  # missing a row of a class that is r times rarer costs r ^ exponent
    beta: float | None = None  # of an F-score

    def costs(self, totals: np.ndarray) -> np.ndarray:
        """Return the cost of missing a row of each class, given the classes' weights."""
        return (totals.max() / totals) ** self.exponent


OBJECTIVES = {"gmean": Objective(1.0), "f2": Objective(0.75, beta=2), "f1": Objective(0.5, beta=1)}
