"""Fitting and predicting on a Dask DataFrame that no one process could hold."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from imbtree._utils import params
from imbtree.dask._boosting import BoostingJob
from imbtree.dask._job import dd, put_once
from imbtree.dask._objects import with_own_objects
from imbtree.dask._partitions import Ensemble, predict_rows
from imbtree.dask._summary import Roles
from imbtree.dask._voting import VotingJob
from imbtree.ensemble import FoldVotingClassifier

if TYPE_CHECKING:
    from dask.dataframe import DataFrame


def fit_folds(
    estimator: Ensemble,
    frame: "DataFrame",
    *,
    target: Hashable,
    sample_weight: Hashable | None = None,
) -> Ensemble:
    """Return a copy of the ensemble, fitted on the current Dask cluster or scheduler.

    For the vote, minority rows go to every worker. The others are dealt at random into folds on
    the workers, and never gathered. The minority rows and one fold must fit in a worker.

    For the booster, one worker gets the minority rows and as many others as it has the memory to
    fit. Hard rows are drawn more often, and weights keep the probabilities at the true base rate.

    Parameters
    ----------
    estimator : FoldVotingClassifier or FoldBoostingClassifier
        With any settings. The same `random_state` and partitions give the same model.
    frame : dask.dataframe.DataFrame
        The features and the class, in any order of rows. It is read up to three times.
    target : str
        The class column. Rows that have no class are left out, with a warning.
    sample_weight : str, optional
        The column of weights, which mean what the estimator's `weight_kind` says.

    Returns
    -------
    FoldVotingClassifier or FoldBoostingClassifier
        An ordinary fitted ensemble. A vote's `estimators_samples_` holds row positions in `frame`.

    See Also
    --------
    predict_partitions : Predicts for a Dask frame.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import FoldVotingClassifier
    >>> from imbtree.dask import fit_folds
    >>> frame = dd.from_pandas(load_breast_cancer(as_frame=True).frame, npartitions=2)
    >>> model = fit_folds(FoldVotingClassifier(n_rounds=2), frame, target="target")
    >>> model.classes_
    array([0, 1])
    """
    if not isinstance(estimator, Ensemble):
        raise TypeError(
            "estimator must be a FoldVotingClassifier or a FoldBoostingClassifier, "
            f"got {type(estimator).__name__}."
        )
    params.check_params(estimator)
    frame = _open_frame(frame)
    others = list(frame.columns)
    for name, column in ("target", target), ("sample_weight", sample_weight):
        if column is not None or name == "target":
            if not isinstance(column, Hashable) or others.count(column) != 1:
                raise ValueError(f"{name}={column!r:.60} must name one of the columns {others}.")
            others.remove(column)

    is_frequency = estimator.weight_kind == "frequency"
    job = VotingJob if isinstance(estimator, FoldVotingClassifier) else BoostingJob
    return job(estimator, frame, Roles(target, sample_weight, is_frequency)).fit()


def predict_partitions(model: BaseEstimator, frame: "DataFrame") -> "DataFrame":
    """Return a lazy frame of `prediction` and a `p_<class>` for each class, indexed as `frame`.

    Parameters
    ----------
    model : classifier
        Any fitted one that has `predict_proba`. Each worker gets it once.
    frame : dask.dataframe.DataFrame
        imbtree's models pick their columns by name, so the class and other columns may stay.

    Returns
    -------
    dask.dataframe.DataFrame
        The answers, with the partitions of `frame`.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import ImbTreeClassifier
    >>> from imbtree.dask import predict_partitions
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = ImbTreeClassifier().fit(X, y)
    >>> list(predict_partitions(model, dd.from_pandas(X, npartitions=2)).compute())
    ['prediction', 'p_0', 'p_1']
    """
    check_is_fitted(model)
    frame = _open_frame(frame)
    empty = dd.utils.make_meta(frame)
    columns = {f"p_{label}": np.empty(0) for label in model.classes_.tolist()}
    labels = pd.Series(model.classes_).array[:0]
    meta = pd.DataFrame({"prediction": labels, **columns}, empty.index)
    return frame.map_partitions(predict_rows, put_once(model), put_once(meta), meta=meta)


def _open_frame(frame: "DataFrame") -> "DataFrame":
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(
            f"frame must be a Dask DataFrame, got {type(frame).__module__}.{type(frame).__name__}. "
            "For a table in memory, call the model's own methods."
        )
    return with_own_objects(frame)
