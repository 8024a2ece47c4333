"""The fold-voting ensemble on a Dask DataFrame that no one process could hold."""

import math
import warnings
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from imbtree._holdout import find_small_classes
from imbtree._utils import params
from imbtree._utils.extras import import_extra
from imbtree.dask import _partitions as tasks
from imbtree.dask._objects import with_own_objects
from imbtree.dask._summary import Roles, merge_summaries, summarize_partition
from imbtree.ensemble import (
    ENOUGH_HELD_OUT,
    HEAVY,
    MAX_RARE_ROWS,
    SHARES,
    FoldVotingClassifier,
    SearchResult,
    count_members,
    count_parts,
    is_own_tree,
    needs_search,
    no_search,
    nominal_features,
    set_fitted,
)
from imbtree.tree import stray_probe, without_strays

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

dask = import_extra("dask", "dask")
dd = import_extra("dask.dataframe", "dask")
distributed = import_extra("distributed", "dask")


_SEARCH_ROWS = 200_000  # in the search's sample, unless that leaves too few rare rows
_FOLD_COPIES = 8  # a thread's memory over the largest fold that it may be given
_ROW_OVERHEAD = 64  # bytes of positions, labels and ranks, which dominate in a narrow table
_FAN_IN = 8  # summaries that one task merges
_MIN_TASK_ROWS = 50_000  # dealt rows that repay a task of their own


