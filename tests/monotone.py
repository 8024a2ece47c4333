"""A table whose risk follows its constraints only in part, and a sweep that finds every breach."""

import numpy as np
import pandas as pd
from scipy.special import expit

from imbtree.tree import Kind
from tests.tables import Table, blank_cells

CONSTRAINTS = {"rate": 1, "income": -1, "grade": 1, "is_new": 1}


def applicants(seed, n_rows=500):
    """Odd seeds have weights. Gaps are absent, or at random, or tell the class."""
    rng = np.random.default_rng(seed)
    rate, income, age, debt = rng.normal(size=(4, n_rows))
    grade, region, is_new = rng.integers([[8], [5], [2]], size=(3, n_rows))
    odds = rate + 1.5 * np.sin(3 * rate) - income * np.sign(age + 0.5) + debt + is_new - 3
    y = rng.random(n_rows) < expit(odds + grade / 4 - grade % 3 + region % 2)
    X = pd.DataFrame({"rate": rate, "income": income.round(1), "age": age, "debt": debt.round()})
    X["grade"] = pd.Categorical.from_codes(grade, list("SABCDEFGH"), ordered=True)
    X["region"] = pd.Categorical.from_codes(region, list("vwxyz"))
    X["is_new"] = pd.array(is_new == 1, "boolean")
    X = blank_cells(X, rng, np.array([[0, 0], [0.1, 0.1], [0.05, 0.3]])[seed % 3, y * 1, None])
    return Table(X, pd.Series(y * 1), rng.exponential(size=n_rows) if seed % 2 else None)


def worst_step(model, X, seed, n_rows=40):
    """The change in risk that is most against `CONSTRAINTS`, across any of a model's thresholds.

    The rows are new combinations of values, with gaps and an unseen level.
    """
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({name: X[name].array[rng.integers(len(X), size=n_rows)] for name in X})
    rows["region"] = rows["region"].cat.add_categories("u").mask(rng.random(n_rows) < 0.2, "u")
    rows = blank_cells(rows, rng, rng.choice([0, 0.2, 0.6], (n_rows, 1)))
    steps = []
    for name, sign in CONSTRAINTS.items():
        j = X.columns.get_loc(name)
        cuts = [t.cutoff[(t.feature == j) & (t.kind == Kind.THRESHOLD)] for t in model.get_trees()]
        values = model.schema_[j].levels or np.unique(np.concatenate([*cuts, [-9, 9]]))
        swept = rows.iloc[np.arange(n_rows).repeat(len(values))]
        risk = model.predict_proba(swept.assign(**{name: np.tile(values, n_rows)}))[:, 1]
        steps.append((sign * np.diff(risk.reshape(n_rows, -1))).min())
    return min(steps)
