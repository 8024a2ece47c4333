"""Set AutoImbalanceClassifier against the ensemble in nested cross-validation, and time it."""

import argparse
import sys
import time
from typing import Any

import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from scipy.stats import wilcoxon
from sklearn.model_selection import StratifiedKFold, cross_val_score
from threadpoolctl import threadpool_limits

from benchmarks.data import SUITE
from benchmarks.report import Target, markdown, targets_table
from imbtree import AutoImbalanceClassifier, FoldVotingClassifier
from imbtree.metrics import get_scorer
from tests.datasets import load, synthetic

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
# The ensemble is told what to aim at, as the tuner is.
OBJECTIVES = {"bgm": "gmean", "f1": "f1"}
TIMED_ROWS = 10_000


def quality() -> tuple[pd.DataFrame, list[Target]]:
    rows, targets = [], []
    for metric, objective in OBJECTIVES.items():
        tuner = _scores(AutoImbalanceClassifier(metric, random_state=0), metric)
        ensemble = _scores(FoldVotingClassifier(objective=objective, random_state=0), metric)
        gain = tuner - ensemble
        rows.append(
            {
                "Metric": metric.upper(),
                "Ensemble": ensemble.mean(),
                "Tuner": tuner.mean(),
                "Better / worse": f"{(gain > 0).sum()} / {(gain < 0).sum()}",
                "p": wilcoxon(gain).pvalue,
            }
        )
        relation = "≥" if metric == "bgm" else ">"
        targets.append(Target(f"Gain in {metric.upper()}", gain.mean(), relation, 0))
    return pd.DataFrame(rows), targets


def _scores(model: Any, metric: str) -> pd.Series:
    """Return the mean over the outer folds for each table."""
    scores = {}
    for table in SUITE:
        folds = cross_val_score(
            model, *load(table), scoring=get_scorer(metric), cv=FOLDS, error_score="raise"
        )
        scores[table] = folds.mean()
        print(f"{type(model).__name__} {metric} {table} {scores[table]:.3f}", file=sys.stderr)
    return pd.Series(scores)


def speed() -> tuple[pd.DataFrame, list[Target]]:
    tables = {"synthetic": synthetic(TIMED_ROWS)}
    for name in ("casp", "fars", "flights"):
        X, y = load(name)
        X = X.sample(TIMED_ROWS, random_state=0)
        tables[name] = X, y[X.index]
    rows = []
    for name, (X, y) in tables.items():
        numbers = pd.get_dummies(pd.DataFrame(X)).to_numpy("float32")
        forest = BalancedRandomForestClassifier(random_state=0)
        peer = min(_seconds(forest, numbers, y) for _ in range(3))
        tuner = _seconds(AutoImbalanceClassifier(random_state=0), X, y)
        rows.append({"Table": name, "Tuner (s)": tuner, "Forest (s)": peer, "Ratio": tuner / peer})
    times = pd.DataFrame(rows)
    return times, [Target("Time in forest fits, worst table", times["Ratio"].max(), "≤", 30)]


def _seconds(model: Any, X: Any, y: Any) -> float:
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def main() -> None:
    sections = {"quality": quality, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", nargs="?", choices=sections, help="by default both")
    chosen = parser.parse_args().section
    for name in [chosen] if chosen else sections:
        with threadpool_limits(1):
            table, targets = sections[name]()
        print(markdown(table), targets_table(targets), sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
