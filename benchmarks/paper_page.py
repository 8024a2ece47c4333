"""The figures, tables and verdicts of docs/paper.md."""

from collections.abc import Collection, Iterator

import matplotlib.pyplot as plt
import pandas as pd
from scipy.stats import wilcoxon

from benchmarks.paper_weka import SIX
from benchmarks.report import DOCS, markdown, versions, write_page
from imbtree.metrics import imbalance_ratio
from imbtree.study import plot_sweep
from tests.datasets import load

PRUNED, UNPRUNED = "C4.5", "C4.5, unpruned"
LARGE_IR = 50  # and above
_HEADINGS = {
    "tpr": "TPR",
    "tnr": "TNR",
    "precision": "Precision",
    "gmean": "G-mean",
    "bgm": "BGM",
    "f1": "F1",
    "f2": "F2",
    "accuracy": "Accuracy",
    "auc": "AUC",
}
_ALL = [*SIX, "ImbTree", "FoldVoting"]
_FIGURES = {
    1: (_ALL, ["tpr", "tnr"]),
    2: (_ALL, ["precision"]),
    3: (_ALL, ["gmean", "bgm"]),
    4: ([PRUNED, UNPRUNED, "ImbTree", "ImbTree, f1", "FoldVoting, f1"], ["precision", "f1"]),
}
_CHALLENGERS = ["ImbTree", "FoldVoting", "FoldVoting of C4.5", "ImbTree, f1", "FoldVoting, f1"]


def write(results: pd.DataFrame, tables: dict[str, str], n_draws: int) -> None:
    # Without a positive prediction, precision counts as 0: leaving it out would reward silence.
    results = results.fillna({"value": 0})
    scores = results.pivot_table("value", ["model", "step", "table"], "metric", sort=False)
    first, last = (_means(scores, step) for step in (0, results["step"].max()))
    large = results[results["ir"] >= LARGE_IR].pivot_table("value", ["model", "table"], "metric")
    _draw_figures(results)
    verdicts = [*_on_learners(first.loc[list(SIX)], last.loc[list(SIX)]), *_on_pruning(large)]
    write_page(
        "paper.md",
        verdicts=markdown(pd.DataFrame(verdicts, columns=["Claim", "Verdict", "Measured"])),
        first=_score_table(first),
        last=_score_table(last),
        duels=markdown(pd.DataFrame(_duels(large))),
        tables=markdown(pd.DataFrame(_describe(tables))),
        n_draws=str(n_draws),
        large_ir=str(LARGE_IR),
        versions=versions("imbtree", "sklearn"),
    )


def _means(scores: pd.DataFrame, step: int) -> pd.DataFrame:
    return scores.xs(step, level="step").groupby("model", sort=False).mean()


def _draw_figures(results: pd.DataFrame) -> None:
    tables = results.groupby(["model", "step", "metric", "table"])[["ir", "value"]].mean()
    curves = tables.groupby(["model", "step", "metric"]).agg(
        ir=("ir", "mean"), value=("value", "mean"), error=("value", "sem")
    )
    (DOCS / "img").mkdir(exist_ok=True)
    for number, (models, metrics) in _FIGURES.items():
        figure = plot_sweep(curves.loc[models].reset_index(), metrics)
        figure.savefig(DOCS / "img" / f"paper-{number}.png", dpi=100)
        plt.close(figure)


