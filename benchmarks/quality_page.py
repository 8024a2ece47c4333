"""Turn the quality benchmark's scores into tables, verdicts and docs/quality.md."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean, wilcoxon

from benchmarks.data import GROUPS, SUITE
from benchmarks.report import DOCS, Target, figure, markdown, targets_table, versions, write_page
from tests.datasets import FIELD_PACKAGES, load

FIXED_SHARE = "FoldVotingClassifier, fixed 50% share"

_HEADINGS = {
    "tpr": "TPR",
    "precision": "Precision",
    "f1": "F1",
    "f2": "F2",
    "gmean": "GM",
    "bgm": "BGM",
    "auc": "AUC",
    "ap": "AP",
    "brier": "Brier",
    "leaves": "Leaves",
    "fit_seconds": "Fit, s",
    "predict_seconds": "Predict, s",
}
_METRICS = ["tpr", "precision", "f1", "f2", "gmean", "bgm", "auc", "ap", "leaves"]
_BRIEF_METRICS = ["gmean", "auc", "ap", "leaves"]
_BOOSTER_METRICS = ["auc", "ap", "brier", "gmean"]
_MANY_POSITIVES = "suite, over 200 positives"
_TOGETHER = "suite and held-out"
_BOUNDS = {
    "trees": {"gmean": 0.81, "bgm": 0.72, "auc": 0.85, "ap": 0.44, "f1": 0.50},
    "ensembles": {"gmean": 0.84, "bgm": 0.755, "auc": 0.90, "ap": 0.57},
}
_BOOSTER_BOUNDS = {
    "field": {"auc": 0.785, "ap": 0.385},
    _TOGETHER: {"auc": 0.902, "ap": 0.64},
    "large": {"ap": 0.52},
}
HALVES = {
    "used to choose the rules": [table for tables in GROUPS.values() for table in tables[::2]],
    "not used": [table for tables in GROUPS.values() for table in tables[1::2]],
}

Groups = dict[str, pd.DataFrame]


def summary(section: str, scores: pd.DataFrame) -> str:
    """Write all that one section's scores show, whichever groups of tables they cover."""
    if section == "boosters":
        targets = targets_table(_booster_targets(_booster_groups(scores)))
        return "\n\n".join([*map(markdown, _booster_tables(scores).values()), targets])
    groups = _groups(scores)
    parts = [f"{name}\n{markdown(_means(rows))}" for name, rows in groups.items()]
    if scores["peer"].any():
        parts.append(markdown(_against_best_peer(groups)))
        if "suite" in groups:
            targets = _targets(section, groups) if section in _BOUNDS else _variant_targets(groups)
            parts.append(targets_table(targets))
    return "\n\n".join(parts)


def write(results: dict[str, pd.DataFrame]) -> None:
    tables = _booster_tables(results["boosters"])
    for section in _BOUNDS:
        groups = _groups(results[section])
        tables[section] = _means(groups["suite"])
        tables[f"{section}_duels"] = _against_best_peer(groups)
    tables["trees_field"] = _means(_groups(results["trees"])["field"], _BRIEF_METRICS)
    tables["ablations"] = _ablations(results["ablations"])
    tables["calibration"] = _calibration(pd.concat(results[section] for section in _BOUNDS))
    chart = _chart(_booster_groups(results["boosters"]))
    chart.savefig(DOCS / "img" / "score-against-time.png", dpi=110)
    write_page(
        "quality.md",
        **{name: markdown(table) for name, table in tables.items()},
        **{f"n_{name.replace('-', '_')}": str(len(group)) for name, group in GROUPS.items()},
        n_many_positives=str(len(_with_many_positives())),
        booster=_ours(results["boosters"]),
        credits=_credits(),
        versions=versions("sklearn", "imblearn", "lightgbm", "xgboost", "catboost", "interpret"),
    )


def _credits() -> str:
    tables = pd.Series(FIELD_PACKAGES).groupby(FIELD_PACKAGES, sort=False).groups
    return ", ".join(f"`{package}` ({', '.join(names)})" for package, names in tables.items())


def _with_many_positives() -> list[str]:
    return [table for table in SUITE if load(table)[1].sum() > 200]


def _groups(scores: pd.DataFrame) -> Groups:
    groups = {}
    for name, rows in scores.groupby("group", sort=False):
        groups[name] = rows
        if name == "suite":
            groups[_MANY_POSITIVES] = rows[rows["table"].isin(_with_many_positives())]
    return groups


