"""How near each target the models land on new rows. It prints the table of docs/decisions.md.

python -m benchmarks.operating_points [MODEL ...]
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from imbtree import FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier, retarget
from tests import datasets

LEAST_POSITIVES, N_FOLDS = 200, 5
TARGETS = {"recall>=": (0.8, 0.9, 0.95), "precision>=": (0.3, 0.4, 0.5), "top=": (0.02, 0.05, 0.1)}
# An ensemble is fitted once for a fold, since its probabilities do not depend on the target.
MODELS = {
    "boosting": FoldBoostingClassifier(objective="recall>=0.9", random_state=0),
    "voting": FoldVotingClassifier(objective="recall>=0.9", random_state=0),
    "voting-gmean": FoldVotingClassifier(random_state=0),
    "tree": ImbTreeClassifier(objective="recall>=0.9"),
}


def measure(name: str, X: pd.DataFrame, y: np.ndarray) -> Iterator[dict]:
    """Yield what the pooled predictions of cross-validation reach, under each target."""
    folds = list(StratifiedKFold(N_FOLDS, shuffle=True, random_state=0).split(X, y))
    models = [clone(MODELS[name]).fit(X.iloc[train], y[train]) for train, _ in folds]
    truth = np.concatenate([y[test] for _, test in folds]) == 1
    for kind, levels in TARGETS.items():
        for level in levels:
            moved = [retarget(model, f"{kind}{level}") for model in models]
            if name == "tree":
                moved = [clone(moved[0]).fit(X.iloc[train], y[train]) for train, _ in folds]
            points = [model.operating_point_ for model in moved]
            parts = [m.predict(X.iloc[test]) for m, (_, test) in zip(moved, folds, strict=True)]
            flagged = np.concatenate(parts) == 1
            shares = np.array([point.flagged_share for point in points])
            recalls = np.array([point.recall for point in points])
            got = _figure(kind, flagged[truth].mean(), flagged.mean(), truth.mean())
            expected = _figure(kind, recalls.mean(), shares.mean(), truth.mean())
            unit = level if kind == "top=" else 1
            yield {
                "model": name,
                "target": kind.rstrip(">="),
                "miss": (got - level) / unit,
                "surprise": (got - expected) / unit,
                "is_noted": any(point.note and "may well" not in point.note for point in points),
            }


def _figure(kind: str, recall: float, share: float, rate: float) -> float:
    precision = recall * rate / share if share else np.nan
    return {"recall>=": recall, "precision>=": precision, "top=": share}[kind]


def summarize(cases: pd.DataFrame) -> pd.Series:
    """A case in which some fold warned is judged only against what the models said to expect."""
    misses = cases["miss"][~cases["is_noted"]]
    return pd.Series(
        {
            "cases": len(cases),
            "with a warning": cases["is_noted"].sum(),
            "median miss": misses.abs().median(),
            "median signed miss": misses.median(),
            "median miss of all": cases["miss"].abs().median(),
            "median gap to expected": cases["surprise"].abs().median(),
            "median signed gap": cases["surprise"].median(),
        }
    )


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", UserWarning)
    tables = [(X, y) for X, y in map(datasets.load, datasets.FIELD) if y.sum() > LEAST_POSITIVES]
    print(f"{len(tables)} tables. Misses of top are parts of the share asked for.")
    cases = pd.DataFrame(case for name in names for X, y in tables for case in measure(name, X, y))
    groups = cases.groupby(["model", "target"], sort=False)[["miss", "surprise", "is_noted"]]
    print(groups.apply(summarize).round(3).to_string())


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
