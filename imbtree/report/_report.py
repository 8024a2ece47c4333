"""Evaluates learners, and gathers what the page says of them."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from tqdm import tqdm

from imbtree import __version__
from imbtree._data import TableLike, learn_columns
from imbtree._holdout import Sample, read_objective
from imbtree._utils import params
from imbtree._utils.atomic import write_atomically
from imbtree._utils.estimators import draw_small_seed
from imbtree._utils.extras import import_extra
from imbtree.ensemble import DistilledTreeClassifier, FoldBoostingClassifier
from imbtree.model_selection import BUDGET, Evaluation, evaluate, name_models, read_rows
from imbtree.report._counts import check_min_rows, threshold_counts
from imbtree.report._curves import CALIBRATION, GAINS, PRECISION_RECALL
from imbtree.report._page import listed_steps, render, short_name, slider_steps
from imbtree.report._pictures import curve_picture, tree_picture
from imbtree.report._privacy import RARE_LEVEL, anonymize
from imbtree.report._rules import read_tree
from imbtree.tree import ImbTreeClassifier, SingleTree

_MAX_COLUMNS = 60  # to list


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """The result of `make_report`. Only `html` is free of the data's rows.

    Attributes
    ----------
    html : str
        The page.
    evaluation : Evaluation
        The learners' metrics and held-out predictions.
    counts : dict of DataFrame
        Each learner's `threshold_counts`, which the slider and the curves show.
    tree : classifier
        The tree that is shown. It was fitted to the rows `tree_rows`, with rare levels pooled.
    rules : DataFrame
        The `leaf`, `rule` and `prediction` of its listed rules. On the rows `rule_rows`, each has
        its `rows`, their `groups`, their weight as `coverage`, `positives`, `precision` from `low`
        to `high`, and `recall`. Of the other `refits`, `found_again` have a like branch, and
        `agreement` is the share of the rule's rows that they decide as it does.
    tree_rows, rule_rows : ndarray of int
        Positions in `X`. No row or group is in both.
    """

    html: str
    evaluation: Evaluation
    counts: dict[str, pd.DataFrame]
    tree: BaseEstimator
    rules: pd.DataFrame
    tree_rows: np.ndarray
    rule_rows: np.ndarray

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, wholly or not at all."""
        with write_atomically(path) as file:
            file.write(self.html.encode())


