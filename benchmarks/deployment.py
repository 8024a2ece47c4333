"""Time `reasons`, and the default ensembles' queries in each SQL engine.

Run with `python -m benchmarks.deployment [reasons | sql]`. PostgreSQL needs IMBTREE_TEST_POSTGRES.
Its figures are wall time, and the rest are CPU time on one thread.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.report import markdown, versions
from imbtree import FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import reasons, to_sql
from tests.datasets import load
from tests.export.engines import connect

MODELS = {
    "tree": ImbTreeClassifier,
    "booster": FoldBoostingClassifier,
    "vote": FoldVotingClassifier,
}
N_ROWS, N_QUERIED, N_RISKIEST = 20_000, 2000, 200


def seconds(task: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    task()
    return clock() - start


def fitted(table: str) -> Iterator[tuple[str, Any, pd.DataFrame]]:
    X, y = load(table)
    for name, kind in MODELS.items():
        yield name, kind(random_state=0).fit(X, y), X


def measure_reasons(name: str, model: Any, X: pd.DataFrame) -> dict[str, Any]:
    many = X.sample(N_ROWS, replace=True, random_state=0)
    risks = model.predict_proba(X)[:, model.classes_.tolist().index(model.pos_label_)]
    risky = X.iloc[np.argsort(-risks)[:N_RISKIEST]]
    path, shap = (reasons(model, risky, method=way).to_numpy() for way in ("path", "shap"))
    return {
        "Model": name,
        "`predict` (µs a row)": 1e6 * seconds(lambda: model.predict(many)) / N_ROWS,
        '`"path"`': 1e6 * seconds(lambda: reasons(model, many)) / N_ROWS,
        '`"shap"`': 1e6 * seconds(lambda: reasons(model, many[:1000], method="shap")) / 1000,
        "Same first reason": np.mean(path[:, 0] == shap[:, 0]),
        "SHAP's first among the three": (path == shap[:, :1]).any(axis=1).mean(),
    }


def measure_sql(name: str, model: Any, X: pd.DataFrame, n_reasons: int) -> dict[str, Any]:
    n_tests = sum(tree.node_count - tree.n_leaves for tree in model.get_trees())
    row: dict[str, Any] = {"Model": name, "Tests": n_tests, "Reasons": n_reasons}
    for dialect in "sqlite", "duckdb", *(["postgresql"] * ("IMBTREE_TEST_POSTGRES" in os.environ)):
        engine, query = connect(dialect), to_sql(model, dialect=dialect, reasons=n_reasons)
        clock, times = time.perf_counter if dialect == "postgresql" else time.process_time, []
        with closing(engine.connection):
            for n_rows in 1, N_QUERIED:
                engine.store(X.sample(n_rows, replace=True, random_state=0))
                times.append(seconds(partial(fetch, engine, query), clock))
        row.setdefault("MB", len(query) / 1e6)
        row[f"{dialect} (s)"] = "{:.2f}, {:.2f}".format(*times)
    return row


def fetch(engine: Any, query: str) -> None:
    engine.connection.execute(query).fetchall()


def main(parts: list[str]) -> None:
    if "reasons" in parts:
        print(markdown(pd.DataFrame([measure_reasons(*case) for case in fitted("credit")])))
    if "sql" in parts:
        rows = [measure_sql(*case, n) for case in fitted("stroke") for n in (0, 3)]
        print(markdown(pd.DataFrame(rows)), versions("duckdb"), sep="\n\n")


if __name__ == "__main__":
    main(sys.argv[1:] or ["reasons", "sql"])
