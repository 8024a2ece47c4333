"""Time the readers against liac-arff and pandas, and check that streaming memory stays flat.

Run with ``python -m benchmarks.reading``. The status is non-zero if a target is missed.
"""

import gzip
import re
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import arff
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from imbtree.io import read_table
from tests import datasets

ARFF_SPEEDUP = 10
CSV_SLOWDOWN = 2
MEMORY_GROWTH = 1.25

# On Linux ru_maxrss is inherited from the parent, so the child reads its own high-water mark.
_STREAM = r"""
import re, sys
from imbtree.io import iter_table
kinds = dict(argument.split("=") for argument in sys.argv[2:])
rows = sum(map(len, iter_table(sys.argv[1], kinds)))
print(rows, re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""


def best_times(*jobs: Callable[[], object], repeats: int = 5) -> list[float]:
    """Return each job's least CPU time, taking turns so that all meet the same noise."""
    timers = [timeit.Timer(job, timer=time.process_time) for job in jobs]
    rounds = [[timer.timeit(1) for timer in timers] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def report(line: str, met: bool) -> bool:
    print(line + ("" if met else "  MISSED"), flush=True)
    return met


def arff_speed(folder: Path) -> bool:
    path = folder / "fars.arff"  # without KEEL's ranges, which liac-arff rejects
    path.write_bytes(re.sub(rb" real \[.*\]", b" real", datasets.path("fars").read_bytes()))
    ours, theirs = best_times(partial(read_table, path), lambda: arff.loads(path.read_text()))
    return report(
        f"ARFF, fars: {ours:.3f} s, liac-arff {theirs:.3f} s, "
        f"{theirs / ours:.1f}x faster (target {ARFF_SPEEDUP}x)",
        theirs / ours >= ARFF_SPEEDUP,
    )


def csv_speed(folder: Path, flights: pd.DataFrame) -> bool:
    flights.to_csv(path := folder / "flights.csv", index=False)
    ours, theirs = best_times(partial(read_table, path), partial(pd.read_csv, path))
    return report(
        f"CSV, flights: {ours:.3f} s, pandas {theirs:.3f} s, "
        f"{ours / theirs:.2f}x the time (limit {CSV_SLOWDOWN}x)",
        ours / theirs <= CSV_SLOWDOWN,
    )


def repeated_files(folder: Path, frame: pd.DataFrame, copies: int) -> Iterator[Path]:
    """Write copies of a frame's rows in each format."""
    rows = frame.to_csv(index=False, header=False, na_rep="?").encode()
    names = ",".join(frame) + "\n"
    attributes = "".join(
        f"@attribute {name} {'string' if dtype == 'category' else 'real'}\n"
        for name, dtype in frame.dtypes.items()
    )
    for name, header in {"csv": names, "csv.gz": names, "arff": attributes + "@data\n"}.items():
        opener = partial(gzip.open, compresslevel=1) if name.endswith("gz") else open
        with opener(path := folder / f"stream.{name}", "wb") as file:
            file.writelines([header.encode(), *[rows] * copies])
        yield path
    table = pa.concat_tables([pa.Table.from_pandas(frame)] * copies)
    pq.write_table(table, path := folder / "stream.parquet")
    yield path


def peak_megabytes(path: Path, frame: pd.DataFrame, copies: int) -> float:
    kinds = [f"{n}={'nominal' if t == 'category' else 'numeric'}" for n, t in frame.dtypes.items()]
    output = subprocess.check_output([sys.executable, "-c", _STREAM, path, *kinds])
    rows, kilobytes = map(int, output.split())
    if rows != copies * len(frame):
        raise RuntimeError(f"{path.name} streamed {rows} rows")
    return kilobytes / 1024


def streaming_memory(folder: Path, flights: pd.DataFrame) -> list[bool]:
    small, large = (
        {p.name: peak_megabytes(p, flights, n) for p in repeated_files(folder, flights, n)}
        for n in (1, 10)
    )
    return [
        report(
            f"{name}: peak {small[name]:.0f} MB, {large[name]:.0f} MB on ten times the rows",
            large[name] <= MEMORY_GROWTH * small[name],
        )
        for name in small
    ]


def main() -> None:
    X, y = datasets.load("flights")
    flights = X.assign(cancelled=y)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        met = [arff_speed(folder), csv_speed(folder, flights), *streaming_memory(folder, flights)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
