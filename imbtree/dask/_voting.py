"""The fold-voting ensemble on a Dask frame."""

import copy
import math
from typing import Any

import numpy as np
from sklearn.base import clone

from imbtree._holdout import ENOUGH_POSITIVES, Curve, cross_fitted_curve, read_objective
from imbtree.dask import _partitions as tasks
from imbtree.dask._job import SAMPLE_ROWS, Job, dask, dd, distributed, find_client, put_once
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
    set_fitted,
)

_MIN_TASK_ROWS = 50_000  # dealt rows that repay a task of their own


class VotingJob(Job):
    """Searches on a sample, and then deals the rows into folds."""

    def fit(self) -> FoldVotingClassifier:
        layout, heaviest = self.layout, self.layout.heaviest
        n_rare = layout.targets.totals.min()
        if layout.roles.is_frequency and heaviest >= 2 and heaviest > HEAVY * n_rare:
            raise ValueError(
                f"One row stands for {heaviest:g} rows, over {HEAVY:.0%} of the rarest class, and "
                "Dask deals rows whole. Split the heavy rows, or call the model's own fit."
            )
        search = self.search()
        if read_objective(self.estimator.objective).measure:
            search = search._replace(curve=self._cross_fit(search))
        return self._fit_found(self.estimator, search, self.classes)

    def _cross_fit(self, search: SearchResult) -> Curve | None:
        """Score a sample by ensembles of the rest of the frame, as a target needs.

        Ensembles of the sample alone would have smaller trees, and so other scores.
        """
        layout, sizes = self.layout, self.layout.sizes
        rate = self._sample_rate(ENOUGH_POSITIVES / sizes[layout.targets.positive])
        sample = self._sample(np.ceil(sizes * rate).astype(int), seed=0).compute()
        targets, task = layout.targets_of(sample), dask.delayed(tasks.drop_rows)
        template = clone(self.model).set_params(objective="gmean")

        def refit(_: np.ndarray, scored: np.ndarray) -> np.ndarray:
            held, rest = sample.iloc[scored], copy.copy(self)
            rest.rng = np.random.default_rng(
                0
            )  # or the final members would depend on the objective
            positions, parts = put_once(held.index.to_numpy()), self.partitions.items()
            rest._survey([task(p, layout.starts[i], positions) for i, p in parts], layout.roles)
            model = rest._fit_found(template, search, targets.classes)
            return model.predict_proba(layout.roles.features(held))

        costs = read_objective("gmean").costs(targets.masses)
        return cross_fitted_curve(refit, targets, np.arange(len(sample)), None, costs)

    def _fit_found(
        self, estimator: FoldVotingClassifier, search: SearchResult, classes: np.ndarray
    ) -> FoldVotingClassifier:
        layout = self.layout
        schema, n_parts = layout.schema(self.model), self.count_parts(search.share)
        n_members = count_members(self.model, layout.targets.totals, n_parts)
        fitted = self.fit_members(search, n_parts, n_members)
        members, samples = map(list, zip(*fitted, strict=True))
        for member in filter(is_own_tree, members):
            member.schema_ = schema
        model = clone(estimator)
        set_fitted(model, schema, layout.targets, members, samples, n_parts, search, classes)
        return model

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
        model, found, task = put_once(self.model), put_once(search), dask.delayed(tasks.fit_member)
        members = [
            task(model, found, self.shared_layout, shared, fold, self._seed()) for fold in folds
        ]
        return _collect(members)

    def _sample_rate(self, least: float) -> float:
        """One rate for every class, since calibration and thresholds depend on the base rate."""
        n_rows = self.layout.sizes.sum()
        return min(max(SAMPLE_ROWS / n_rows, least), self.max_rows / n_rows, 1)

    def _search_sample(self, share: float | str) -> SearchResult:
        sizes = self.layout.sizes
        quotas = np.ceil(sizes * self._sample_rate(MAX_RARE_ROWS / sizes.min())).astype(int)
        if not needs_search(self.model) or quotas.min() < min(sizes.min(), ENOUGH_HELD_OUT):
            return no_search(share)
        model = put_once(clone(self.model).set_params(minority_share=share))
        task = dask.delayed(tasks.search_sample)
        sample = self._sample(quotas, self._seed())
        return task(model, sample, self.shared_layout, self._seed()).compute()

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


def _collect(results: list[Any]) -> list[Any]:
    """Fetch results as they finish. Asked for all at once, a worker loads all that it spilled."""
    if (client := find_client()) is None:
        return list(dask.compute(*results))
    futures, values = client.compute(results), {}
    try:
        for future in distributed.as_completed(futures):
            values[future.key] = future.result()
            future.release()
        return [values[future.key] for future in futures]
    finally:
        client.cancel([future for future in futures if future.key not in values])
