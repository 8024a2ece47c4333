"""Score imbtree beside its peers. With no arguments, score all and write docs/quality.md.

A quick look at the single trees:  python -m benchmarks.quality trees -t suite
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import brier_score_loss
from threadpoolctl import threadpool_limits

import imbtree
from benchmarks import quality_page, quality_peers
from benchmarks.data import HELD_OUT, MANY_CLASS, SUITE
from benchmarks.folds import Prediction, cross_predict, learner, true_labels
from imbtree.metrics import score_all

TABLES = {"suite": SUITE, "held-out": HELD_OUT, "many-class": MANY_CLASS}


def _trees() -> dict[str, Any]:
    return _by_objective(imbtree.ImbTreeClassifier)


def _ensembles() -> dict[str, Any]:
    fixed = imbtree.FoldVotingClassifier(minority_share=0.5, random_state=0)
    paper = imbtree.FoldVotingClassifier(imbtree.C45Classifier(), n_rounds=1, random_state=0)
    return _by_objective(imbtree.FoldVotingClassifier) | {
        quality_page.FIXED_SHARE: fixed,
        "FoldVotingClassifier, one round of C4.5": paper,
    }


def _ablations() -> dict[str, Any]:
    """ImbTreeClassifier, and the same with one of its rules taken away."""
    changes: dict[str, dict[str, Any]] = {
        "all rules": {},
        "without pruning": {"pruning": None},
        "without balance at each node": {"balance": 0},
        "without the coverage floor": {"coverage": 0},
        "without the boundary shift": {"boundary_shift": 0},
        "without smoothing": {"smoothing": 0},
        "without gain ratio (Gini gain)": {"criterion": "gini"},
        "without Gini (entropy gain)": {"criterion": "entropy"},
        "without fractional missing values": {"missing": "majority"},
    }
    models = {name: imbtree.ImbTreeClassifier(**change) for name, change in changes.items()}
    return models | {"none: C4.5, balanced": imbtree.C45Classifier(class_weight="balanced")}


def _by_objective(kind: type) -> dict[str, Any]:
    others = {
        f"{kind.__name__}, {goal}": kind(objective=goal, random_state=0) for goal in ["f2", "f1"]
    }
    return {kind.__name__: kind(random_state=0)} | others


# Our estimators by name, and the peers that they are compared with.
SECTIONS: dict[str, tuple[Callable[[], dict[str, Any]], Sequence[str]]] = {
    "trees": (_trees, list(quality_peers.TREES)),
    "ensembles": (_ensembles, list(quality_peers.ENSEMBLES)),
    "ablations": (_ablations, []),
}


def measure(section: str, groups: Sequence[str]) -> pd.DataFrame:
    """Return a row for each table and model, with its scores as means over the folds."""
    rows = []
    for group in groups:
        print(f"{section}: {group}", file=sys.stderr)
        rows += [
            {"group": group, **row} for table in TABLES[group] for row in _rows(section, table)
        ]
    return pd.DataFrame(rows)


def _rows(section: str, table: str) -> Iterator[dict[str, Any]]:
    ours, peers = SECTIONS[section]
    predictions = {peer: quality_peers.predictions(peer, table) for peer in peers}
    predictions |= {name: cross_predict(learner(model), table) for name, model in ours().items()}
    truth = true_labels(table)
    for model, folds in predictions.items():
        means = pd.DataFrame(map(_scores, truth, folds)).mean()
        yield {"table": table, "model": model, "peer": model in peers, **means}


def _scores(y: np.ndarray, fold: Prediction) -> dict[str, float]:
    if fold.probabilities.shape[1] > 2:
        return {
            **score_all(y, fold.labels, fold.probabilities, zero_division=0),
            "leaves": fold.leaves,
        }
    probability, base_rate = fold.probabilities[:, 1].clip(0, 1), y.mean()
    return {
        **score_all(y, fold.labels, probability, pos_label=1, zero_division=0),
        "leaves": fold.leaves,
        "inflation": probability.mean() / base_rate,
        "brier": brier_score_loss(y, probability) / (base_rate * (1 - base_rate)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("-t", "--tables", nargs="+", choices=TABLES)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")

    results = {}
    for section in arguments.sections or SECTIONS:
        with threadpool_limits(1):
            results[section] = measure(section, arguments.tables or list(TABLES))
        print(quality_page.summary(section, results[section]), end="\n\n", flush=True)
    if not arguments.sections and not arguments.tables:
        quality_page.write(results)


if __name__ == "__main__":
    main()
