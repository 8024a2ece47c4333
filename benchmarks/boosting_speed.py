"""Time FoldBoostingClassifier beside LightGBM and CatBoost, at their defaults, on the workloads.

python -m benchmarks.boosting_speed [--catboost]
"""

import argparse
from functools import partial

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks.data import WORKLOADS
from benchmarks.report import figure, markdown
from benchmarks.timing import best_time, peak_extra_bytes
from imbtree import FoldBoostingClassifier
from tests.datasets import load, synthetic


def measure(table: str, with_catboost: bool) -> dict[str, float]:
    """Return our time for a fit, and our speed-ups."""
    X, y = load(table)
    fit, ours = best_time(partial(FoldBoostingClassifier(random_state=0).fit, X, y))
    two_threads = best_time(partial(FoldBoostingClassifier(n_jobs=2, random_state=0).fit, X, y))[0]
    their_fit, theirs = best_time(partial(LGBMClassifier(n_jobs=1, verbose=-1).fit, X, y))
    predict, their_predict = (best_time(partial(m.predict_proba, X))[0] for m in (ours, theirs))
    row = {
        "Fit, s": fit,
        "Fit against LightGBM": their_fit / fit,
        "Predict against LightGBM": their_predict / predict,
        "Two threads against one": fit / two_threads,
    }
    if with_catboost:
        nominal = X.select_dtypes("category").columns.tolist()
        peer = CatBoostClassifier(thread_count=1, verbose=False, allow_writing_files=False)
        text = X.astype(dict.fromkeys(nominal, str)).fillna(dict.fromkeys(nominal, "nan"))
        row["Fit against CatBoost"] = best_time(partial(peer.fit, text, y, nominal))[0] / fit
    return row


def report(with_catboost: bool = False) -> str:
    rows = pd.DataFrame({table: measure(table, with_catboost) for table in WORKLOADS}).T
    rows.loc["geometric mean"] = gmean(rows)
    X, y = synthetic(200_000)
    extra = peak_extra_bytes(FoldBoostingClassifier(random_state=0), X, y) / X.nbytes
    table = markdown(rows.map(figure).rename_axis("Table").reset_index())
    return f"{table}\n\nA fit on dense takes {extra:.1f} times the input in extra memory."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catboost", action="store_true", help="takes many minutes more")
    with threadpool_limits(1):
        print(report(parser.parse_args().catboost))


if __name__ == "__main__":
    main()
