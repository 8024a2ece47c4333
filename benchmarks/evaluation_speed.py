"""The CPU time of `evaluate` against five separate fits, and of its intervals on a million rows."""

import time
import timeit
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_validate

from benchmarks.report import Target, targets_table
from imbtree import ImbTreeClassifier, evaluate
from imbtree._holdout import Assessment, Predictions, Truth, estimate

N_ROWS = 100_000


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def five_folds(name: str, X: pd.DataFrame, y: np.ndarray) -> Target:
    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    parts, tree = [(X.iloc[train], y[train]) for train, _ in splits], ImbTreeClassifier()
    ours = seconds(lambda: evaluate(tree, X, y, n_folds=5))
    fits = seconds(lambda: [tree.fit(*part) for part in parts])
    scoring = ["recall", "roc_auc", "average_precision"]
    theirs = seconds(lambda: cross_validate(tree, X, y, cv=splits, scoring=scoring))
    print(f"{name}: evaluate {ours:.2f} s, five fits {fits:.2f} s, cross_validate {theirs:.2f} s")
    return Target(f"Five folds against five fits, {name}", fits / ours, "≥", 2)


def million_rows() -> None:
    rng, n_rows = np.random.default_rng(0), 10**6
    risks = rng.beta(0.3, 6, n_rows)
    y, groups = (rng.random(n_rows) < risks).astype(int), rng.integers(n_rows // 5, size=n_rows)
    predictions = Predictions((risks > 0.05).astype(int), np.column_stack([1 - risks, risks]))

    def work() -> Assessment:
        truth = Truth(y, None, groups, n_rows // 5, 1, np.ones(2, bool))
        return Assessment([estimate(truth, predictions, 0.05, True)])

    print(f"All intervals for a million grouped rows of distinct scores: {seconds(work):.2f} s\n")


def main() -> None:
    values, y = make_classification(N_ROWS, 20, n_informative=8, weights=[0.97], random_state=0)
    numbers = pd.DataFrame(values).add_prefix("x")
    letters = np.array(list("abcdefgh"), object)[np.digitize(values, np.arange(-3, 4) * 0.7)]
    mixed = numbers.assign(**{f"x{j}": letters[:, j] for j in range(10, 20)})
    targets = [five_folds("numbers", numbers, y), five_folds("half text", mixed, y)]
    million_rows()
    print(targets_table(targets))


if __name__ == "__main__":
    main()
