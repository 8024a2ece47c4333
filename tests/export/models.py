"""Fitted trees that reach the corners of the exports, each with rows to try on it."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from imbtree import C45Classifier, FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.tree._nodes import Kind
from tests.datasets import load
from tests.tables import blank_cells, random_table

AWKWARD = [
    *["a,a", "", "3 speed", "it's", "é", '"; DROP TABLE data;--', "<b>&amp;", "$x^$", "a\nb"],
    *["\\N\\", " padded ", "{%s?}", "None"],
]
TREES = [
    lambda: C45Classifier(pruning=None, collapse=False, min_samples_leaf=1),
    lambda: C45Classifier(binary_splits=True, laplace=True, class_weight="balanced"),
    lambda: ImbTreeClassifier(pruning=None, criterion="gini"),
    ImbTreeClassifier,
]


def spoiled(X, seed=0):
    """The rows, then the same with shuffled columns, gaps and unseen levels, then an empty row."""
    rng = np.random.default_rng(seed)
    other = X.apply(lambda column: column.sample(frac=1, random_state=rng).set_axis(X.index))
    for name, column in other.items():
        if isinstance(column.dropna().astype(object).head(1).sum(), str):
            other[name] = column.astype(object).mask(rng.random(len(X)) < 0.1, "unseen")
    parts = [X, blank_cells(other, rng), blank_cells(X[:1], rng, 1)]
    return pd.concat(parts, ignore_index=True)


def _random(seed):
    X, y, weights = random_table(seed, weights=[None, "fractional", None][seed % 3])
    return TREES[seed % len(TREES)]().fit(X, y, weights), spoiled(X, seed)


def _real(name, tree):
    X, y = load(name)
    return tree.fit(blank_cells(X, 0, 0.05), y), spoiled(X.sample(150, random_state=0))


def _awkward(tree):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(AWKWARD), size=400)
    names = [name for name in AWKWARD if name]
    X = pd.DataFrame(rng.integers(2, size=(400, len(names))) * 0.1, columns=names)
    X[names[0]] = np.array(AWKWARD, object)[codes]
    y = np.array(AWKWARD)[(codes + (X[names[1:]] > 0).to_numpy().argmax(axis=1)) % len(AWKWARD)]
    return tree.fit(X, y), spoiled(X[:100])


def _typed(tree, labels):
    """Every type of column, with noise for classes so that each is tested."""
    rng, n = np.random.default_rng(1), 250
    moments = pd.to_datetime(rng.integers(-(10**15), 2 * 10**15, n), unit="us")
    X = pd.DataFrame(
        {
            "single": rng.normal(size=n).astype(np.float32),
            "extreme": rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
            "flag": pd.array(rng.random(n) < 0.5, "boolean"),
            "code": pd.array(rng.choice([-3, 0, 7, 2**40], n), "Int64"),
            "size": rng.choice([0.1, 0.0, 1 / 3], n),
            "day": moments.floor("D"),
            "moment": pd.to_datetime(1_700_000_000_999_900 + rng.integers(200, size=n), unit="us"),
            "local": moments[::-1].tz_localize("UTC").tz_convert("Asia/Tokyo"),
        }
    )
    tree.set_params(categorical_features=["code", "size"], criterion="gini", random_state=0)
    return tree.set_params(max_features=2).fit(X, rng.choice(labels, n)), spoiled(X)


def chain(depth, n_features=1):
    """A tree of this depth, in which each test peels off one value; and a row for each leaf."""
    X = np.repeat(np.arange(depth + 1.0)[:, None], n_features, axis=1)
    model = C45Classifier(min_samples_leaf=1).fit(X[[0, 0, -1, -1]], [0, 0, 1, 1])
    nodes = np.arange(2 * depth + 1, dtype=np.int32)
    is_test = (nodes % 2 == 0) & (nodes < 2 * depth)
    sizes = np.where(is_test, depth + 1.0 - nodes // 2, 1)
    rates = np.random.default_rng(0).random(len(nodes))
    scores = np.column_stack([rates, 1 - rates])
    thresholds = np.where(is_test, nodes // 2, -2.0)
    shares = np.append(1, sizes[1:] / np.repeat(sizes[is_test], 2))
    model.tree_ = replace(
        model.tree_,
        kind=is_test.astype(np.int32),
        feature=np.where(is_test, nodes // 2 % n_features, -2),
        threshold=thresholds,
        cutoff=thresholds,
        first_child=np.where(is_test, nodes + 1, -1),
        n_children=2 * is_test.astype(np.int32),
        n_listed=0 * nodes,
        counts=scores * sizes[:, None],
        weighted_n_node_samples=sizes,
        impurity=0 * sizes,
        share=shares,
        unlisted_share=shares,
        probabilities=scores,
        scores=scores,
    )
    return model, X


def unsplit(model):
    """Send each gap and unlisted level of a fitted tree down the last branch of its test."""
    tree = model.tree_
    tree.share[:] = tree.unlisted_share[:] = np.append(np.diff(tree.parent) > 0, True)
    return model


def routed_table(seed, n=400):
    """A number and a level, with gaps, and a noisy class."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.choice([f"v{i}" for i in range(7)], n)})
    rare = rng.random(n) < np.where((X["a"].abs() < 1) & (X["b"] < "v3"), 0.7, 0.1)
    return blank_cells(X, rng, 0.1), rare


