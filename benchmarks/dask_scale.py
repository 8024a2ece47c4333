"""Fit the ensemble on Parquet data several times a worker's memory, and write docs/dask.md."""

import os
import pickle
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from cpuinfo import get_cpu_info
from distributed import Client, LocalCluster
from sklearn.base import clone

from benchmarks.report import Target, markdown, targets_table, versions, write_page
from benchmarks.timing import status_bytes
from imbtree import FoldVotingClassifier
from imbtree.dask import fit_folds
from imbtree.metrics import auc_score

N_FILES, FILE_ROWS, N_FEATURES = 160, 50_000, 30
N_TEST_FILES = 8
N_WORKERS, MEMORY_LIMIT = 2, 750 * 10**6
ENSEMBLE = FoldVotingClassifier(random_state=0)


def draw(seed: int) -> pd.DataFrame:
    """Draw a file's rows. About one in 400 is positive, by a noisy rule on five columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((FILE_ROWS, N_FEATURES))
    risk = 1.2 * X[:, 0] + 0.8 * X[:, 1] * X[:, 2] + abs(X[:, 3]) + (X[:, 4] > 1)
    return pd.DataFrame(X).add_prefix("x").assign(y=risk + rng.logistic(size=FILE_ROWS) > 8.5)


def write_sorted(folder: Path) -> int:
    """Write the table with all its positive rows in the last file, and return its bytes."""
    positives = []
    for i in range(N_FILES):
        rows = draw(i)
        rows[~rows["y"]].to_parquet(folder / f"{i:03}.parquet", index=False)
        positives.append(rows[rows["y"]])
    pd.concat(positives).to_parquet(folder / f"{N_FILES}.parquet", index=False)
    return sum(file.stat().st_size for file in folder.iterdir())


def fit_on_cluster(folder: Path, test: pd.DataFrame) -> tuple[FoldVotingClassifier, dict]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=scratch,
        ) as cluster,
        Client(cluster) as client,
    ):
        pids, start = set(client.run(os.getpid).values()), time.perf_counter()
        model = fit_folds(ENSEMBLE, dd.read_parquet(folder), target="y")
        figures = {
            "seconds": time.perf_counter() - start,
            "peak": max(client.run(status_bytes, "VmHWM").values()),
            "restarts": len(pids - set(client.run(os.getpid).values())),
        }
    return model, figures | {"auc": auc_score(test["y"], model.predict_proba(test))}


def fit_in_memory(folder: Path, test: pd.DataFrame) -> dict:
    start = time.perf_counter()
    X = pd.read_parquet(folder)
    y = X.pop("y")
    model = clone(ENSEMBLE).set_params(n_jobs=N_WORKERS).fit(X, y)
    figures = {"seconds": time.perf_counter() - start, "peak": status_bytes("VmHWM")}
    return figures | {"auc": auc_score(test["y"], model.predict_proba(test))}


def main() -> None:
    test = pd.concat(draw(seed) for seed in range(N_FILES, N_FILES + N_TEST_FILES))
    with tempfile.TemporaryDirectory() as folder:
        n_bytes = write_sorted(Path(folder))
        model, cluster = fit_on_cluster(Path(folder), test)
        local = fit_in_memory(Path(folder), test)
    runs = pd.DataFrame([cluster, local])
    table = {
        "Fit": ["`fit_folds`", "`fit`, in one process"],
        "Seconds": runs["seconds"],
        "Peak MB of a process that fits": runs["peak"] / 1e6,
        "Held-out AUC": runs["auc"].map("{:.4f}".format),
    }
    uses = np.bincount(np.concatenate(model.estimators_samples_))
    targets = [
        Target("Parquet size over a worker's memory limit", n_bytes / MEMORY_LIMIT, "≥", 3),
        Target("Difference in AUC", abs(cluster["auc"] - local["auc"]), "≤", 0.01),
        Target("Workers restarted for lack of memory", cluster["restarts"], "≤", 0),
    ]
    write_page(
        "dask.md",
        data=f"{len(uses):,} rows of {N_FEATURES} columns, {n_bytes / 1e9:.2f} GB of Parquet",
        ir=f"{model.imbalance_ratio_:.0f}",
        cluster=f"{N_WORKERS} workers of one thread and {MEMORY_LIMIT / 1e6:.0f} MB",
        model=f"{len(model.estimators_)} members and {len(pickle.dumps(model)) / 1e6:.0f} MB",
        n_test=f"{len(test):,}",
        runs=markdown(pd.DataFrame(table)),
        targets=targets_table(targets),
        hardware=f"{os.cpu_count()} cores ({get_cpu_info()['brand_raw']})",
        versions=versions("dask", "pandas", "pyarrow"),
    )


if __name__ == "__main__":
    main()
