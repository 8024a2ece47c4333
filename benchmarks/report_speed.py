"""Time a default report on 100,000 rows, in fits of the booster to the same rows.

python -m benchmarks.report_speed [TABLE ...]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from imbtree import FoldBoostingClassifier
from imbtree.model_selection import ValidationWarning
from imbtree.report import make_report
from tests.datasets import load

N_ROWS, TARGET = 100_000, 15


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def measure(table: str) -> str:
    X, y = load(table)
    rows = np.random.default_rng(0).permutation(len(y))[:N_ROWS]
    X, y = X.take(rows, axis=0), y.take(rows)
    # The number of steps, and so the time, depends on the seed.
    fits = [partial(FoldBoostingClassifier(random_state=seed).fit, X, y) for seed in range(3)]
    fit = float(np.median([cpu_seconds(each) for each in fits]))
    report = cpu_seconds(partial(make_report, X, y))
    return (
        f"{table}, {len(y):,} rows: booster {fit:.2f} s, report {report:.1f} s, "
        f"or {report / fit:.1f} fits (target: at most {TARGET})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["dense", "flights", "fars"])
    warnings.simplefilter("ignore", ValidationWarning)
    with threadpool_limits(1):
        for table in parser.parse_args().tables:
            print(measure(table), flush=True)


if __name__ == "__main__":
    main()
