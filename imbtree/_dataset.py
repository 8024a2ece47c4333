"""Labelled rows to learn from or to test on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes


class Dataset(NamedTuple):
    """The arguments of `fit`, and how many rows were left out for having no label."""

    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None = None
    n_unlabelled: int = 0

    def take(self, rows: np.ndarray) -> "Dataset":
        weights = None if self.weights is None else self.weights[rows]
        return Dataset(self.X.iloc[rows], self.y.iloc[rows], weights)


def load_demo() -> Dataset:
    """Return all the diabetes patients, with the worst tenth of the outcomes as the rare class."""
    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    blood_tests = ["cholesterol", "ldl", "hdl", "cholesterol/hdl", "log_triglycerides", "glucose"]
    X.columns = ["age", "sex", "bmi", "blood_pressure", *blood_tests]
    is_severe = progression > progression.quantile(0.9)
    return Dataset(X, is_severe.map({True: "severe", False: "other"}).rename("progression"))
