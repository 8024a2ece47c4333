"""Turn the speed benchmark's results into tables, verdicts, a chart and docs/performance.md."""

import os
import platform
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from cpuinfo import get_cpu_info
from matplotlib.figure import Figure
from scipy.stats import gmean

from benchmarks.report import DOCS, Target, figure, markdown, targets_table, versions, write_page
from benchmarks.speed_peers import SCIKIT_LEARN
from benchmarks.speed_sections import ENSEMBLE, FOREST, TREES
from benchmarks.timing import BUDGET_SECONDS


def table(section: str, rows: pd.DataFrame) -> str:
    """Write one section's results, which may lack some tables and peers."""
    return markdown(_TABLES[section](rows).rename_axis("Table").reset_index())


def targets(results: dict[str, pd.DataFrame]) -> str:
    return targets_table(t for name, rows in results.items() for t in _TARGETS[name](rows))


def write(results: dict[str, pd.DataFrame], **parts: str) -> None:
    (DOCS / "img").mkdir(exist_ok=True)
    _chart(results["fit"]).savefig(DOCS / "img" / "fit-speed.png", dpi=110)
    write_page(
        "performance.md",
        **{name: table(name, rows) for name, rows in results.items()},
        **parts,
        targets=targets(results),
        budget=str(BUDGET_SECONDS),
        hardware=f"{get_cpu_info()['brand_raw']}, {os.cpu_count()} cores, {platform.system()}",
        python=platform.python_version(),
        versions=versions("numpy", "sklearn", "imblearn", "lightgbm", "xgboost", "ydf"),
    )


def _wide(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Lay one measure out as tables x models, in the order of the run."""
    wide = rows.pivot(index="table", columns="model", values=column)
    return wide.loc[rows["table"].unique(), rows["model"].unique()]


def _speedups(rows: pd.DataFrame, column: str, peer: str = SCIKIT_LEARN) -> pd.DataFrame:
    seconds = _wide(rows, column)
    return seconds.rdiv(seconds[peer], axis=0)


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return "too short to report" if np.isnan(seconds) else f"{figure(seconds * scale)} {unit}"


def _ratio(ratio: float) -> str:
    return f", **{figure(ratio)}\N{MULTIPLICATION SIGN}**"


def _times(rows: pd.DataFrame, column: str, peer: str = SCIKIT_LEARN) -> pd.DataFrame:
    """Each time as text; ours with their speed-up over the peer, if it ran."""
    cells = _wide(rows, column).map(_duration)
    if peer in cells:
        ours = cells.columns.intersection([*TREES, ENSEMBLE])
        cells[ours] += _speedups(rows, column, peer)[ours].map(_ratio)
    return cells


def _fit_table(rows: pd.DataFrame) -> pd.DataFrame:
    return _times(rows, "fit") + _wide(rows, "leaves").map(" ({:,})".format)


def _side_by_side(**parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([part.add_prefix(f"{name}: ") for name, part in parts.items()], axis=1)


def _ratio_table(rows: pd.DataFrame, pair: list[str], show: Callable[[float], str]) -> pd.DataFrame:
    first, second = (_wide(rows, column) for column in pair)
    ratios = (first / second).map(_ratio)
    return first.map(show) + " / " + second.map(show) + ratios


def _threads_table(rows: pd.DataFrame) -> pd.DataFrame:
    """By Amdahl's law, two threads take (1 + the serial share) / 2 of the time."""
    serial = (2 * _wide(rows, "two") / _wide(rows, "one") - 1).clip(0, 1)
    return _ratio_table(rows, ["one", "two"], _duration) + serial.map(" ({:.0%})".format)


_TABLES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "fit": _fit_table,
    "predict": lambda rows: _side_by_side(batch=_times(rows, "batch"), row=_times(rows, "row")),
    "ensemble": lambda rows: _side_by_side(
        fit=_times(rows, "fit", FOREST), predict=_times(rows, "predict", FOREST)
    ),
    "threads": _threads_table,
    "memory": lambda rows: _ratio_table(rows, ["extra", "input"], lambda n: f"{n / 1e6:,.0f} MB"),
    "scaling": lambda rows: _ratio_table(rows, ["all", "tenth"], _duration),
    "cases": lambda rows: _side_by_side(fit=_fit_table(rows), predict=_times(rows, "predict")),
}


