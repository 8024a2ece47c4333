"""Score imbtree beside its peers. With no arguments, score all and write docs/quality.md.

A quick look at the single trees:  python -m benchmarks.quality trees -t suite
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

import imbtree
from benchmarks import quality_page, quality_store
from benchmarks.data import GROUPS
from benchmarks.folds import Learner, Prediction, cross_predict, learner, mean_scores
from benchmarks.quality_boosters import BOOSTERS
from benchmarks.quality_peers import ENSEMBLES, TREES


class Section(NamedTuple):
    ours: dict[str, Any]  # the first is the one that is tested against the peers
    peers: dict[str, Learner]
    groups: list[str]
    n_folds: int = 10
    left_out: Sequence[str] = ()  # tables


def _by_objective(kind: type) -> dict[str, Any]:
    others = {
        f"{kind.__name__}, {goal}": kind(objective=goal, random_state=0) for goal in ["f2", "f1"]
    }
    return {kind.__name__: kind(random_state=0)} | others


def _ablations() -> dict[str, Any]:
    """ImbTreeClassifier, and the same with one of its rules taken away or replaced."""
    changes: dict[str, dict[str, Any]] = {
        "all rules": {},
        "without pruning": {"pruning": None},
        "without balance at each node": {"balance": 0},
        "without the coverage floor": {"coverage": 0},
        "without the boundary shift": {"boundary_shift": 0},
        "without smoothing": {"smoothing": 0},
        "without learning where gaps go": {"missing": "fractional"},
        "without the charge for cuts": {"criterion": "gini"},
        "with gain ratio": {"criterion": "gain_ratio"},
    }
    models = {name: imbtree.ImbTreeClassifier(**change) for name, change in changes.items()}
    return models | {"none: C4.5, balanced": imbtree.C45Classifier(class_weight="balanced")}


def _vote_variants() -> dict[str, Any]:
    fixed = imbtree.FoldVotingClassifier(minority_share=0.5, random_state=0)
    paper = imbtree.FoldVotingClassifier(imbtree.C45Classifier(), n_rounds=1, random_state=0)
    return _by_objective(imbtree.FoldVotingClassifier) | {
        quality_page.FIXED_SHARE: fixed,
        "FoldVotingClassifier, one round of C4.5": paper,
    }


_VOTE = {"FoldVotingClassifier": imbtree.FoldVotingClassifier(random_state=0)}
_BOOSTERS = {"FoldBoostingClassifier": imbtree.FoldBoostingClassifier(random_state=0)} | _VOTE

SECTIONS = {
    "trees": Section(
        _by_objective(imbtree.ImbTreeClassifier),
        TREES,
        ["suite", "held-out", "field", "many-class"],
    ),
    "ablations": Section(_ablations(), {}, ["held-out", "field"], 5, ["hiva"]),
    "ensembles": Section(_VOTE, ENSEMBLES, ["suite", "held-out", "many-class"]),
    "boosters": Section(_BOOSTERS, BOOSTERS, ["field", "suite", "held-out", "large"], 5, ["hiva"]),
    "variants": Section(_vote_variants(), ENSEMBLES, ["suite", "held-out", "many-class"]),
}
ON_THE_PAGE = ["trees", "ablations", "ensembles", "boosters"]

# Peers that are scored on some groups only, as the page says. `--everywhere` lifts this.
_ONLY_ON = {
    "EBM": [],
    "CatBoost": ["field", "suite", "held-out"],
    "HSTreeClassifierCV": ["field"],
} | {
    peer: ["suite", "held-out", "many-class"]
    for peer in TREES.keys() - {"HSTreeClassifierCV", "scikit-learn, tuned"}
}

# Our predictions in this run, by model and table, for the sections that share a model.
_predictions: dict[tuple[str, str], list[Prediction]] = {}


def measure(name: str, groups: Sequence[str], refit: bool, everywhere: bool) -> pd.DataFrame:
    """Return a row for each table and model, with its scores as means over the folds."""
    section, rows = SECTIONS[name], []
    for group in filter(groups.__contains__, section.groups):
        print(f"{name}: {group}", file=sys.stderr)
        rows += [
            {"section": name, "group": group, "table": table, **row}
            for table in GROUPS[group]
            if table not in section.left_out
            for row in _rows(section, group, table, refit, everywhere)
        ]
    return quality_store.rounded(pd.DataFrame(rows))


def _rows(
    section: Section, group: str, table: str, refit: bool, everywhere: bool
) -> Iterator[dict[str, Any]]:
    for peer, learn in section.peers.items():
        if everywhere or group in _ONLY_ON.get(peer, GROUPS):
            scores = quality_store.peer_scores(peer, learn, table, section.n_folds, refit)
            yield {"model": peer, "peer": True, **scores}
    for name, model in section.ours.items():
        if len(_predictions.get((name, table), [])) < section.n_folds:
            _predictions[name, table] = cross_predict(learner(model), table, section.n_folds)
        folds = _predictions[name, table][: section.n_folds]
        yield {"model": name, "peer": False, **mean_scores(table, folds)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("-t", "--tables", nargs="+", choices=GROUPS)
    parser.add_argument("--refit", action="store_true", help="ignore the peers' stored scores")
    parser.add_argument("--everywhere", action="store_true", help="score the slow peers too")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")

    results, groups = {}, arguments.tables or list(GROUPS)
    for name in arguments.sections or ON_THE_PAGE:
        with threadpool_limits(1):
            results[name] = measure(name, groups, arguments.refit, arguments.everywhere)
        if results[name].empty:
            print(f"{name}: has none of these tables", file=sys.stderr)
        else:
            print(quality_page.summary(name, results[name]), end="\n\n", flush=True)
    if not arguments.sections and not arguments.tables:
        quality_store.save(pd.concat(results[name] for name in results if SECTIONS[name].peers))
        quality_page.write(results)


if __name__ == "__main__":
    main()
