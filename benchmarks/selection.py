"""Add 150 columns of noise to each table of the suite, and see how much IASelector undoes."""

import sys

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.data import SUITE
from benchmarks.report import Target, markdown, targets_table
from imbtree import IASelector, ImbTreeClassifier
from imbtree.metrics import gmean_score
from tests.datasets import load

N_NOISE = 150
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
FEW_RARE_ROWS = 50


def measure(table: str) -> dict[str, float]:
    """Return the tree's GM on the table as it is, with noise, and after selection."""
    print(table, file=sys.stderr)
    X, y = load(table)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), N_NOISE)))
    noisy = pd.concat([X, noise.add_prefix("noise")], axis=1)
    folds = []
    for train, test in FOLDS.split(X, y):
        selector = IASelector(random_state=0).fit(noisy.iloc[train], y[train])
        scores = {"dropped": 1 - selector.support_[-N_NOISE:].mean()}
        for name, rows in {
            "clean": X,
            "noisy": noisy,
            "selected": selector.transform(noisy),
        }.items():
            tree = ImbTreeClassifier().fit(rows.iloc[train], y[train])
            scores[name] = gmean_score(y[test], tree.predict(rows.iloc[test]))
        folds.append(scores)
    return {"rare": y.sum(), **pd.DataFrame(folds).mean()}


def summarise(name: str, tables: pd.DataFrame) -> dict[str, object]:
    means = tables.mean()
    return {
        "Tables": f"{name} ({len(tables)})",
        "GM, clean": means["clean"],
        "GM, with noise": means["noisy"],
        "GM, selected": means["selected"],
        "Won back": (means["selected"] - means["noisy"]) / (means["clean"] - means["noisy"]),
        "Noise dropped": means["dropped"],
    }


def main() -> None:
    with threadpool_limits(1):
        results = pd.DataFrame(map(measure, SUITE), index=SUITE)
    few = results["rare"] < FEW_RARE_ROWS
    groups = {
        "all": results,
        f"under {FEW_RARE_ROWS} rare rows": results[few],
        "the others": results[~few],
    }
    summary = pd.DataFrame([summarise(name, tables) for name, tables in groups.items()])
    targets = [
        Target("Share of the noise dropped", summary["Noise dropped"][0], "≥", 0.9),
        Target("Share of the lost GM won back", summary["Won back"][0], "≥", 0.8),
    ]
    print(results.round(3).to_string(), markdown(summary), targets_table(targets), sep="\n\n")


if __name__ == "__main__":
    main()