def fit_folds(
    estimator: FoldVotingClassifier,
    frame: "DataFrame",
    *,
    target: Hashable,
    sample_weight: Hashable | None = None,
) -> FoldVotingClassifier:
    """Return a copy of the ensemble, fitted on the current Dask cluster or scheduler.

    Minority rows go to every worker. The others are dealt at random into folds on the workers,
    and never gathered. The minority rows and one fold must fit in a worker.

    Parameters
    ----------
    estimator : FoldVotingClassifier
        With any member and settings. The same `random_state` and partitions give the same model.
    frame : dask.dataframe.DataFrame
        The features and the class, in any order of rows. It is read up to three times.
    target : str
        The class column. Rows that have no class are left out, with a warning.
    sample_weight : str, optional
        The column of weights, which mean what the estimator's `weight_kind` says.

    Returns
    -------
    FoldVotingClassifier
        An ordinary fitted ensemble. `estimators_samples_` holds row positions in `frame`.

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
    if not isinstance(estimator, FoldVotingClassifier):
        raise TypeError(
            f"estimator must be a FoldVotingClassifier, got {type(estimator).__name__}."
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
    job = _Job(estimator, frame, Roles(target, sample_weight, is_frequency))
    search = job.search()
    n_parts = job.count_parts(search.share)
    n_members = count_members(estimator, job.layout.targets.totals, n_parts)
    fitted = job.fit_members(search, n_parts, n_members)
    members, samples = map(list, zip(*fitted, strict=True))
    for member in filter(is_own_tree, members):
        member.schema_ = job.schema
    model = clone(estimator)
    set_fitted(
        model, job.schema, job.layout.targets, members, samples, n_parts, search, job.classes
    )
    return model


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
    return frame.map_partitions(tasks.predict_rows, _share(model), _share(meta), meta=meta)


class _Job:
    """One fit's passes over the frame: the summary, the search's sample, and the folds."""

    def __init__(self, estimator: FoldVotingClassifier, frame: "DataFrame", roles: Roles) -> None:
        self.model = clone(estimator).set_params(n_jobs=None)  # Dask runs the members side by side
        self.rng = np.random.default_rng(params.draw_seed(estimator.random_state))
        partitions = frame.to_delayed()
        self._survey(partitions, roles)
        self.classes = self.layout.targets.classes
        if strays := self._find_strays():
            self._survey(partitions, roles._replace(strays=strays))
        layout, heaviest = self.layout, self.layout.heaviest
        if roles.is_frequency and heaviest >= 2 and heaviest > HEAVY * layout.targets.totals.min():
            raise ValueError(
                f"One row stands for {heaviest:g} rows, over {HEAVY:.0%} of the rarest class, and "
                "Dask deals rows whole. Split the heavy rows, or call the model's own fit."
            )
        if layout.n_unlabelled:
            message = f"{layout.n_unlabelled:,} row(s) have no class in {roles.target!r}"
            warnings.warn(f"{message}, and are left out.", stacklevel=3)
        self.schema = layout.schema(self.model)

    def _survey(self, partitions: list[Any], roles: Roles) -> None:
        self.layout = layout = _find_layout(partitions, roles, self.model)
        self.partitions = {i: part for i, part in enumerate(partitions) if layout.counts[i].any()}
        self.shared_layout = _share(layout)
        self.max_rows = int(_thread_memory() / _FOLD_COPIES / (layout.row_bytes + _ROW_OVERHEAD))

    def _find_strays(self) -> tuple[Any, ...]:
        """Return the labels that a local fit leaves out, judged against a sample of the others."""
        layout, totals = self.layout, self.layout.targets.totals
        if len(totals) < 3 or not (is_small := find_small_classes(totals)).any():
            return ()
        rate = min(min(_SEARCH_ROWS, self.max_rows) / layout.sizes.sum(), 1)
        quotas = np.where(is_small, layout.sizes, np.ceil(layout.sizes * rate)).astype(int)
        sample = self._sample(quotas, seed=0).compute()
        targets, nominal = layout.targets_of(sample), nominal_features(self.model)
        X = layout.roles.features(sample)
        kept = without_strays(self.model, X, targets, lambda: stray_probe(nominal))
        is_stray = ~np.isin(targets.classes, kept.classes)[targets.codes]
        return tuple(sample[layout.roles.target][is_stray].unique())

    def count_parts(self, share: float) -> np.ndarray:
        return count_parts(self.layout.targets.totals, self.layout.sizes.tolist(), share)

    def search(self) -> SearchResult:
        """Find the share and calibrate. A share whose folds are too large gives way to the next."""
        asked = self.model.minority_share
        self._check_fold(self._fold_rows(max(SHARES) if isinstance(asked, str) else asked))
        search = self._search_sample(asked)
        if self._fold_rows(search.share) <= self.max_rows:
            return search
        share = min(share for share in SHARES if self._fold_rows(share) <= self.max_rows)
        return self._search_sample(share)._replace(results=search.results)

    def fit_members(
        self, search: SearchResult, n_parts: np.ndarray, n_members: int
    ) -> list[tuple[Any, np.ndarray]]:
        """Return each member and its rows' positions."""
        # A task, not a scattered value, so that it outlives the workers that hold it.
        shared = self._sample(np.where(n_parts == 1, self.layout.sizes, 0), self._seed())
        folds = self._deal(n_parts, n_members) if n_parts.max() > 1 else [None] * n_members
        model, found, task = _share(self.model), _share(search), dask.delayed(tasks.fit_member)
        members = [
            task(model, found, self.shared_layout, shared, fold, self._seed()) for fold in folds
        ]
        return _collect(members)

    def _search_sample(self, share: float | str) -> SearchResult:
        sizes = self.layout.sizes
        # One rate for every class, since calibration and thresholds depend on the base rate.
        wanted = max(_SEARCH_ROWS / sizes.sum(), MAX_RARE_ROWS / sizes.min())
        rate = min(wanted, self.max_rows / sizes.sum(), 1)
        quotas = np.ceil(sizes * rate).astype(int)
        if not needs_search(self.model) or quotas.min() < min(sizes.min(), ENOUGH_HELD_OUT):
            return no_search(share)
        model = _share(clone(self.model).set_params(minority_share=share))
        task = dask.delayed(tasks.search_sample)
        sample = self._sample(quotas, self._seed())
        return task(model, sample, self.shared_layout, self._seed()).compute()

    def _sample(self, quotas: np.ndarray, seed: int) -> Any:
        task = dask.delayed(tasks.sample_rows)
        pieces = [
            task(partition, i, self.shared_layout, quotas, seed)
            for i, partition in self.partitions.items()
            if self.layout.counts[i, quotas > 0].any()
        ]
        return dask.delayed(pd.concat)(pieces)

    def _deal(self, n_parts: np.ndarray, n_members: int) -> list[Any]:
        """Shuffle the classes that are cut into parts, to one partition for each member."""
        task, seed, pieces = dask.delayed(tasks.deal_rows), self._seed(), []
        copies = np.where(n_parts > 1, n_members / n_parts, 0)
        for i, partition in self.partitions.items():
            # Tasks share out the deals, so that none returns much more than a partition.
            counts = self.layout.counts[i]
            n_tasks = math.ceil(counts @ copies / max(counts.sum(), _MIN_TASK_ROWS))
            pieces += [
                task(partition, i, self.shared_layout, n_parts, n_members, deals, seed)
                for deals in (slice(first, None, n_tasks) for first in range(n_tasks))
            ]
        meta = tasks.address(self.layout.examples.iloc[:0], np.empty(0, int))
        # Dask would otherwise turn a column of objects into text, whatever they are.
        with dask.config.set({"dataframe.convert-string": False}):
            dealt = dd.from_delayed(pieces, meta, verify_meta=False)
            # The default shuffle keeps buffers that a small worker cannot spill, and stalls it.
            divisions = list(range(n_members + 1))
            folds = dealt.set_index(tasks.MEMBER, divisions=divisions, shuffle_method="tasks")
            return folds.to_delayed()

    def _fold_rows(self, share: float) -> int:
        return int(np.ceil(self.layout.sizes / self.count_parts(share)).sum())

    def _check_fold(self, n_rows: int) -> None:
        if n_rows > self.max_rows:
            n_rare = self.layout.sizes.min()
            remedy = "raise minority_share" if n_rare < self.max_rows else "sample the frame"
            raise MemoryError(
                f"A fold needs {n_rows:,} rows, {n_rare:,} of them of the rarest class, "
                f"but a worker's thread has the memory to fit {self.max_rows:,}. Give the workers "
                f"more memory or fewer threads, drop columns, or {remedy}."
            )

    def _seed(self) -> int:
        return int(self.rng.integers(2**31))


