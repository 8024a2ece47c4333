"""The speed workloads in the forms that libraries take, and how each peer fits one tree on them."""

import math
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks.timing import BUDGET_SECONDS, best_time
from tests import weka_driver as weka
from tests.datasets import load

SCIKIT_LEARN = "scikit-learn"

Fit = tuple[float, int]  # seconds and leaves

scikit_learn_tree = partial(
    DecisionTreeClassifier, criterion="entropy", min_samples_leaf=2, random_state=0
)


def behind_encoder(tree: DecisionTreeClassifier, text: Sequence[str]) -> Pipeline:
    encoder = make_column_transformer((OrdinalEncoder(), text), remainder="passthrough")
    return make_pipeline(encoder, tree)


class Workload:
    """A table as a frame, and as a float32 array with codes for its nominal values."""

    def __init__(self, name: str) -> None:
        self.frame, self.y = load(name)
        nominal = self.frame.select_dtypes("category")
        self.nominal = self.frame.columns.get_indexer(nominal.columns).tolist()
        codes = {label: values.cat.codes.where(values.notna()) for label, values in nominal.items()}
        self.array = np.ascontiguousarray(self.frame.assign(**codes), dtype=np.float32)
        # For the libraries that test nominal values as such.
        self.X = self.frame if self.nominal else self.array

    @cached_property
    def scikit_learn(self) -> tuple[float, DecisionTreeClassifier]:
        """The seconds that scikit-learn takes, and its tree, which sets the size of others."""
        return best_time(lambda: scikit_learn_tree().fit(self.array, self.y))


workload = cache(Workload)


def j48_leaves(text: str) -> int:
    return int(re.findall(r"Number of Leaves\s*:\s*(\d+)", text)[-1])


def _scikit_learn(data: Workload) -> Fit:
    seconds, tree = data.scikit_learn
    return seconds, int(tree.get_n_leaves())


def _lightgbm(data: Workload) -> Fit:
    import lightgbm

    settings = {
        "objective": "binary",
        "num_leaves": _scikit_learn(data)[1],
        "min_data_in_leaf": 2,
        "num_threads": 1,
        "verbose": -1,
    }
    seconds, model = best_time(
        lambda: lightgbm.train(settings, lightgbm.Dataset(data.array, data.y), num_boost_round=1)
    )
    return seconds, model.dump_model()["tree_info"][0]["num_leaves"]


def _xgboost(data: Workload) -> Fit:
    import xgboost

    def fit(method: str) -> Fit:
        settings = {
            "objective": "binary:logistic",
            "tree_method": method,
            "max_depth": data.scikit_learn[1].get_depth(),
            "min_child_weight": 0,
            "nthread": 1,
        }
        seconds, model = best_time(
            lambda: xgboost.train(settings, xgboost.DMatrix(data.array, data.y, nthread=1), 1)
        )
        return seconds, model.get_dump()[0].count("leaf=")

    return min(fit("hist"), fit("exact"))


def _ydf(data: Workload) -> Fit:
    import ydf

    columns = {f"x{i}": column.copy() for i, column in enumerate(data.array.T)} | {"y": data.y}
    learner = ydf.CartLearner(
        label="y", max_depth=-1, min_examples=2, validation_ratio=0.0, num_threads=1
    )
    seconds, model = best_time(lambda: learner.train(columns, verbose=0))
    return seconds, (model.num_nodes() + 1) // 2


def _j48(data: Workload) -> Fit:
    _warm_jvm()
    run = partial(weka.run, "J48", "", data.X, data.y)
    result = run()
    if result.fit_seconds < BUDGET_SECONDS:
        result = run(repeats=math.ceil(BUDGET_SECONDS / result.fit_seconds))
    return result.fit_seconds, j48_leaves(result.text)


@cache
def _warm_jvm() -> None:
    """Have Java compile J48's code for numeric, nominal and missing values."""
    weka.run("J48", "", *load("hypothyroid"), repeats=200)


_C50_SCRIPT = """
table <- read.csv(file("stdin"), header = FALSE)
nominal <- c(as.integer(commandArgs(TRUE)) + 1, ncol(table))
table[nominal] <- lapply(table[nominal], factor)
model <- C50::C5.0(table[-ncol(table)], table[[ncol(table)]])
cat(model$size, model$output)
"""


def _c50(data: Workload) -> Fit:
    """C5.0 reports tenths of a second, which is too coarse for a small table."""
    rows = pd.DataFrame(data.array).assign(y=data.y).to_csv(header=False, index=False)
    command = ["Rscript", "-e", _C50_SCRIPT, *map(str, data.nominal)]
    output = subprocess.run(command, input=rows, stdout=subprocess.PIPE, text=True, check=True)
    (seconds,) = re.findall(r"Time: ([\d.]+) secs", output.stdout)
    return float(seconds) or np.nan, int(output.stdout.split()[0])


PEERS: dict[str, Callable[[Workload], Fit]] = {
    SCIKIT_LEARN: _scikit_learn,
    "LightGBM": _lightgbm,
    "XGBoost": _xgboost,
    "YDF": _ydf,
    "J48": _j48,
    "C5.0": _c50,
}


def installed_peers() -> list[str]:
    """Return every peer, less C5.0 unless Rscript is on the path and has the package C50."""
    probe = ["Rscript", "-e", "library(C50)"]
    has_c50 = shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode
    return [peer for peer in PEERS if has_c50 or peer != "C5.0"]