def _on_learners(first: pd.DataFrame, last: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    """Judge the claims about the six learners, from their means at the lowest and highest IR."""
    kept = last / first
    tpr, n_imperfect = last["tpr"].round(1), (last["tnr"] < 0.99).sum()
    margin = kept["precision"].drop(PRUNED).min() - kept.loc[PRUNED, "precision"]
    yield "TPR sinks to 0.1-0.3", _verdict(tpr.between(0.1, 0.3)), _span(last["tpr"])
    yield "TNR goes to 1 for almost all", _verdict([n_imperfect <= 1]), _span(last["tnr"])
    yield "Accuracy hides the loss", _verdict(kept["accuracy"] > 1), _span(last["accuracy"])
    yield (
        "Precision suffers less than TPR",
        _verdict(kept["precision"] > kept["tpr"]),
        f"less for {', '.join(kept.index[kept['precision'] > kept['tpr']]) or 'none'}",
    )
    yield (
        "C4.5 loses the most precision",
        "tied for last" if abs(margin) < 0.01 else _verdict([margin > 0]),
        f"precision kept: {_ranking(kept['precision'])}",
    )
    yield (
        "C4.5 and AdaBoost are the least robust",
        _verdict(kept["gmean"].nsmallest(2).index.isin([PRUNED, "AdaBoost"])),
        f"G-mean kept: {_ranking(kept['gmean'])}",
    )
    yield (
        "The MLP is the most robust",
        _verdict([kept[metric].idxmax() == "MLP" for metric in ["gmean", "auc"]]),
        f"G-mean as above; AUC kept: {_ranking(kept['auc'])}",
    )


def _on_pruning(large: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    """Judge the claims about the remedies, from each table's means at the large IRs."""
    both = [PRUNED, UNPRUNED]
    claims = [
        ("Unpruned C4.5 beats pruned in precision", UNPRUNED, "precision", [PRUNED]),
        ("Unpruned C4.5 beats pruned in G-mean", UNPRUNED, "gmean", [PRUNED]),
        *(
            (f"{remedy} beats both in {word}", model, metric, both)
            for remedy, name in [("The IR-aware tree", "ImbTree"), ("Fold voting", "FoldVoting")]
            for model, metric, word in [
                (name, "gmean", "G-mean"),
                (name, "auc", "AUC"),
                (f"{name}, f1", "precision", "precision"),
            ]
        ),
        ("Fold voting of C4.5 beats both in G-mean", "FoldVoting of C4.5", "gmean", both),
        ("IR-aware pruning beats none in G-mean", "ImbTree", "gmean", ["ImbTree, unpruned"]),
    ]
    for claim, model, metric, rivals in claims:
        leads = [_lead(large, metric, model, rival) for rival in rivals]
        p = max(map(_p_value, leads))
        verdict = "holds" if p < 0.05 else "ahead, within noise"
        if min(lead.mean() for lead in leads) <= 0:
            verdict = "**does not hold**"
        means = "; ".join(
            f"{name} {large.loc[name, metric].mean():.3f}" for name in [model, *rivals]
        )
        yield claim, verdict, f"{means} (p = {p:.2g})"


def _duels(large: pd.DataFrame) -> Iterator[dict[str, str]]:
    for model in [PRUNED, UNPRUNED, *_CHALLENGERS]:
        row = {"Model": model}
        for metric in ["tpr", "precision", "gmean", "f1", "auc"]:
            wins = (_lead(large, metric, model, PRUNED) > 0).sum()
            score = f"{large.loc[model, metric].mean():.3f}"
            row[_HEADINGS[metric]] = score if model == PRUNED else f"{score} ({wins})"
        yield row


def _lead(large: pd.DataFrame, metric: str, model: str, rival: str) -> pd.Series:
    return (large.loc[model, metric] - large.loc[rival, metric]).round(12)


def _p_value(lead: pd.Series) -> float:
    return wilcoxon(lead).pvalue if lead.any() else 1


def _verdict(parts: Collection[bool]) -> str:
    return "holds" if all(parts) else "partly" if any(parts) else "**does not hold**"


def _span(values: pd.Series) -> str:
    return f"from {values.min():.3f} ({values.idxmin()}) to {values.max():.3f} ({values.idxmax()})"


def _ranking(shares: pd.Series) -> str:
    ranked = shares.sort_values(ascending=False)
    return ", ".join(f"{model} {share:.0%}" for model, share in ranked.items())


def _score_table(means: pd.DataFrame) -> str:
    cells = means[list(_HEADINGS)].map("{:.3f}".format).rename(columns=_HEADINGS)
    return markdown(cells.rename_axis("Model").reset_index())


def _describe(tables: dict[str, str]) -> Iterator[dict[str, object]]:
    for name, source in tables.items():
        X, y = load(name)
        yield {
            "Table": name,
            "UCI source": source,
            "Rows": len(X),
            "Columns": X.shape[1],
            "Own IR": imbalance_ratio(y),
            "Positives at IR 100": round((y == 0).sum() / 100),
        }