def make_report(
    X: TableLike,
    y: ArrayLike,
    *,
    models: BaseEstimator | Mapping[str, BaseEstimator] | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    times: ArrayLike | str | None = None,
    n_folds: int = 5,
    pos_label: Hashable = None,
    objective: str | None = None,
    budget: float | None = None,
    keep_identical: bool = True,
    title: str | None = None,
    min_rows: int = 10,
    n_jobs: int | None = None,
    random_state: params.Seed = 0,
    progress: Callable[[list[Any]], Iterable[Any]] | None = None,
) -> Report:
    """Compare learners on held-out rows, and write it up as one HTML page in plain words.

    The page loads nothing from the network and holds no row of the data.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their classes.
    models : classifier, or dict of them by name, optional
        By default the booster, the distilled tree and `ImbTreeClassifier`. The first of imbtree's
        single trees is shown with its rules. If there is none, the distilled tree is added.
    sample_weight : array-like of shape (n_samples,), optional
        Counts in both fitting and scoring. Weights with a mean below 1 are shown scaled up to it.
    groups : array-like of shape (n_samples,) or str, optional
        Rows that share a value are held out together, as in `evaluate`.
    times : array-like of shape (n_samples,) or str, optional
        Each period is predicted from earlier rows, as in `evaluate`.
    n_folds : int, default=5
        The folds of the cross-validation.
    pos_label : label, optional
        The class to find. It is set in each model that has the parameter. By default it is the
        models' own, or else the class that has the fewest rows.
    objective : str, optional
        Set in each model that has the parameter, as in "top=0.02" or "recall>=0.9".
    budget : float, optional
        The share of the rows that can be looked into, for the page's headline. By default it is
        that of a "top" `objective`, or else 0.05.
    keep_identical : bool, default=True
        Whether to keep identical rows in one fold.
    title : str, optional
        The page's heading. By default it names the positive class.
    min_rows : int, default=10
        The page names no level, and shows no rule or threshold, that rests on fewer rows. For
        levels and rules it counts groups, if there are any.
    n_jobs : int, optional
        How many fits run at once.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the models.
    progress : callable, optional
        Wraps the list of fits, as `tqdm` does. By default a terminal shows a bar.

    Returns
    -------
    Report
        The page, which `save` writes, and the figures behind it.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree.report import make_report
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> make_report(X, y, n_folds=2).save("report.html")
    """
    for library in ("jinja2", "matplotlib"):  # before the long work
        import_extra(library, "report")
    check_min_rows(min_rows)
    aim = read_objective(objective or "gmean")
    if budget is None:
        budget = aim.level if aim.measure == "top" and aim.level < 1 else BUDGET
    seed = random_state if isinstance(random_state, int) else draw_small_seed(random_state)
    learners, tree_name = _choose_learners(models, seed, pos_label=pos_label, objective=objective)
    rows = read_rows(X, y, sample_weight, groups, times)
    bar = _Bar(progress or partial(tqdm, unit="fit", disable=None, leave=False, delay=0.5))
    evaluation = evaluate(
        learners,
        X,
        y,
        sample_weight=sample_weight,
        groups=groups,
        times=times,
        n_folds=n_folds,
        pos_label=pos_label,
        budget=budget,
        keep_identical=keep_identical,
        keep_models=True,
        n_jobs=n_jobs,
        random_state=seed,
        progress=bar.over_folds,
    )
    next(bar.steps)
    sample, learner = rows.sample, learners[tree_name]
    nominal, unit = learner.categorical_features, _weight_of_a_case(sample)
    keys = [str(finding.column) for finding in evaluation.findings if finding.kind == "key"]
    anonymous = anonymize(sample, nominal, keys, min_rows)
    learner = _with_large_leaves(learner, min_rows)
    readable = read_tree(learner, tree_name, evaluation, rows, anonymous.table, min_rows)
    readable.rules[["coverage", "positives"]] /= unit
    counts = _count_each(evaluation, unit, min_rows)
    html = render(
        title=title,
        version=__version__,
        min_rows=min_rows,
        data=_describe_data(sample, nominal, unit, y, groups, times),
        evaluation=evaluation,
        **_describe_learners(evaluation, learners, counts),
        tree={
            "name": tree_name,
            "picture": tree_picture(readable.tree, evaluation.pos_label, readable.least_drawn),
            "rules": readable.rules.to_dict("records"),
            "n_leaves": readable.tree.get_n_leaves(),
            "n_fitted": len(readable.fitted_rows),
            "n_scored": len(readable.scored_rows),
            "blanked": anonymous.blanked,
            "pooled": anonymous.pooled,
            "rare_level": RARE_LEVEL,
        },
    )
    next(bar.steps, None)
    return Report(html, evaluation, counts, *readable[:-1])


class _Bar:
    """One progress bar for the evaluation's fits, with a last step for the tree that is shown."""

    def __init__(self, progress: Callable[[list[Any]], Iterable[Any]]) -> None:
        self.progress = progress

    def over_folds(self, fits: list[Any]) -> Iterator[Any]:
        self.steps = iter(self.progress([*fits, None]))
        return islice(self.steps, len(fits))


def _choose_learners(models: Any, seed: int, **settings: Any) -> tuple[dict[str, Any], str]:
    """Return seeded copies of the models with the settings, and the name of the one to show."""
    if models is None:
        models = {
            "boosting": FoldBoostingClassifier(),
            "distilled": DistilledTreeClassifier(),
            "imbtree": ImbTreeClassifier(),
        }
    learners = name_models(models, seed)
    if not any(isinstance(model, SingleTree) for model in learners.values()):
        name = next(name for name in ("distilled", "distilled tree") if name not in learners)
        learners |= name_models({name: DistilledTreeClassifier()}, seed)
    for key, value in settings.items():
        takers = [model for model in learners.values() if key in model.get_params()]
        for model in takers if value is not None else ():
            model.set_params(**{key: value})
    return learners, next(name for name, model in learners.items() if isinstance(model, SingleTree))