def _rerouted(seed):
    """Each test gets its own way with gaps and unlisted levels, and some ask only for a gap."""
    rng, (X, y) = np.random.default_rng(seed), routed_table(seed)
    model = TREES[[0, 1, 2, 2][seed % 4]]().set_params(max_depth=5).fit(X, y)
    tree = model.tree_
    names = ["kind", "threshold", "cutoff", "share", "unlisted_share", "n_listed"]
    kind, threshold, cutoff, share, unlisted, n_listed = (getattr(tree, x).copy() for x in names)
    listers = np.repeat(np.arange(tree.node_count), n_listed)
    is_listed = rng.random(len(listers)) < 0.8
    for node in np.flatnonzero(~np.isin(kind, [Kind.LEAF, Kind.MISSING])):
        children = tree.children(node)
        ways = [tree.cover[children], np.eye(len(children))[rng.integers(len(children))]]
        share[children] = unlisted[children] = ways[rng.integers(2)]
        if len(children) == 2 and node and rng.random() < 0.2:
            kind[node], threshold[node], cutoff[node] = Kind.MISSING, np.inf, np.inf
            share[children], unlisted[children] = [0, 1], [1, 0]
            is_listed[listers == node] = False
        elif kind[node] == Kind.SUBSET:
            unlisted[children] = [ways[0], [0, 1], [1, 0]][rng.integers(3)]
    n_listed[:] = np.bincount(listers[is_listed], minlength=tree.node_count)
    model.tree_ = replace(
        tree,
        **dict(zip(names, [kind, threshold, cutoff, share, unlisted, n_listed], strict=True)),
        listed_levels=tree.listed_levels[is_listed],
        listed_branches=tree.listed_branches[is_listed],
    )
    return model, spoiled(X, seed)


def _learned(model, weighted=False):
    """Gaps in both columns tell the class, and a third of the levels occur once."""
    rng, n = np.random.default_rng(0), 1500
    X, y = routed_table(0, n)
    y = np.where(X["a"].isna() | X["b"].isna(), rng.random(n) < 0.8, y & (rng.random(n) < 0.6))
    X["b"] = X["b"].mask(rng.random(n) < 0.3, [f"v{i + 10}" for i in range(n)])
    weights = rng.lognormal(size=n) if weighted else None
    return model.fit(X, y, sample_weight=weights), spoiled(X[:300])


def _ensemble(seed, member, voting):
    X, y, _ = random_table(seed, n_rows=200)
    model = FoldVotingClassifier(member, minority_share=0.5, n_rounds=3, voting=voting)
    return model.set_params(random_state=0).fit(X, y), spoiled(X, seed)


def _deep():
    model, X = chain(60, 3)
    return model, spoiled(pd.DataFrame(X, columns=["x0", "x1", "x2"]))


