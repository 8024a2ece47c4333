"""How often the 95% intervals of `evaluate` cover the truth, on simulated tables.

The truth of a run is what the very models that it fitted score on fresh rows from the same source:
each fold's model predicts `FRESH_ROWS` of them, and the predictions are pooled as the folds' are.

    python -m benchmarks.intervals [RUNS] [CASE ...]
"""

import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.report import markdown
from imbtree import C45Classifier, ImbTreeClassifier, evaluate
from imbtree._holdout import Predictions, Truth, estimate
from imbtree.model_selection import Evaluation

FRESH_ROWS = 20_000
N_RUNS = 500
MODELS = {"imbtree": ImbTreeClassifier(), "c45": C45Classifier()}


class Case(NamedTuple):
    n_rows: int
    cut: float  # of the latent risk: 3 makes about 8% of the rows positive
    group_size: int = 1  # on average
    is_weighted: bool = False
    is_tested: bool = False
    n_repeats: int = 1


CASES = {
    "rows": Case(2000, 3),
    "rare": Case(2000, 4.5),
    "groups": Case(2000, 3, group_size=5),
    "weights": Case(2000, 3, is_weighted=True),
    "repeats": Case(2000, 3, group_size=5, n_repeats=2),
    "test": Case(2000, 3, group_size=5, is_tested=True),
}


def draw(case: Case, n_rows: int, rng: np.random.Generator) -> tuple[Any, ...]:
    """Return X, y, weights and groups. A group shares most of its columns' and its risk's noise."""
    groups = np.arange(n_rows).repeat(rng.geometric(1 / case.group_size, n_rows))[:n_rows]
    values = 0.9 * rng.normal(size=(n_rows, 5))[groups] + 0.436 * rng.normal(size=(n_rows, 5))
    X, noise = values[:, :4], values[:, 4]
    y = 1.6 * X[:, 0] + 1.4 * X[:, 1] * (X[:, 2] > 0) + noise > case.cut
    weights = rng.lognormal(0, 0.6, n_rows) if case.is_weighted else None
    return X, y.astype(int), weights, groups if case.group_size > 1 else None


def true_metrics(found: Evaluation, name: str, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Score a run's models on fresh rows, each on a part of its own. Weights are mere noise."""
    models = found.results[name].models
    parts = list(zip(models, np.array_split(X, len(models)), strict=True))
    risks = np.concatenate([model.predict_proba(part)[:, 1] for model, part in parts])
    decisions = np.concatenate([model.predict(part) for model, part in parts])
    # Trees give few distinct answers, so they are counted first.
    levels, risks = pd.factorize(risks)
    counts = np.bincount(4 * levels + 2 * decisions + y)
    cells = counts.nonzero()[0]
    truth = Truth(cells % 2, counts[cells].astype(float), None, len(cells), 1, np.ones(2, bool))
    scores = np.column_stack([1 - risks, risks])[cells // 4]
    return estimate(truth, Predictions(cells // 2 % 2, scores), found.budget, True).values


def simulate(case: Case, n_runs: int) -> Any:
    """Yield each run's evaluation, and each model's true metrics."""
    rng = np.random.default_rng(0)
    X_fresh, y_fresh, _, _ = draw(case._replace(group_size=1), 5 * FRESH_ROWS, rng)
    for run in range(n_runs):
        X, y, weights, groups = draw(case, case.n_rows, rng)
        way: dict[str, Any] = {"n_folds": 5, "n_repeats": case.n_repeats}
        way = {"test": draw(case, case.n_rows, rng)} if case.is_tested else way
        given = {"sample_weight": weights, "groups": groups, "random_state": run}
        found = evaluate(MODELS, X, y, **given, **way, pos_label=1, keep_models=True)
        yield found, {name: true_metrics(found, name, X_fresh, y_fresh) for name in MODELS}


def coverage(case: Case, n_runs: int) -> pd.DataFrame:
    """Return the share of the runs that cover each metric, for the models and their difference."""
    hits = []
    for found, truths in simulate(case, n_runs):
        results = [*found.results.values(), *found.differences.values()]
        truth = np.array([*truths.values(), truths["imbtree"] - truths["c45"]])
        low, high = np.array([list(r.intervals.values()) for r in results]).transpose(2, 0, 1)
        hits.append(np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high)))
    shares = np.nanmean(hits, axis=0).T
    return pd.DataFrame(shares, list(results[0].metrics), [*MODELS, "difference"])


def main() -> None:
    warnings.simplefilter("ignore")
    n_runs, names = int(sys.argv[1]) if sys.argv[1:] else N_RUNS, sys.argv[2:] or CASES
    found = {name: 100 * coverage(CASES[name], n_runs) for name in names}
    for columns in list(MODELS), ["difference"]:
        table = pd.DataFrame({name: own[columns].mean(axis=1) for name, own in found.items()})
        print(f"Coverage of {' and '.join(columns)}, in percent of {n_runs} runs\n")
        print(markdown(table.reset_index(names="Metric")), end="\n\n")
    shares = pd.concat(found).stack()
    print(f"Outside 92 to 98, of {len(shares)}:\n{shares[~shares.between(92, 98)].to_string()}")


if __name__ == "__main__":
    main()
