"""What any fit to a Dask frame starts from: its layout, and the memory of the workers."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from imbtree._holdout import check_pair, find_small_classes, read_objective
from imbtree._utils import params
from imbtree._utils.extras import import_extra
from imbtree.dask import _partitions as tasks
from imbtree.dask._summary import Roles, merge_summaries, summarize_partition
from imbtree.ensemble import FoldVotingClassifier, nominal_features
from imbtree.tree import stray_probe, without_strays

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

dask = import_extra("dask", "dask")
dd = import_extra("dask.dataframe", "dask")
distributed = import_extra("distributed", "dask")

SAMPLE_ROWS = 200_000  # for a search, unless that leaves too few rare rows
_FOLD_COPIES = 8  # a thread's memory over the largest table that it may be given
_ROW_OVERHEAD = 64  # bytes of positions, labels and ranks, which dominate in a narrow table
_FAN_IN = 8  # summaries that one task merges


class Job:
    """The passes over the frame that every fit makes: the summary, and samples of its rows."""

    def __init__(self, estimator: tasks.Ensemble, frame: "DataFrame", roles: Roles) -> None:
        self.model = clone(estimator).set_params(n_jobs=None)  # Dask runs tasks side by side
        self.estimator = estimator
        objective = read_objective(estimator.objective, estimator.class_weight)
        self.rng = np.random.default_rng(params.draw_seed(estimator.random_state))
        partitions = frame.to_delayed()
        self._survey(partitions, roles)
        self.classes = self.layout.targets.classes
        if strays := self._find_strays():
            self._survey(partitions, roles._replace(strays=strays))
        layout = self.layout
        check_pair(objective, len(layout.targets.classes))
        if layout.n_unlabelled:
            message = f"{layout.n_unlabelled:,} row(s) have no class in {roles.target!r}"
            warnings.warn(f"{message}, and are left out.", stacklevel=3)

    def _survey(self, partitions: list[Any], roles: Roles) -> None:
        self.layout = layout = _find_layout(partitions, roles, self.model)
        self.partitions = {i: part for i, part in enumerate(partitions) if layout.counts[i].any()}
        self.shared_layout = put_once(layout)
        self.max_rows = int(_thread_memory() / _FOLD_COPIES / (layout.row_bytes + _ROW_OVERHEAD))

    def _find_strays(self) -> tuple[Any, ...]:
        """Return the labels that a local fit leaves out, judged against a sample of the others."""
        layout, totals = self.layout, self.layout.targets.totals
        if len(totals) < 3 or not (is_small := find_small_classes(totals)).any():
            return ()
        rate = min(min(SAMPLE_ROWS, self.max_rows) / layout.sizes.sum(), 1)
        quotas = np.where(is_small, layout.sizes, np.ceil(layout.sizes * rate)).astype(int)
        sample = self._sample(quotas, seed=0).compute()
        targets, nominal = layout.targets_of(sample), _nominal_features(self.model)
        X = layout.roles.features(sample)
        kept = without_strays(self.model, X, targets, lambda: stray_probe(nominal))
        is_stray = ~np.isin(targets.classes, kept.classes)[targets.codes]
        return tuple(sample[layout.roles.target][is_stray].unique())

    def _sample(self, quotas: np.ndarray, seed: int) -> Any:
        task = dask.delayed(tasks.sample_rows)
        pieces = [
            task(partition, i, self.shared_layout, quotas, seed)
            for i, partition in self.partitions.items()
            if self.layout.counts[i, quotas > 0].any()
        ]
        return dask.delayed(pd.concat)(pieces)

    def _seed(self) -> int:
        return int(self.rng.integers(2**31))


def _find_layout(partitions: list[Any], roles: Roles, model: tasks.Ensemble) -> tasks.Layout:
    target, nominal = roles.target, put_once(_nominal_features(model))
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


def find_client() -> Any:
    """Return the cluster's client, or None if Dask is set to compute in this process."""
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, distributed.Client) else None


def _thread_memory() -> float:
    """Return the bytes that a thread has on the poorest worker, or here if there is no cluster."""
    if (client := find_client()) is None:
        return distributed.system.MEMORY_LIMIT / dask.system.CPU_COUNT
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    limits = [(worker["memory_limit"] or 2**63) / worker["nthreads"] for worker in workers]
    return min(limits, default=2**63)


def put_once(value: Any) -> Any:
    """Put a value in the graph once, however many tasks use it."""
    return dask.delayed(value, traverse=False)


def _nominal_features(model: tasks.Ensemble) -> Any:
    is_vote = isinstance(model, FoldVotingClassifier)
    return nominal_features(model) if is_vote else model.categorical_features
