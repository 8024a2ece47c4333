"""Score DistilledTreeClassifier beside other small trees, and write docs/small-trees.md."""

import warnings
from collections.abc import Callable
from functools import partial
from time import process_time

import numpy as np
import pandas as pd
from imodels import FIGSClassifier
from matplotlib.figure import Figure
from pystreed import STreeDClassifier
from scipy.stats import gmean
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

from benchmarks.data import GROUPS
from benchmarks.folds import Learner, Prediction, cross_predict, learner, mean_scores, split
from benchmarks.quality_boosters import BOOSTERS
from benchmarks.quality_peers import one_hot, shrunk_tree
from benchmarks.quality_store import peer_scores
from benchmarks.report import DOCS, Target, markdown, targets_table, write_page
from imbtree import DistilledTreeClassifier, FoldBoostingClassifier, ImbTreeClassifier

N_FOLDS, N_REFITS, SIZES = 5, 8, (4, 8, 16, 32, 64)
OURS, PLAIN = "DistilledTreeClassifier", "ImbTreeClassifier"
TABLES = {
    "field": GROUPS["field"],
    "suite and held-out": [t for t in GROUPS["suite"] + GROUPS["held-out"] if t != "hiva"],
}
BOUNDS = {"field": (0.765, 0.335), "suite and held-out": (0.870, 0.53)}
MOST_TESTS = 40  # the optimal tree's time grows with their number to the power of its depth


def _optimal_tree(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, n_leaves: int) -> Prediction:
    """The tree with the best balanced accuracy, among the tests that boosted stumps use most."""
    stumps = FoldBoostingClassifier(max_depth=1, n_estimators=64, random_state=0).fit(X, y)
    roots = pd.Series([(t.feature[0], t.cutoff[0]) for t in stumps.get_trees() if t.n_leaves > 1])
    tests = roots.value_counts().index[:MOST_TESTS]
    train, test = (np.array([part[:, j] > cut for j, cut in tests], int).T for part in (X, X_test))
    depth = n_leaves.bit_length() - 1
    solver = STreeDClassifier("balanced-accuracy", max_depth=depth, time_limit=20).fit(train, y)
    nodes = [solver.tree_]
    leaves = [np.zeros(len(train), int), np.zeros(len(test), int)]
    for i, node in enumerate(nodes):
        if not node.is_leaf_node():
            for rows, at in zip((train, test), leaves, strict=True):
                at[at == i] = len(nodes) + rows[at == i, node.feature]
            nodes += [node.left_child, node.right_child]
    hits, sizes = (np.bincount(leaves[0], each, len(nodes)) for each in (y, None))
    risks = ((hits + y.mean()) / (sizes + 1))[leaves[1]]
    return Prediction(1 * (risks > y.mean()), np.column_stack([1 - risks, risks]))


def _figs(n_leaves: int) -> Learner:
    return learner(FIGSClassifier(max_rules=n_leaves - 1, random_state=0), at_base_rate=True)


# Each makes a learner of so many leaves. The sizes left out would take too long on the wide tables.
PEERS: dict[str, tuple[Callable[[int], Learner], tuple[int, ...]]] = {
    "HSTreeClassifierCV": (lambda n: partial(shrunk_tree, n_leaves=n), SIZES),
    "FIGS": (_figs, SIZES[:4]),
    "STreeD": (lambda n: partial(_optimal_tree, n_leaves=n), SIZES[:3]),
}


def _ours(table: str, sizes: tuple[int, ...]) -> list[dict]:
    """The sizes share each fold's teacher, which is what the default would fit."""
    X, y, splits = split(table)
    folds, teacher_seconds = {n: [] for n in sizes}, 0.0
    for train, test in splits[:N_FOLDS]:
        start = process_time()
        teacher = FoldBoostingClassifier(random_state=0).fit(X.iloc[train], y[train])
        teacher_seconds += (process_time() - start) / N_FOLDS
        for n in sizes:
            model = DistilledTreeClassifier(FrozenEstimator(teacher), max_leaf_nodes=n)
            folds[n].append(learner(model)(X.iloc[train], y[train], X.iloc[test]))
    plain = cross_predict(learner(ImbTreeClassifier()), table, N_FOLDS)
    rows = [{"model": PLAIN, "size": 16} | mean_scores(table, plain)]
    for n in sizes:
        scores = mean_scores(table, folds[n])
        rows.append({"model": OURS, "size": n, "added": scores["fit_seconds"] / teacher_seconds})
        rows[-1] |= scores
    return rows