def _leaf():
    X = pd.DataFrame({"a": [1.0, 1.0, 1.0]})
    return C45Classifier().fit(X, ["p", "q", "q"]), spoiled(X)


def _near_ties():
    """Each class is within the margin of the next, but the first and the third are not."""
    X = pd.DataFrame({"a": np.repeat([0.0, 1.0], 3)})
    weights = 1e7 + np.array([0, 20, 40, 0, 20, -1e6])
    return C45Classifier(pruning=None, collapse=False).fit(X, [0, 1, 2] * 2, weights), spoiled(X)


CASES = {f"random {seed}": lambda seed=seed: _random(seed) for seed in range(16)} | {
    "hypothyroid": lambda: _real("hypothyroid", C45Classifier()),
    "german": lambda: _real("german", C45Classifier()),
    "stroke": lambda: _real("stroke", ImbTreeClassifier(pruning=None)),
    "stroke, unsplit": lambda: _real(
        "stroke", TREES[2]().set_params(missing="majority", max_depth=7)
    ),
    "awkward multiway": lambda: _awkward(TREES[0]()),
    "awkward subsets": lambda: _awkward(ImbTreeClassifier(pruning=None, max_depth=6)),
    "typed multiway": lambda: _typed(TREES[0](), [False, True]),
    "typed subsets": lambda: _typed(TREES[2]().set_params(missing="fractional"), [-1.0, 2.0]),
    "deep": _deep,
    "leaf": _leaf,
    "near ties": _near_ties,
}
REROUTED = {f"rerouted {seed}": lambda seed=seed: _rerouted(seed) for seed in range(8)}
REROUTED["learned"] = lambda: _learned(ImbTreeClassifier(missing="learned"))
REROUTED["learned, weighted"] = lambda: _learned(
    ImbTreeClassifier(missing="learned", pruning=None, max_depth=6), weighted=True
)
CASES |= REROUTED

ENSEMBLES = {
    "learned gaps": lambda: _learned(FoldVotingClassifier(n_rounds=2, random_state=0)),
    "default members": lambda: _ensemble(5, None, "soft"),
    "hard votes": lambda: _ensemble(7, ImbTreeClassifier(), "hard"),
    "smoothed members": lambda: _ensemble(10, TREES[1](), "soft"),
    "hard votes of smoothed members": lambda: _ensemble(10, TREES[1](), "hard"),
}


def _booster(n_estimators=5, **params):
    return FoldBoostingClassifier(n_estimators=n_estimators, random_state=0, **params)


def _boosted_classes():
    """Three classes, and costs that were assigned at a scale below the margin of a decision."""
    X, y = routed_table(1)
    model = _booster(3).fit(X, np.where(y, "rare", np.where(X["a"] > 0.5, "high", "low")))
    model.class_costs_ = np.array([1e-8, 2e-8, 5e-8])
    return model, spoiled(X[:100])


def _boosted_stray():
    X, y = routed_table(2, 2000)
    y = np.where(y, "rare", "common")
    X.iloc[0], y[0] = X.iloc[y.tolist().index("common", 1)], "Common"
    with warnings.catch_warnings(action="ignore"):
        return _booster(3, pos_label="common").fit(X, y), spoiled(X[:100])


def _boosted_real():
    X, y = load("german")
    return _booster().fit(blank_cells(X, 0, 0.05), y), spoiled(X[:100])


def _boosted_constant():
    X = pd.DataFrame({"a": [1.0, 2.0, 3.0]})
    return _booster().fit(X, ["p"] * 3), spoiled(X)


BOOSTERS = {
    "boosted gaps": lambda: _learned(_booster(), weighted=True),
    "boosted classes": _boosted_classes,
    "boosted stray": _boosted_stray,
    "boosted german": _boosted_real,
    "boosted constant": _boosted_constant,
}


@cache
def case(name):
    """The model, and the rows to try."""
    return (CASES | ENSEMBLES | BOOSTERS)[name]()


def assert_same_answers(model, X, labels, probabilities):
    np.testing.assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=1e-12)
    assert list(labels) == model.predict(X).tolist()
