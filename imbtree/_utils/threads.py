"""Resolves `n_jobs`, and runs compiled work on threads and other work on joblib's backend."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any, Protocol, TypeVar

import joblib
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_ASLEEP = 0.1
_RANGES_PER_THREAD = 4  # evens out ranges that differ in cost


class Cancellable(Protocol):
    def cancel(self) -> None: ...


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does. Negative values respect OMP_NUM_THREADS."""
    n_jobs = n_jobs or get_active_backend()[1] or 1
    if n_jobs > 0:
        return int(n_jobs)
    # joblib sets this in its worker processes, to keep them from oversubscribing the cores.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    n_cores = min(joblib.cpu_count(), int(limit)) if limit.isdigit() else joblib.cpu_count()
    return max(n_cores + 1 + int(n_jobs), 1)


def map_jobs(
    function: Callable[..., Result],
    jobs: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    **hints: str,
) -> Iterable[Result]:
    """Call `function` with each tuple of arguments, in order, as `parallel_config` directs.

    `hints` are joblib's `prefer` and `require`. Other processes need a function that pickles.
    """
    # joblib forgets the configured number when a hint makes it switch to threads.
    n_jobs = n_jobs or get_active_backend()[1]
    is_lazy = getattr(get_active_backend(**hints)[0], "supports_return_generator", False)
    parallel = Parallel(n_jobs, return_as="generator" if is_lazy else "list", **hints)
    return parallel(delayed(function)(*arguments) for arguments in jobs)


def map_threads(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_threads: int,
    interrupt: Cancellable,
) -> list[Result]:
    """Apply `function` to each item, in order. A failure or Ctrl-C stops all the threads."""
    if n_threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    # Without the GIL, a shared iterator could give an item to two threads. A deque cannot.
    waiting, results = deque([*enumerate(items), *[None] * n_threads]), {}
    errors: list[BaseException] = []

    def fail(error: BaseException) -> None:
        errors.append(error)
        interrupt.cancel()

    def work() -> None:
        try:
            for index, item in iter(waiting.popleft, None):
                if errors:
                    return
                results[index] = function(item)
        except BaseException as error:
            fail(error)

    # A pool that outlived the call would be left without threads in a forked child.
    with ThreadPoolExecutor(n_threads - 1) as pool:
        try:
            pending = {pool.submit(work) for _ in range(min(n_threads, len(items)) - 1)}
            work()  # the caller is awake already, and a short job may be over before a thread is
            while pending:  # Python runs a signal's handler only once this thread wakes
                pending = wait(pending, _SECONDS_ASLEEP).not_done
        except BaseException as error:
            fail(error)
    if errors:  # the cause comes before the cancellations that it led to
        errors.sort(key=lambda error: isinstance(error, CancelledError))
        try:
            raise errors[0]
        finally:
            errors.clear()  # or its traceback would keep the job's memory in a cycle
    return [results[index] for index in range(len(items))]


def map_ranges(
    function: Callable[[int, int], object],
    n: int,
    n_threads: int,
    interrupt: Cancellable,
    unit: int = 1,
) -> None:
    """Call `function(first, stop)` on ranges that cover `n` items, cut at multiples of `unit`."""
    if n_threads == 1:
        function(0, n)
        return
    step = -(-n // (unit * n_threads * _RANGES_PER_THREAD)) * unit
    map_threads(
        lambda first: function(first, min(first + step, n)), range(0, n, step), n_threads, interrupt
    )