def _peers(table: str) -> list[dict]:
    return [
        {"model": peer, "size": n}
        | peer_scores(f"{peer}, {n} leaves", one_hot(make(n), impute=True), table, N_FOLDS, False)
        for peer, (make, sizes) in PEERS.items()
        for n in sizes
    ]


def _changes(table: str, kind: type) -> float:
    """Return the share of held-out rows on which two bootstrap refits decide differently."""
    X, y, splits = split(table)
    (train, test), rng = splits[0], np.random.default_rng(0)
    flags = []
    for seed in range(N_REFITS):
        rows = rng.choice(train, len(train))
        flags.append(kind(random_state=seed).fit(X.iloc[rows], y[rows]).predict(X.iloc[test]))
    return float(2 * np.var(flags, axis=0, ddof=1).mean())


def _chart(field: pd.DataFrame) -> Figure:
    chart = Figure(figsize=(6.5, 4), layout="constrained")
    axes = chart.subplots()
    curves = field[field["model"] != PLAIN].pivot_table("auc", "size", "model", sort=False)
    for (name, curve), marker in zip(curves.sort_index().items(), "os^D", strict=True):
        axes.plot(curve.dropna(), marker=marker, label=name)
    boosted = [
        peer_scores("LightGBM", BOOSTERS["LightGBM"], t, N_FOLDS, False) for t in TABLES["field"]
    ]
    axes.axhline(pd.DataFrame(boosted)["auc"].mean(), color="0.4", ls="--", label="LightGBM")
    axes.set(xscale="log", xlabel="Most leaves", ylabel="Mean AUC on the field tables")
    axes.set_xticks(SIZES, map(str, SIZES))
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.legend(frameon=False, loc="upper left")
    return chart


def main() -> None:
    rows = [
        {"group": group, "table": table} | row
        for group, tables in TABLES.items()
        for table in tables
        for row in (
            _ours(table, SIZES) + _peers(table) if group == "field" else _ours(table, (16,))
        )
    ]
    scores = pd.DataFrame(rows)
    _chart(scores[scores["group"] == "field"]).savefig(
        DOCS / "img" / "auc-against-leaves.png", dpi=110
    )
    scores = scores[scores["size"] == 16]
    means = scores.groupby(["group", "model"], sort=False)[["auc", "ap", "gmean"]].mean()
    kinds = DistilledTreeClassifier, ImbTreeClassifier
    changes = [np.mean([_changes(table, kind) for table in TABLES["field"]]) for kind in kinds]
    targets = []
    for group, (auc, ap) in BOUNDS.items():
        ours, plain = means.loc[group, OURS], means.loc[group, PLAIN]
        targets += [Target(f"AUC, {group}", ours["auc"], "≥", auc)]
        targets += [Target(f"AP, {group}", ours["ap"], "≥", ap)]
        targets += [Target(f"GM against {PLAIN}, {group}", ours["gmean"], "≥", plain["gmean"])]
    targets += [Target(f"Changed decisions over {PLAIN}'s", changes[0] / changes[1], "≤", 2 / 3)]
    added = scores["added"].dropna()
    targets += [Target("The student's time over the teacher's", gmean(added), "≤", 0.5)]
    table = means.map("{:.3f}".format)
    table.loc[("field", "FIGS"), "gmean"] = ""
    table = table.reset_index()
    write_page(
        "small-trees.md",
        scores=markdown(table.set_axis(["Tables", "Model", "AUC", "AP", "GM"], axis=1)),
        targets=targets_table(targets),
        changes=f"{changes[0]:.1%}",
        plain_changes=f"{changes[1]:.1%}",
        most_added=f"{added.max():.2f}",
    )
    print(markdown(table), targets_table(targets), sep="\n\n")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
