"""J48's results on a few tables, kept so that parity is also checked without Java.

To record them again: python -m tests.weka.recordings
"""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from sklearn.datasets import load_breast_cancer, load_wine

from tests import weka_driver as weka
from tests.tables import random_table
from tests.weka.parity import OPTION_SETS, query_rows

FOLDER = Path(__file__).with_name("recorded")
TABLES = {
    "breast_cancer": partial(load_breast_cancer, return_X_y=True, as_frame=True),
    "wine": partial(load_wine, return_X_y=True, as_frame=True),
    **{f"random_{seed}": partial(random_table, seed) for seed in (115, 137, 327)},
}


def table(name):
    """The features, the classes and the rows to predict."""
    X, y = TABLES[name]()[:2]
    return X, y, query_rows(X, 4)


def recorded(name, options):
    result = json.loads((FOLDER / f"{name}.json").read_text())[options]
    return SimpleNamespace(**result)


def _record(name):
    X, y, queries = table(name)
    lines = []
    for options in OPTION_SETS:
        j48 = weka.run("J48", options, X, y, queries)
        result = {
            "text": j48.text,
            "classes": j48.classes.tolist(),
            "probabilities": j48.probabilities.round(12).tolist(),
            "labels": j48.labels.tolist(),
        }
        lines.append(f"{json.dumps(options)}: {json.dumps(result)}")
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for name in TABLES:
        _record(name)
