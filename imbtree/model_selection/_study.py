"""How classifiers fare as the positive class gets rarer: Potolea and Lemnaru's experiment."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from imbtree._data import TableLike, Targets, find_class
from imbtree._holdout import (
    Sample,
    Split,
    fit_sample,
    fold_splits,
    predict_rows,
    read_sample,
    rows_by_class,
    run_splits,
    scored_positive,
)
from imbtree._utils import params
from imbtree._utils.estimators import seeded
from imbtree.ensemble import FoldVotingClassifier
from imbtree.metrics import has_scores, score_all
from imbtree.model_selection._baselines import on_raw_tables
from imbtree.model_selection._study_plot import draw_curves
from imbtree.tree import C45Classifier, ImbTreeClassifier, mark_strays

if TYPE_CHECKING:
    from matplotlib.figure import Figure


RATIOS = (1, 2, 5, 10, 20, 50, 100)
_COUNTS = ["tp", "fn", "fp", "tn"]
_RANKING = ["auc", "ap"]
_MIN_ROWS = 2  # on each side: one to train on and one to test


def ir_sweep(
    models: Mapping[str, BaseEstimator],
    X: TableLike,
    y: ArrayLike,
    *,
    ratios: Iterable[float] | None = None,
    n_folds: int = 10,
    pos_label: Hashable = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> pd.DataFrame:
    """Cross-validate classifiers at several imbalance ratios, all on the same rows and folds.

    The IR is the number of negative rows over the number of positive ones. With more than two
    classes the models learn them all, and are scored on the positive class against the rest.

    Parameters
    ----------
    models : dict
        Unfitted classifiers, by name.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The table, which the models get as it is.
    y : array-like of shape (n_samples,)
        The classes.
    ratios : iterable of float, optional
        Positive rows are dropped to reach an IR above the table's own, and negative rows for one
        below it. By default: the table's own and those of 2, 5, 10, 20, 50 and 100 above it, or
        all from 1 up if fewer than two are above it. Any that the table is too small for is left
        out of the default.
    n_folds : int, default=10
        Lowered where fewer positive rows are left, so that every fold tests one.
    pos_label : label, optional
        The positive class. By default the rarest, passing over a stray one of a row or two.
    n_jobs : int, optional
        Processes for the fits. The result does not depend on it.
    random_state : int or RandomState, optional
        Seeds the undersampling, the folds, and any model whose own `random_state` is None.
    progress : callable, optional
        Called after each fit with the number done and the number in all.

    Returns
    -------
    DataFrame
        A row for each `model`, `ir` and `fold`, with the metrics of `metrics.score_all` and the
        counts `tp`, `fn`, `fp` and `tn`. Precision is NaN where nothing was predicted positive.
        `pool_folds` sums it up.

    See Also
    --------
    pool_folds : Sums up the result.
    plot_sweep : Draws it.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import ImbTreeClassifier, study
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> results = study.ir_sweep({"tree": ImbTreeClassifier()}, X, y, ratios=[2, 10], n_folds=3)
    >>> results["fold"].nunique(), len(results)
    (3, 6)
    """
    _check_arguments(models, n_folds)
    _, targets, sample = read_sample(X, y)
    targets = mark_strays(X, targets, pos_label)
    rng = np.random.default_rng(params.draw_seed(random_state))
    sampler = _Sampler(targets, pos_label, rng)
    ratios = sampler.default_ratios() if ratios is None else sorted(set(map(float, ratios)))
    if not ratios:
        raise ValueError("ratios is empty. Give at least one IR, or None for the default.")
    splits = {ir: sampler.splits(ir, n_folds) for ir in ratios}
    seed = int(rng.integers(2**31))
    score = partial(_score_fold, targets.classes, sampler.label)
    jobs = [
        (partial(score, seeded(model, seed + k), {"model": name, "ir": ir, "fold": k}), split)
        for name, model in models.items()
        for ir in ratios
        for k, split in enumerate(splits[ir])
    ]
    rows = []
    for row in run_splits(jobs, sample, n_jobs, prefer="processes"):
        rows.append(row)
        if progress:
            progress(len(rows), len(jobs))
    return pd.DataFrame(rows)


def pool_folds(results: pd.DataFrame) -> pd.DataFrame:
    """Sum up a sweep, with a row for each `model`, `ir` and `metric`.

    The `value` is that of the folds' summed counts, since a mean over folds that hold one or two
    positive rows misstates precision, the F-scores and the G-means. For auc and ap it is the
    mean. The `error` is the jackknife standard error over the folds.

    Parameters
    ----------
    results : DataFrame
        The result of `ir_sweep`.

    Returns
    -------
    DataFrame
        The columns `model`, `ir`, `metric`, `value` and `error`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import ImbTreeClassifier, study
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> results = study.ir_sweep({"tree": ImbTreeClassifier()}, X, y, ratios=[2, 10], n_folds=3)
    >>> list(study.pool_folds(results))
    ['model', 'ir', 'metric', 'value', 'error']
    """
    rows = []
    for (model, ir), folds in results.groupby(["model", "ir"], sort=False):
        cells, n = folds[_COUNTS + _RANKING].to_numpy(float), len(folds)
        total = cells.sum(axis=0)
        replicates = pd.DataFrame([_pooled(total - fold, n - 1) for fold in cells if n > 1])
        errors = replicates.std(ddof=0) * math.sqrt(n - 1)
        for metric, value in _pooled(total, n).items():
            rows.append((model, ir, metric, value, errors.get(metric, math.nan)))
    return pd.DataFrame(rows, columns=["model", "ir", "metric", "value", "error"])


def plot_sweep(
    results: pd.DataFrame, metrics: str | Sequence[str] = ("tpr", "precision", "gmean")
) -> "Figure":
    """Plot metrics against log IR, with a band of one standard error, and return the Figure.

    Parameters
    ----------
    results : DataFrame
        From `ir_sweep`, or already summed up as by `pool_folds`.
    metrics : str or sequence of str
        Each gets a panel. The default gives the paper's Figures 1 to 3.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each metric.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import ImbTreeClassifier, study
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> results = study.ir_sweep({"tree": ImbTreeClassifier()}, X, y, ratios=[2, 10], n_folds=3)
    >>> study.plot_sweep(results, ["tpr", "precision"]).savefig("study.png")
    """
    curves = results if "metric" in results else pool_folds(results)
    metrics, known = [metrics] if isinstance(metrics, str) else metrics, curves["metric"].unique()
    if not len(metrics) or set(metrics) - set(known):
        raise ValueError(f"metrics must be among {', '.join(known)}. Got {metrics!r} instead.")
    return draw_curves(curves, metrics)


def paper_learners() -> dict[str, Any]:
    """Return the paper's six learners and imbtree's three, by name. All take raw tables.

    The six are scikit-learn's nearest to Weka's IBk, J48, SMO, MultilayerPerceptron, NaiveBayes
    and AdaBoostM1 at their defaults.

    Returns
    -------
    dict
        Unfitted classifiers, as `ir_sweep` takes them.

    Examples
    --------
    >>> from imbtree.study import paper_learners
    >>> list(paper_learners())
    ['kNN', 'CART', 'SVM', 'MLP', 'NB', 'AdaBoost', 'C4.5', 'ImbTree', 'FoldVoting']
    """
    # Imported late, since they bring in much of scikit-learn.
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import LinearSVC
    from sklearn.tree import DecisionTreeClassifier

    counterparts = {
        "kNN": KNeighborsClassifier(n_neighbors=1),
        "CART": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2),
        "SVM": LinearSVC(loss="hinge"),
        "MLP": MLPClassifier(hidden_layer_sizes=(10,), activation="tanh", solver="lbfgs"),
        # With the default smoothing, a level that a class never had would rule that class out.
        "NB": GaussianNB(var_smoothing=1e-3),
        "AdaBoost": AdaBoostClassifier(n_estimators=10),
    }
    return {name: on_raw_tables(model) for name, model in counterparts.items()} | {
        "C4.5": C45Classifier(),
        "ImbTree": ImbTreeClassifier(),
        "FoldVoting": FoldVotingClassifier(),
    }


class _Sampler:
    """Thins a table to an IR. Rows leave in one order, so a higher IR keeps a subset."""

    def __init__(self, targets: Targets, pos_label: Hashable, rng: np.random.Generator) -> None:
        classes = targets.classes.tolist()
        if len(classes) < 2:
            raise ValueError(f"y has only the class {classes[0]!r}, and a study needs two.")
        self.label = classes[scored_positive(targets)] if pos_label is None else pos_label
        shuffled = [rng.permutation(rows) for rows in rows_by_class(targets.codes)]
        self.positives = shuffled.pop(find_class(targets.classes, self.label))
        if len(self.positives) < _MIN_ROWS:
            raise ValueError(
                f"The positive class {self.label!r} has only one row, too few to cross-validate."
            )
        self.negatives = np.concatenate(shuffled)
        self.ir = len(self.negatives) / len(self.positives)

    def default_ratios(self) -> list[float]:
        above = [ratio for ratio in RATIOS if ratio > self.ir]
        ratios = above if len(above) > 1 else RATIOS
        # A ratio that keeps the same rows as the table's own would repeat it.
        usable = {self._sizes(ir): ir for ir in ratios if min(self._sizes(ir)) >= _MIN_ROWS}
        return sorted(map(float, (usable | {self._sizes(self.ir): self.ir}).values()))

    def splits(self, ir: float, n_folds: int) -> list[Split]:
        """Return the folds of the rows that are kept at an IR."""
        if not 0 < ir < math.inf:
            raise ValueError(f"ratios must be positive and finite. Got {ir} instead.")
        n_positives, n_negatives = sizes = self._sizes(ir)
        if min(sizes) < _MIN_ROWS:
            raise ValueError(
                f"An IR of {ir:g} leaves {n_positives} row(s) of the class {self.label!r} and "
                f"{n_negatives} of the others. Cross-validation needs {_MIN_ROWS} of each."
            )
        # The negatives lie class by class, so even steps keep the classes' shares.
        steps = np.arange(n_negatives) * len(self.negatives) // n_negatives
        folds = np.full(len(self.positives) + len(self.negatives), -1, np.int32)
        for rows in (self.positives[:n_positives], self.negatives[steps]):
            folds[rows] = np.arange(len(rows)) % min(n_folds, *sizes)
        kept = np.flatnonzero(folds >= 0)
        return [(kept[train], kept[test]) for train, test in fold_splits(folds[kept])]

    def _sizes(self, ir: float) -> tuple[int, int]:
        if ir >= self.ir:
            return round(len(self.negatives) / ir), len(self.negatives)
        return len(self.positives), round(len(self.positives) * ir)


def _score_fold(
    classes: np.ndarray,
    label: Hashable,
    model: BaseEstimator,
    key: dict[str, Any],
    train: Sample,
    test: Sample,
) -> dict[str, Any]:
    """Return a row of the results, which starts with `key`."""
    try:
        model = fit_sample(clone(model), train)
        codes, scores = predict_rows(model, test.table, classes, has_scores(model))
    except Exception as error:
        error.add_note("In the model {model!r} at an IR of {ir:g}, fold {fold}.".format(**key))
        raise
    truth, found = test.labels == label, classes[codes] == label
    ranks = scores[:, classes.tolist().index(label)] if has_scores(model) else None
    counts = np.bincount(2 * ~truth + ~found, minlength=4).tolist()
    metrics = score_all(truth, found, ranks, pos_label=True, zero_division=math.nan)
    return key | metrics | dict(zip(_COUNTS, counts, strict=True))


def _check_arguments(models: Any, n_folds: Any) -> None:
    if not (isinstance(models, Mapping) and models):
        raise ValueError('models must be a dict of classifiers, such as {"tree": C45Classifier()}.')
    for name, model in models.items():
        if not params.CLASSIFIER.contains(model):
            raise ValueError(f"The model {name!r} must be {params.CLASSIFIER.description}.")
    if not params.integer(2).contains(n_folds):
        raise ValueError(f"n_folds must be an integer of at least 2. Got {n_folds!r} instead.")


def _pooled(sums: np.ndarray, n_folds: int) -> dict[str, float]:
    """Return every metric, from some folds' sums of the four counts and the two ranking metrics."""
    scores = score_all(
        [1, 1, 0, 0], [1, 0, 1, 0], pos_label=1, sample_weight=sums[:4], zero_division=math.nan
    )
    return scores | dict(zip(_RANKING, sums[4:] / n_folds, strict=True))