def _booster_groups(scores: pd.DataFrame) -> Groups:
    names = scores["group"]
    if {"suite", "held-out"} <= set(names):
        names = names.replace(["suite", "held-out"], _TOGETHER)
    return dict(list(scores.groupby(names, sort=False)))


def _ours(scores: pd.DataFrame, metric: str = "") -> str:
    """Name the model under test. F1 is judged on the one that was asked to aim at it."""
    model = scores.loc[~scores["peer"], "model"].iloc[0]
    return f"{model}, f1" if metric == "f1" else model


def _averages(scores: pd.DataFrame) -> pd.DataFrame:
    """Average each model over the tables. Times span decades, so their mean is geometric."""
    numbers = scores.select_dtypes(float)
    kinds = {name: gmean if name.endswith("seconds") else "mean" for name in numbers}
    return scores.groupby("model", sort=False).agg(kinds)


def _means(scores: pd.DataFrame, metrics: Sequence[str] = _METRICS) -> pd.DataFrame:
    means = _averages(scores)[list(metrics)].dropna(axis=1)
    formats = {"leaves": "{:,.0f}".format, "fit_seconds": figure, "predict_seconds": figure}
    cells = means.apply(lambda column: column.map(formats.get(column.name, "{:.3f}".format)))
    return cells.rename(columns=_HEADINGS).rename_axis("Model").reset_index()


