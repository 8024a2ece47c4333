"""Time a call, and weigh a fit."""

import gc
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

BUDGET_SECONDS = 0.7

T = TypeVar("T")


def best_time(call: Callable[[], T], budget: float = BUDGET_SECONDS) -> tuple[float, T]:
    """Repeat a call until the budget is spent; return its least wall time and its result."""
    gc.collect()
    best, deadline = np.inf, time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        result = call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end > deadline:
            return best, result


def peak_extra_bytes(model: Any, X: np.ndarray, y: np.ndarray) -> int:
    """Return how far a fit raises the resident size of a fresh process. Linux only.

    Python's own tracing would not see what compiled code allocates.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        # Unpickling the arrays would copy them, and that would be the peak.
        files = Path(folder, "X.npy"), Path(folder, "y.npy")
        np.save(files[0], X)
        np.save(files[1], y)
        return process.submit(_growth_in_fit, model, files).result()


def _growth_in_fit(model: Any, files: tuple[Path, Path]) -> int:
    X, y = map(np.load, files)
    before = status_bytes("VmRSS")
    model.fit(X, y)
    return status_bytes("VmHWM") - before


def status_bytes(field: str) -> int:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024
