"""Time `imbtree --help` and the model format, and check that `predict` streams.

Run with ``python -m benchmarks.command_line``. The status is non-zero if a target is missed.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.reading import MEMORY_GROWTH, best_times, repeated_files, report
from imbtree import FoldVotingClassifier, ImbTreeClassifier, cli
from imbtree.persistence._model import load, save
from tests import datasets

HELP_SHARE = 1 / 3
TIME_GROWTH = 12

# On Linux ru_maxrss is inherited from the parent, so the child reads its own high-water mark.
_PREDICT = r"""
import re, sys
from imbtree.cli import main
status = main(["predict", *sys.argv[1:]])
print(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def python_seconds(*args: str) -> float:
    """Return the CPU time of one run of Python."""
    with subprocess.Popen([sys.executable, *args], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"python {' '.join(args)} failed")
    return usage.ru_utime + usage.ru_stime


def help_speed() -> bool:
    commands = ("-m", "imbtree", "--help"), ("-c", "import sklearn.tree")
    ours, theirs = np.min([[python_seconds(*args) for args in commands] for _ in range(5)], axis=0)
    return report(
        f"imbtree --help: {ours:.3f} s, import sklearn.tree {theirs:.3f} s, "
        f"{ours / theirs:.2f} of the time (limit {HELP_SHARE:.2f})",
        ours / theirs < HELP_SHARE,
    )


def peak_megabytes(model: Path, table: Path, n_rows: int) -> float:
    out = table.with_name("predictions.csv")
    kilobytes = subprocess.check_output([sys.executable, "-c", _PREDICT, model, table, "-o", out])
    with out.open("rb") as lines:
        if sum(1 for _ in lines) != 1 + n_rows:
            raise RuntimeError(f"{table.name} did not get one prediction for each row")
    return int(kilobytes) / 1024


def predict_memory(folder: Path, X: pd.DataFrame, y: pd.Series) -> list[bool]:
    save(ImbTreeClassifier().fit(X, y), model := folder / "flights.imbtree")
    small, large = (
        {p.name: peak_megabytes(model, p, n * len(X)) for p in repeated_files(folder, X, n)}
        for n in (1, 10)
    )
    return [
        report(
            f"predict, {name}: peak {small[name]:.0f} MB, "
            f"{large[name]:.0f} MB on ten times the rows",
            large[name] <= MEMORY_GROWTH * small[name],
        )
        for name in small
    ]


def predict_time(folder: Path) -> bool:
    """Time `predict` in this process, beside a text key that the model saw and does not test."""
    rng, jobs = np.random.default_rng(0), []
    for n_rows in (40_000, 400_000):
        X = pd.DataFrame({"key": [f"k{i}" for i in range(n_rows)], "x": rng.normal(size=n_rows)})
        table, model = folder / f"{n_rows}.csv", folder / f"{n_rows}.imbtree"
        X.to_csv(table, index=False)
        save(ImbTreeClassifier().fit(X, X["x"] > 1), model)
        jobs.append(partial(run_predict, str(model), str(table), "-o", str(folder / "out.csv")))
    small, large = best_times(*jobs, repeats=3)
    return report(
        f"predict beside a key: {small:.3f} s, {large:.3f} s on ten times the rows, "
        f"{large / small:.1f}x (limit {TIME_GROWTH}x)",
        large <= TIME_GROWTH * small,
    )


def run_predict(*args: str) -> None:
    if cli.main(["predict", *args]):
        raise RuntimeError("predict failed")


def format_costs(folder: Path) -> None:
    """Save and load 100 members of about 10,000 nodes, grown on noise."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(37_000, 10)), rng.random(37_000) < 0.2
    model = FoldVotingClassifier(minority_share=0.5, n_rounds=25, random_state=0).fit(X, y)
    path = folder / "ensemble.imbtree"
    saving, loading = best_times(partial(save, model, path), partial(load, path), repeats=3)
    print(
        f"{len(model.estimators_)} members, "
        f"{sum(member.tree_.node_count for member in model.estimators_):,} nodes: "
        f"{path.stat().st_size / 1e6:.1f} MB (pickle {len(pickle.dumps(model)) / 1e6:.0f} MB), "
        f"save {saving:.2f} s, load {loading:.2f} s"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        met = [help_speed(), predict_time(Path(name))]
        met += predict_memory(Path(name), *datasets.load("flights"))
        format_costs(Path(name))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