def _gains(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return a metric by table and model, with its sign turned if less of it is better."""
    values = scores.pivot(index="table", columns="model", values=metric)
    return -values if metric == "brier" else values


def _best_peer(scores: pd.DataFrame, metric: str) -> str:
    return _gains(scores[scores["peer"]], metric).mean().idxmax()


def _duel(scores: pd.DataFrame, metric: str, rival: str) -> tuple[str, str]:
    """Return our wins, ties and losses over the tables, and the p-value."""
    gains = _gains(scores, metric)
    lead = (gains[_ours(scores, metric)] - gains[rival]).round(12)  # so equal leads rank alike
    record = ", ".join(str((np.sign(lead) == sign).sum()) for sign in (1, 0, -1))
    return record, f"{wilcoxon(lead).pvalue if lead.any() else 1:.2g}"


def _against_best_peer(
    groups: Groups, metrics: Sequence[str] = ("gmean", "auc", "ap", "f1")
) -> pd.DataFrame:
    duels = []
    for group, rows in groups.items():
        means = _averages(rows)
        for metric in metrics:
            model, peer = _ours(rows, metric), _best_peer(rows, metric)
            if model in means.index:
                pair = [f"{means.at[name, metric]:.3f}" for name in (model, peer)]
                duels.append([group, _HEADINGS[metric], *pair, *_duel(rows, metric, peer), peer])
    headings = ["Tables", "Metric", "Ours", "Theirs", "Won, tied, lost", "p", "Best peer"]
    return pd.DataFrame(duels, columns=headings)


def _against_each_peer(scores: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"Peer": peer}
        | {_HEADINGS[m]: "{} ({})".format(*_duel(scores, m, peer)) for m in _BOOSTER_METRICS}
        for peer in scores.loc[scores["peer"], "model"].unique()
    )


def _booster_tables(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = _booster_groups(scores)
    shown = [*_BOOSTER_METRICS, "fit_seconds", "predict_seconds"]
    halves = {
        f"{group}, {half}": rows[rows["table"].isin(tables)]
        for half, tables in HALVES.items()
        for group, rows in groups.items()
        if group != "large"
    }
    return {
        "boosters": _stacked({name: _means(rows, shown) for name, rows in groups.items()}),
        "boosters_duels": _stacked({name: _against_each_peer(r) for name, r in groups.items()}),
        "boosters_halves": _against_best_peer(halves, ["auc", "ap", "brier"]),
    }


def _stacked(tables: Groups) -> pd.DataFrame:
    return pd.concat(tables, names=["Tables"]).reset_index("Tables")


def _chart(groups: Groups) -> Figure:
    chart = Figure(figsize=(10, 5.6), layout="constrained")
    panels = chart.subplots(2, len(groups), sharex="col", squeeze=False)
    # A model's variant, named after a comma, has the same marker but hollow.
    models = pd.concat(groups.values())["model"].unique()
    markers = dict(zip([model for model in models if "," not in model], "sv^DPo*X", strict=False))
    for column, (group, rows) in zip(panels.T, groups.items(), strict=True):
        ours = set(rows.loc[~rows["peer"], "model"])
        for axes, metric in zip(column, ["auc", "ap"], strict=True):
            for model, means in _averages(rows).iterrows():
                kind, _, variant = model.partition(",")
                style = {"markersize": 11, "zorder": 3} if model in ours else {"color": "0.4"}
                style |= {"label": model, "fillstyle": "none" if variant else "full"}
                axes.plot(means["fit_seconds"], means[metric], markers[kind], **style)
            axes.set(xscale="log", ylabel=_HEADINGS[metric])
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
            axes.margins(0.1)
            axes.grid(color="0.9")
        column[0].set_title(group)
        column[1].set_xlabel("CPU seconds for one fit")
    legend = panels[0, 0].get_legend_handles_labels()
    chart.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    return chart


def _calibration(scores: pd.DataFrame) -> pd.DataFrame:
    defaults = scores[scores["peer"] | ~scores["model"].str.contains(",")]
    defaults = defaults[defaults["group"].isin(["suite", "held-out"])]
    return pd.DataFrame(
        {
            "Model": model,
            "Inflation, median": f"{rows['inflation'].median():.2f}",
            "Tables within 0.8 to 1.25": rows["inflation"].between(0.8, 1.25).sum(),
            "Brier, median": f"{rows['brier'].median():.2f}",
            "Tables below 1": (rows["brier"] < 1).sum(),
        }
        for model, rows in defaults.groupby("model", sort=False)
    )


def _ablations(scores: pd.DataFrame) -> pd.DataFrame:
    parts = [
        _means(rows, _BRIEF_METRICS).set_index("Model").add_prefix(f"{group} ")
        for group, rows in scores.groupby("group", sort=False)
    ]
    return pd.concat(parts, axis=1).reset_index()


def _targets(section: str, groups: Groups) -> Iterator[Target]:
    rows = groups["suite"]
    suite, many = _averages(rows), _averages(groups[_MANY_POSITIVES])
    for metric, bound in _BOUNDS[section].items():
        yield Target(_HEADINGS[metric], suite.at[_ours(rows, metric), metric], "≥", bound)
    for metric in ["gmean", "auc"]:
        best = many.at[_best_peer(groups[_MANY_POSITIVES], metric), metric]
        what = f"{_HEADINGS[metric]}, {_MANY_POSITIVES}"
        yield Target(what, many.at[_ours(rows), metric], ">", best)
    ours = suite.loc[_ours(rows)]
    yield Target("Mean probability over base rate", ours["inflation"], "≥", 0.8)
    yield Target("Mean probability over base rate", ours["inflation"], "≤", 1.25)
    yield Target("Brier score over the constant's", ours["brier"], "<", 1)
    if section == "trees":
        yield Target("Leaves", ours["leaves"], "≤", 17)
        if "field" in groups:
            yield Target("AUC, field", _averages(groups["field"]).at[ours.name, "auc"], "≥", 0.746)


def _variant_targets(groups: Groups) -> Iterator[Target]:
    rows = groups["suite"]
    suite = _averages(rows)
    ours, fixed = suite.loc[_ours(rows)], suite.loc[FIXED_SHARE]
    yield Target("F1", suite.at[_ours(rows, "f1"), "f1"], "≥", 0.535)
    yield Target("GM against a fixed share", ours["gmean"], "≥", fixed["gmean"])
    yield Target("AP against a fixed share", ours["ap"], ">", fixed["ap"])


def _booster_targets(groups: Groups) -> Iterator[Target]:
    for group, rows in groups.items():
        means = _averages(rows)
        ours = means.loc[_ours(rows)]
        for metric, bound in _BOOSTER_BOUNDS.get(group, {}).items():
            yield Target(f"{_HEADINGS[metric]}, {group}", ours[metric], "≥", bound)
        for metric, relation in [("auc", ">"), ("ap", ">"), ("brier", "<")]:
            peer = _best_peer(rows, metric)
            what = f"{_HEADINGS[metric]}, {group}, against {peer}"
            yield Target(what, ours[metric], relation, means.at[peer, metric])
