"""Time `shap_values` against `shap.TreeExplainer` on scikit-learn trees with as many leaves.

Run with `python -m benchmarks.shap_speed`. Both use one thread, and the explainer is built outside
the timing.
"""

import sys
from functools import partial

import pandas as pd
import shap
from sklearn.tree import DecisionTreeClassifier

from benchmarks.report import Target, markdown, targets_table, versions
from benchmarks.timing import best_time
from imbtree import C45Classifier
from imbtree.export import shap_values
from tests.datasets import synthetic

N_EXPLAINED = 2000
CASES = [(2, 30), (2, 300), (2, 2000), (5, 300)]  # classes, leaves


def measure(n_classes: int, n_leaves: int) -> dict[str, float]:
    weights = [0.95 / (n_classes - 1)] * (n_classes - 1)
    X, y = synthetic(60_000, n_classes=n_classes, weights=weights, flip_y=0.05)
    settings = {"criterion": "entropy", "max_leaf_nodes": n_leaves}
    ours = C45Classifier(pruning=None, collapse=False, min_samples_leaf=1, **settings).fit(X, y)
    theirs = DecisionTreeClassifier(random_state=0, **settings).fit(X, y)
    if ours.get_n_leaves() != theirs.get_n_leaves():
        raise RuntimeError("The two trees differ in size.")
    rows, explainer = X[:N_EXPLAINED], shap.TreeExplainer(theirs)
    our_time, _ = best_time(partial(shap_values, ours, rows))
    their_time, _ = best_time(partial(explainer.shap_values, rows, check_additivity=False))
    return {
        "Classes": n_classes,
        "Leaves": n_leaves,
        "Depth": ours.get_depth(),
        "imbtree (ms)": 1000 * our_time,
        "shap (ms)": 1000 * their_time,
        "Speed-up": their_time / our_time,
    }


def main() -> int:
    table = pd.DataFrame([measure(*case) for case in CASES])
    target = Target("Least speed-up over shap.TreeExplainer", table["Speed-up"].min(), "≥", 2)
    print(markdown(table), targets_table([target]), versions("shap", "sklearn"), sep="\n\n")
    return 0 if target.met else 1


if __name__ == "__main__":
    sys.exit(main())