def _find_layout(partitions: list[Any], roles: Roles, model: FoldVotingClassifier) -> tasks.Layout:
    target, nominal = roles.target, _share(nominal_features(model))
    summaries = [dask.delayed(summarize_partition)(part, roles, nominal) for part in partitions]
    while len(summaries) > 1:
        groups = (summaries[i : i + _FAN_IN] for i in range(0, len(summaries), _FAN_IN))
        summaries = [dask.delayed(merge_summaries)(group, roles, nominal) for group in groups]
    stats, examples = summaries[0].compute()
    if examples is None:
        raise ValueError(
            f"The frame has no row with a class in the column {target!r} and a weight."
        )
    return tasks.Layout(stats, examples, roles, model.pos_label)


def _collect(results: list[Any]) -> list[Any]:
    """Fetch results as they finish. Asked for all at once, a worker loads all that it spilled."""
    if (client := _client()) is None:
        return list(dask.compute(*results))
    futures, values = client.compute(results), {}
    try:
        for future in distributed.as_completed(futures):
            values[future.key] = future.result()
            future.release()
        return [values[future.key] for future in futures]
    finally:
        client.cancel([future for future in futures if future.key not in values])


def _client() -> Any:
    """Return the cluster's client, or None if Dask is set to compute in this process."""
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, distributed.Client) else None


def _thread_memory() -> float:
    """Return the bytes that a thread has on the poorest worker, or here if there is no cluster."""
    if (client := _client()) is None:
        return distributed.system.MEMORY_LIMIT / dask.system.CPU_COUNT
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    limits = [(worker["memory_limit"] or 2**63) / worker["nthreads"] for worker in workers]
    return min(limits, default=2**63)


def _share(value: Any) -> Any:
    """Put a value in the graph once, however many tasks use it."""
    return dask.delayed(value, traverse=False)


def _open_frame(frame: "DataFrame") -> "DataFrame":
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(
            f"frame must be a Dask DataFrame, got {type(frame).__module__}.{type(frame).__name__}. "
            "For a table in memory, call the model's own methods."
        )
    return with_own_objects(frame)
