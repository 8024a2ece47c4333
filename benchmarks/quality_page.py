"""Turn the quality benchmark's scores into tables, verdicts and docs/quality.md."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from benchmarks.data import HELD_OUT, MANY_CLASS, SUITE, load
from benchmarks.report import DOCS, Target, markdown, targets_table, versions, write_page

OURS = {"trees": "ImbTreeClassifier", "ensembles": "FoldVotingClassifier"}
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
    "leaves": "Leaves",
}
_LARGE = "suite, over 200 positives"
_BOUNDS = {
    "trees": {"gmean": 0.81, "bgm": 0.72, "auc": 0.85, "ap": 0.44, "f1": 0.50},
    "ensembles": {"gmean": 0.84, "bgm": 0.755, "auc": 0.90, "ap": 0.57, "f1": 0.535},
}


def summary(section: str, scores: pd.DataFrame) -> str:
    """Write all that one section's scores show, whichever groups of tables they cover."""
    groups = _groups(scores)
    parts = [f"{name}\n{markdown(_means(rows))}" for name, rows in groups.items()]
    if section in OURS:
        parts.append(markdown(_against_best_peer(OURS[section], scores)))
        if "suite" in groups:
            parts.append(targets_table(_targets(section, groups)))
    return "\n\n".join(parts)


def write(results: dict[str, pd.DataFrame]) -> None:
    compared = pd.concat([results[section] for section in OURS])
    compared.drop(columns="peer").to_csv(DOCS / "quality.csv", index=False, float_format="%.3f")
    tables = {
        "share": _share(results["ensembles"]),
        "calibration": _calibration(compared),
        "ablations": _ablations(results["ablations"]),
    }
    for section, model in OURS.items():
        tables[section] = _means(_groups(results[section])["suite"])
        tables[f"{section}_duels"] = _against_best_peer(model, results[section])
    write_page(
        "quality.md",
        **{name: markdown(table) for name, table in tables.items()},
        n_suite=str(len(SUITE)),
        n_large=str(len(_large_tables())),
        n_held_out=str(len(HELD_OUT)),
        n_many_class=str(len(MANY_CLASS)),
        versions=versions("sklearn", "imblearn", "lightgbm"),
    )


def _large_tables() -> list[str]:
    return [table for table in SUITE if load(table)[1].sum() > 200]


def _groups(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = {}
    for name, rows in scores.groupby("group", sort=False):
        groups[name] = rows
        if name == "suite":
            groups[_LARGE] = rows[rows["table"].isin(_large_tables())]
    return groups


def _model_for(metric: str, model: str) -> str:
    """F1 is judged on the model that was asked to aim at it."""
    return f"{model}, f1" if metric == "f1" else model


def _means(scores: pd.DataFrame) -> pd.DataFrame:
    means = scores.groupby("model", sort=False)[list(_HEADINGS)].mean().dropna(axis=1)
    cells = means.map("{:.3f}".format)
    if "leaves" in means:
        cells["leaves"] = means["leaves"].map("{:,.0f}".format)
    return cells.rename(columns=_HEADINGS).rename_axis("Model").reset_index()


def _by_table(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    return scores.pivot(index="table", columns="model", values=metric)


def _best_peer(scores: pd.DataFrame, metric: str) -> str:
    return _by_table(scores[scores["peer"]], metric).mean().idxmax()


def _duel(scores: pd.DataFrame, metric: str, model: str, rival: str) -> dict[str, str]:
    ours, theirs = (_by_table(scores, metric)[name] for name in (model, rival))
    lead = (ours - theirs).round(12)  # the same scores summed in another order are a tie
    return {
        "Metric": _HEADINGS[metric],
        "Ours": f"{ours.mean():.3f}",
        "Theirs": f"{theirs.mean():.3f}",
        "Won, tied, lost": ", ".join(str((np.sign(lead) == sign).sum()) for sign in (1, 0, -1)),
        "p": f"{wilcoxon(lead).pvalue if lead.any() else 1:.2g}",
    }


def _against_best_peer(model: str, scores: pd.DataFrame) -> pd.DataFrame:
    duels = []
    for group, rows in _groups(scores).items():
        for metric in ["gmean", "auc", "ap", "f1"]:
            peer = _best_peer(rows, metric)
            duel = _duel(rows, metric, _model_for(metric, model), peer)
            duels.append({"Tables": group, **duel, "Best peer": peer})
    return pd.DataFrame(duels)


def _share(scores: pd.DataFrame) -> pd.DataFrame:
    duels = [
        {"Tables": group, **_duel(rows, metric, OURS["ensembles"], FIXED_SHARE)}
        for group, rows in _two_class(scores).groupby("group", sort=False)
        for metric in ["gmean", "ap"]
    ]
    return pd.DataFrame(duels).rename(columns={"Ours": "Searched", "Theirs": "Fixed 50%"})


def _two_class(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["group"] != "many-class"]


def _calibration(scores: pd.DataFrame) -> pd.DataFrame:
    defaults = _two_class(scores[scores["peer"] | scores["model"].isin(OURS.values())])
    return pd.DataFrame(
        {
            "Model": model,
            "Inflation, median": f"{rows['inflation'].median():.2f}",
            "Tables within 0.8 to 1.25": rows["inflation"].between(0.8, 1.25).sum(),
            "Relative Brier, median": f"{rows['brier'].median():.2f}",
            "Tables below 1": (rows["brier"] < 1).sum(),
        }
        for model, rows in defaults.groupby("model", sort=False)
    )


def _ablations(scores: pd.DataFrame) -> pd.DataFrame:
    shown = ["GM", "AUC", "AP", "Leaves"]
    parts = [
        _means(rows).set_index("Model")[shown].add_prefix(f"{group} ")
        for group, rows in _two_class(scores).groupby("group", sort=False)
    ]
    return pd.concat(parts, axis=1).reset_index()


def _targets(section: str, groups: dict[str, pd.DataFrame]) -> Iterator[Target]:
    model = OURS[section]
    suite, large = (
        groups[name].groupby("model").mean(numeric_only=True) for name in ("suite", _LARGE)
    )
    for metric, bound in _BOUNDS[section].items():
        yield Target(_HEADINGS[metric], suite.at[_model_for(metric, model), metric], "≥", bound)
    for metric in ["gmean", "auc"]:
        best = large.at[_best_peer(groups[_LARGE], metric), metric]
        yield Target(f"{_HEADINGS[metric]}, {_LARGE}", large.at[model, metric], ">", best)
    ours = suite.loc[model]
    yield Target("Mean probability over base rate", ours["inflation"], "≥", 0.8)
    yield Target("Mean probability over base rate", ours["inflation"], "≤", 1.25)
    yield Target("Brier score over the constant's", ours["brier"], "<", 1)
    if section == "trees":
        yield Target("Leaves", ours["leaves"], "≤", 17)
    else:
        yield Target("GM against a fixed share", ours["gmean"], "≥", suite.at[FIXED_SHARE, "gmean"])
        yield Target("AP against a fixed share", ours["ap"], ">", suite.at[FIXED_SHARE, "ap"])
