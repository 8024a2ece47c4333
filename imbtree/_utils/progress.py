"""A progress bar for work that turns out to be slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

QUIET_SECONDS = 5


@contextmanager
def slow_progress(unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts units of work. A terminal shows the count after a while."""
    shown_from, n_done = time.monotonic() + QUIET_SECONDS, 0
    bar: Any = None
    with ExitStack() as stack:

        def report(n_more: int) -> None:
            nonlocal bar, n_done
            n_done += n_more
            if bar is not None:
                bar.update(n_more)
            elif time.monotonic() >= shown_from:
                from tqdm.auto import tqdm

                bar = stack.enter_context(
                    tqdm(unit=unit, initial=n_done, leave=False, disable=None)
                )

        yield report