def _fit_targets(rows: pd.DataFrame) -> Iterator[Target]:
    seconds = _wide(rows, "fit")
    fastest_peer = seconds.drop(columns=TREES).min(axis=1)
    for tree in TREES:
        speedup, lead = _speedups(rows, "fit")[tree], fastest_peer / seconds[tree]
        bound = 40 if tree == TREES[0] else 25
        yield Target(f"{tree} fit against scikit-learn, mean", gmean(speedup), "≥", bound)
        yield _least(f"{tree} fit against scikit-learn", speedup, 12)
        yield Target(f"{tree} fit against the fastest peer, mean", gmean(lead), "≥", 20)
        yield _least(f"{tree} fit against the fastest peer", lead, 2)
    against_j48 = _speedups(rows, "fit", "J48")["C45Classifier"]
    yield Target("C45Classifier fit against J48, mean", gmean(against_j48), "≥", 50)


def _predict_targets(rows: pd.DataFrame) -> Iterator[Target]:
    for tree in TREES:
        for column, bound in {"batch": 4, "row": 8}.items():
            speedup = gmean(_speedups(rows, column)[tree])
            yield Target(f"{tree} {column} predict against scikit-learn, mean", speedup, "≥", bound)
        yield _least(
            f"{tree} batch predict against scikit-learn", _speedups(rows, "batch")[tree], 1.5
        )


def _ensemble_targets(rows: pd.DataFrame) -> Iterator[Target]:
    for column, bound in {"fit": 10, "predict": 3}.items():
        speedup = gmean(_speedups(rows, column, FOREST)[ENSEMBLE])
        yield Target(f"{ENSEMBLE} {column} against {FOREST}, mean", speedup, "≥", bound)


def _threads_targets(rows: pd.DataFrame) -> Iterator[Target]:
    for model, speedup in (_wide(rows, "one") / _wide(rows, "two")).items():
        yield _least(f"{model} fit on two threads", speedup, 1.7 if model == ENSEMBLE else 1.6)
    yield Target("Models that differ on two threads", (~rows["identical"]).sum(), "≤", 0)


def _memory_targets(rows: pd.DataFrame) -> Iterator[Target]:
    for tree, ratios in (_wide(rows, "extra") / _wide(rows, "input")).items():
        yield _most(f"{tree} extra memory over the input", ratios, 3)


def _scaling_targets(rows: pd.DataFrame) -> Iterator[Target]:
    for tree, ratios in (_wide(rows, "all") / _wide(rows, "tenth")).items():
        yield _most(f"{tree} time for ten times the rows", ratios, 15)


def _cases_targets(rows: pd.DataFrame) -> Iterator[Target]:
    for tree in TREES:
        for case, speedup in _speedups(rows, "fit").loc[["20-classes", "sparse"], tree].items():
            yield Target(f"{tree} fit against scikit-learn, {case}", speedup, "≥", 12)
        for column in ["fit", "predict"]:
            what = f"{tree} {column} against scikit-learn on other inputs"
            yield _least(what, _speedups(rows, column)[tree], 1)


def _least(what: str, ratios: pd.Series, bound: float) -> Target:
    return Target(f"{what}, least ({ratios.idxmin()})", ratios.min(), "≥", bound)


def _most(what: str, ratios: pd.Series, bound: float) -> Target:
    return Target(f"{what}, most ({ratios.idxmax()})", ratios.max(), "≤", bound)


_TARGETS: dict[str, Callable[[pd.DataFrame], Iterator[Target]]] = {
    "fit": _fit_targets,
    "predict": _predict_targets,
    "ensemble": _ensemble_targets,
    "threads": _threads_targets,
    "memory": _memory_targets,
    "scaling": _scaling_targets,
    "cases": _cases_targets,
}


def _chart(rows: pd.DataFrame) -> Figure:
    speedups = _speedups(rows, "fit").drop(columns=SCIKIT_LEARN)
    chart = Figure(figsize=(8, 3.6), layout="constrained")
    axes = chart.subplots()
    for (model, values), marker in zip(speedups.items(), "oDs^vPX", strict=False):
        style = {"markersize": 8, "zorder": 3} if model in TREES else {"color": "0.55"}
        axes.plot(values, values.index, marker, label=model, **style)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="Speed of one fit (scikit-learn = 1; further right is faster)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(color="0.9")
    chart.legend(loc="outside right center", frameon=False)
    return chart