def _with_large_leaves(tree: BaseEstimator, min_rows: int) -> BaseEstimator:
    """Keep a tree from growing leaves that the page could not show. A fraction is left as it is."""
    least = tree.get_params().get("min_samples_leaf", 0)
    return clone(tree).set_params(min_samples_leaf=min_rows) if 1 <= least < min_rows else tree


def _weight_of_a_case(sample: Sample) -> float:
    """Heavy weights may stand for a population. Light ones would count in fractions of a case."""
    return 1.0 if sample.weights is None else min(float(sample.weights.mean()), 1.0)


def _count_each(evaluation: Evaluation, unit: float, min_rows: int) -> dict[str, pd.DataFrame]:
    held, positive = evaluation.held_out, evaluation.positive
    is_positive = held.codes == positive
    if is_positive.all() or not is_positive.any():
        raise ValueError(f"the held-out rows need both {evaluation.pos_label!r} and another class")
    weights = None if held.weights is None else held.weights / unit
    count = partial(threshold_counts, pos_label=True, sample_weight=weights, min_rows=min_rows)
    return {
        name: count(is_positive, result.probabilities[:, positive])
        for name, result in evaluation.results.items()
    }


def _describe_learners(
    evaluation: Evaluation, learners: dict[str, Any], counts: dict[str, pd.DataFrame]
) -> dict[str, Any]:
    results = evaluation.results
    best = max(results, key=lambda name: results[name].metrics["ap"])
    named = {short_name(name): table for name, table in counts.items()}
    chances = {
        short_name(x): counts[x] for x, result in results.items() if result.has_probabilities
    }
    shares = {
        name: result.confusion[:, evaluation.positive].sum() / result.confusion.sum()
        for name, result in results.items()
    }
    return {
        "best": best,
        "held": counts[best].iloc[-1].to_dict(),
        "flagged_shares": shares,
        "kinds": {name: type(model).__name__ for name, model in learners.items()},
        "objectives": {name: getattr(model, "objective", None) for name, model in learners.items()},
        "slider": [{"start": shares[name], "steps": slider_steps(counts[name])} for name in counts],
        "listed": listed_steps(counts[best], evaluation.budget),
        "pictures": {
            "gains": curve_picture(GAINS, named),
            "precision_recall": curve_picture(PRECISION_RECALL, named),
            "calibration": curve_picture(CALIBRATION, chances),
        },
    }


def _describe_data(
    sample: Sample, nominal: Any, unit: float, y: Any, groups: Any, times: Any
) -> dict[str, Any]:
    (schema, columns), listed = learn_columns(sample.table, nominal), []
    for j in range(min(len(schema), _MAX_COLUMNS)):
        values: Any = columns[j] if isinstance(columns, list) else columns[:, [j]]
        values = values.data if sparse.issparse(values) else values
        column = schema[j]
        n_gaps = np.count_nonzero(values < 0 if column.kind == "nominal" else np.isnan(values))
        listed.append((column.name, column.kind, len(column.levels), n_gaps / len(sample.labels)))
    classes, codes = np.unique(sample.labels, return_inverse=True)
    sizes = np.bincount(codes, sample.weights) / unit
    return {
        "unit": unit,
        "n_rows": len(sample.labels),
        "n_columns": len(schema),
        "n_groups": None if sample.groups is None else int(sample.groups.max()) + 1,
        "is_weighted": sample.weights is not None,
        "class_sizes": dict(zip(classes.tolist(), sizes.tolist(), strict=True)),
        "columns": listed,
        "target": getattr(y, "name", None),
        "group": groups if isinstance(groups, str) else getattr(groups, "name", None),
        "time": times if isinstance(times, str) else getattr(times, "name", None),
    }
