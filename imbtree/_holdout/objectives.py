"""What `predict` can aim at."""

from typing import NamedTuple

import numpy as np

from imbtree._tree import portable_power


def powers(bases: np.ndarray, exponent: float) -> np.ndarray:
    """Return `bases ** exponent`, with the same bits on every platform."""
    return np.array([portable_power(base, exponent) for base in bases.tolist()])


class Objective(NamedTuple):
    exponent: float  # missing a row of a class that is r times rarer costs r ^ exponent
    beta: float | None = None  # of an F-score

    def costs(self, masses: np.ndarray, positive: int | None = None) -> np.ndarray:
        """Return the cost of missing a row of each class, given the classes' weights."""
        if self.beta and positive is not None and masses[positive] == masses.max() > masses.min():
            # The F-score of the largest class is near 1, so its best threshold is 1 / (1 + beta^2).
            return np.where(np.arange(len(masses)) == positive, float(self.beta**2), 1.0)
        return powers(masses.max() / masses, self.exponent)


OBJECTIVES = {"gmean": Objective(1.0), "f2": Objective(0.75, beta=2), "f1": Objective(0.5, beta=1)}
