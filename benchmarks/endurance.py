"""Memory over 1,000 fits, every fifth of them interrupted, and how soon Ctrl-C takes effect."""

import ctypes
import gc
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from benchmarks.timing import status_bytes
from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from tests.datasets import synthetic

N_FITS, N_TO_WARM_UP = 1000, 200
MAX_GROWTH_BYTES = 10e6
MAX_SECONDS_TO_STOP = 1


def seconds_to_stop(work: Callable[[], object], after: float) -> float | None:
    """Interrupt some work. Return how long it took to stop, or None if it had finished."""
    start = time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, after)
        work()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
    return None


def resident_bytes() -> int:
    """Return the resident size, once glibc has handed back the freed pages that it was keeping."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return status_bytes("VmRSS")


def memory_growth() -> tuple[int, int]:
    """Return the bytes gained after warming up, and the number of fits that were interrupted."""
    X, y = synthetic(4_000)
    X[::7, :5] = np.nan
    long_X, long_y = np.tile(X, (40, 1)), np.tile(y, 40)
    models = [C45Classifier(), ImbTreeClassifier(n_jobs=2), FoldVotingClassifier(n_rounds=1)]
    n_interrupted = before = 0
    for i, model in zip(range(N_TO_WARM_UP + N_FITS), cycle(models), strict=False):
        if i == N_TO_WARM_UP:
            n_interrupted, before = 0, resident_bytes()
        if i % 5:
            model.fit(X, y).predict(X)
        else:
            n_interrupted += seconds_to_stop(partial(model.fit, long_X, long_y), 0.02) is not None
    return resident_bytes() - before, n_interrupted


def slowest_stop() -> float:
    """Interrupt fits of 5 million rows at several stages."""
    X, y = synthetic(5_000_000, 20)
    models = [C45Classifier(), ImbTreeClassifier(n_jobs=2), FoldVotingClassifier(n_jobs=2)]
    works = [partial(model.fit, X, y) for model in models]
    return max(seconds_to_stop(work, after) or 0 for work in works for after in (0.1, 0.7, 2.5))


def main() -> int:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    growth, n_interrupted = memory_growth()
    print(f"{N_FITS:,} fits, {n_interrupted} interrupted: resident memory {growth / 1e6:+.1f} MB")
    delay = slowest_stop()
    print(f"Slowest stop after Ctrl-C, on 5 million rows: {delay:.2f} s")
    return int(growth > MAX_GROWTH_BYTES or delay > MAX_SECONDS_TO_STOP)


if __name__ == "__main__":
    sys.exit(main())
