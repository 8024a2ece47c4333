"""Time the calls that the six workloads leave out: small raw frames, one row, and empty columns.

Every section:  python -m benchmarks.slow_paths
A quick look:   python -m benchmarks.slow_paths fit predict -t loans hotel
"""

import argparse
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import imbtree
from benchmarks.report import markdown
from benchmarks.speed_cases import polars_frame
from benchmarks.speed_peers import behind_encoder, scikit_learn_tree, workload
from benchmarks.speed_sections import TREES
from benchmarks.timing import best_time
from tests.datasets import FIELD

BUDGET_SECONDS = 0.01
# The field tables of 2,000 rows or more, and two wide tables of numbers.
FRAMES = [table for table in FIELD if table not in ("births", "affairs", "indo", "icu")]
WIDE = ["sylva", "communities"]
EMPTY_COLUMNS = 300_000

Figures = dict[str, float]


def _seconds(function: Callable[..., Any], *arguments: Any) -> float:
    """Time a call at least twice, since a first one may import modules or fill caches."""
    return min(best_time(partial(function, *arguments), BUDGET_SECONDS)[0] for _ in range(2))


def _ours(model: str) -> Any:
    return getattr(imbtree, model)(random_state=0)


@cache
def _forms(table: str) -> dict[str, Any]:
    """Return a table with its text held in each of the usual ways."""
    data = workload(table)
    text = data.frame.columns[data.nominal]
    objects = data.frame.astype(dict.fromkeys(text, object))
    strings = objects.astype(dict.fromkeys(text, pd.StringDtype("pyarrow")))
    frames = {"category": data.frame, "str": strings, "object": objects}
    return frames | {"polars": polars_frame(strings)}


@cache
def _scikit_learn(table: str) -> tuple[float, Any, pd.DataFrame]:
    """Return the time of its fit, its tree, and its frame, whose text is coded already."""
    data = workload(table)
    codes = {data.frame.columns[j]: data.array[:, j] for j in data.nominal}
    frame = data.frame.assign(**codes).copy()
    tree = scikit_learn_tree()
    return _seconds(tree.fit, frame, data.y), tree, frame


def _fit(table: str, model: str) -> Figures:
    theirs, y = _scikit_learn(table)[0], workload(table).y
    return {form: theirs / _seconds(_ours(model).fit, X, y) for form, X in _forms(table).items()}


def _predict(table: str, model: str, method: str, rows: slice) -> Figures:
    data, (_, peer, coded) = workload(table), _scikit_learn(table)
    tree, frames = _ours(model).fit(data.frame, data.y), _forms(table)
    ours = {form: _seconds(getattr(tree, method), X[rows]) for form, X in frames.items()}
    theirs = _seconds(getattr(peer, method), coded[rows])
    encoded = _seconds(getattr(_with_encoder(table), method), frames["object"][rows])
    figures = {form: theirs / seconds for form, seconds in ours.items()}
    return figures | {"object, with their encoder": encoded / ours["object"]}


@cache
def _with_encoder(table: str) -> Any:
    data = workload(table)
    pipeline = behind_encoder(scikit_learn_tree(), list(data.frame.columns[data.nominal]))
    return pipeline.fit(_forms(table)["object"], data.y)


def _vote(table: str, model: str) -> Figures:
    data = workload(table)
    ours = _seconds(_ours(model).fit, data.frame, data.y)
    booster, forest = LGBMClassifier(n_jobs=1, verbose=-1), BalancedRandomForestClassifier()
    return {
        "LightGBM": _seconds(booster.fit, data.frame, data.y) / ours,
        "BalancedRandomForest": _seconds(forest.fit, data.array, data.y) / ours,
    }


def _empty(_: str, model: str) -> Figures:
    rng = np.random.default_rng(0)
    X = sparse.random(3_000, 1_000, density=0.01, format="csr", random_state=rng)
    signal = X[:, :100] @ rng.normal(size=100) + rng.normal(scale=0.1, size=X.shape[0])
    y = signal > np.quantile(signal, 0.95)
    wide = sparse.hstack([X, sparse.csr_matrix((X.shape[0], EMPTY_COLUMNS))], format="csr")
    fit = _ours(model).fit
    return {"times slower": _seconds(fit, wide, y) / _seconds(fit, X, y)}


class Section(NamedTuple):
    title: str
    measure: Callable[[str, str], Figures]
    tables: Sequence[str]
    models: Sequence[str]


SECTIONS = {
    "fit": Section("Fit: speed-up over scikit-learn", _fit, FRAMES, TREES),
    "predict": Section(
        "`predict_proba` on every row: speed-up over scikit-learn",
        partial(_predict, method="predict_proba", rows=slice(None)),
        FRAMES + WIDE,
        TREES,
    ),
    "row": Section(
        "`predict` on one row: speed-up over scikit-learn",
        partial(_predict, method="predict", rows=slice(1)),
        FRAMES,
        TREES,
    ),
    "vote": Section("Fit: speed-up over other ensembles", _vote, FIELD, ["FoldVotingClassifier"]),
    "empty": Section(
        f"Fit with {EMPTY_COLUMNS:,} empty columns added to 1,000",
        _empty,
        ["sparse"],
        [*TREES, "FoldVotingClassifier", "FoldBoostingClassifier"],
    ),
}


def report(section: Section, tables: Sequence[str], is_brief: bool = False) -> str:
    """Return a Markdown table that ends each model's rows with their geometric mean and least."""
    parts = {}
    for model in section.models:
        rows = pd.DataFrame({table: section.measure(table, model) for table in tables}).T
        if len(tables) > 1:
            rows.loc["mean"], rows.loc["least"] = gmean(rows), rows.min()
        parts[model] = rows[-2:] if is_brief else rows
    return markdown(pd.concat(parts, names=["Model", "Table"]).reset_index())


def summary() -> str:
    """Return every section's means and least figures, for docs/performance.md."""
    return "\n\n".join(f"### {s.title}\n\n{report(s, s.tables, True)}" for s in SECTIONS.values())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("-t", "--tables", nargs="+", choices=FIELD + WIDE, metavar="NAME")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    for section in map(SECTIONS.get, arguments.sections or SECTIONS):
        tables = [table for table in section.tables if table in (arguments.tables or [table])]
        if tables:
            with threadpool_limits(1):
                print(f"{section.title}\n\n{report(section, tables)}\n", flush=True)


if __name__ == "__main__":
    main()
