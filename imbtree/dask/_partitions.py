"""What Dask's workers do: pick rows from partitions, and fit members to them.

Every task is a function of its arguments alone, so one that runs again gives the same result.
Between tasks a frame's index holds each row's position in the whole frame.
"""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from imbtree._data import (
    Schema,
    Targets,
    encode_levels,
    rarest,
    read_column,
    read_targets,
    unless_ones,
)
from imbtree._holdout import rows_by_class
from imbtree.dask._summary import PartitionStats, Roles
from imbtree.ensemble import (
    Fold,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    SearchResult,
    Trainer,
    is_own_tree,
    make_trainer,
    run_search,
)

MEMBER, POSITION = "member", "position"
Ensemble = FoldVotingClassifier | FoldBoostingClassifier


class Layout:
    """Where a frame's rows of each class lie, and what its columns hold.

    Attributes
    ----------
    counts, before : ndarray of shape (n_partitions, n_classes)
        The rows of each class in each partition, and in all the earlier ones.
    targets : Targets
        Those of the examples, but with the whole frame's totals, scales and positive class.
    """

    def __init__(
        self, stats: list[PartitionStats], examples: pd.DataFrame, roles: Roles, pos_label: Hashable
    ) -> None:
        self.examples, self.roles = examples, roles
        kind = "frequency" if roles.is_frequency else "relative"
        targets = read_targets(examples[roles.target], None, kind, pos_label)
        self.labels = targets.classes.tolist()
        self.counts = np.array([[t.counts.get(label, 0) for label in self.labels] for t in stats])
        self.before = self.counts.cumsum(axis=0) - self.counts
        self.sizes = self.counts.sum(axis=0)
        masses = np.sum([[t.masses.get(label, 0.0) for label in self.labels] for t in stats], 0)
        totals = masses if roles.is_frequency else self.sizes.astype(float)
        self.units = masses / totals  # the weight that counts as one row, in each class
        self.targets = dataclasses.replace(
            targets,
            totals=totals,
            positive=rarest(totals) if pos_label is None else targets.positive,
            class_scales=unless_ones(self.units / np.average(self.units, weights=totals)),
        )
        self.n_values = np.array([each.n_values for each in stats if each.counts]).sum(axis=0)
        self.heaviest = max(each.heaviest for each in stats)
        self.n_unlabelled = sum(each.n_unlabelled for each in stats)
        self.starts = np.cumsum([0, *(each.n_rows for each in stats)])
        self.row_bytes = sum(each.n_bytes for each in stats) / self.sizes.sum()

    def open(self, partition: pd.DataFrame, i: int) -> tuple[pd.DataFrame, dict[int, np.ndarray]]:
        """Return partition `i`'s counted rows in the common dtypes, and those of each class."""
        start, stop = self.starts[i : i + 2]
        frame = partition.set_axis(pd.RangeIndex(start, start + len(partition)))
        frame = self.roles.counted_rows(frame)
        class_rows = {}
        if len(frame):
            targets = read_targets(frame[self.roles.target])
            codes = map(self.labels.index, targets.classes.tolist())
            class_rows = dict(zip(codes, rows_by_class(targets.codes), strict=True))
        expected = {c: n for c, n in enumerate(self.counts[i].tolist()) if n}
        found = {c: len(rows) for c, rows in class_rows.items()}
        if len(partition) != stop - start or found != expected:
            raise ValueError(
                f"Partition {i} of the frame changed between two readings. Seed any random step "
                "that makes the frame, or write it to Parquet first."
            )
        return frame.astype(self.examples.dtypes.to_dict()), class_rows

    def targets_of(self, frame: pd.DataFrame) -> Targets:
        """Return the targets of some rows of every class, weighed as in the whole frame."""
        codes = read_targets(frame[self.roles.target]).codes
        weights: Any = self.roles.weights(frame) / self.units[codes]
        if not self.roles.is_frequency or self.roles.weight is None:
            weights = unless_ones(weights)
        return dataclasses.replace(self.targets, codes=codes, weights=weights, n_rows=len(codes))

    def trainer(self, model: FoldVotingClassifier, frame: pd.DataFrame) -> Trainer:
        """Return the trainer that the whole frame would get, holding some of its rows."""
        return make_trainer(model, self.roles.features(frame), self.targets_of(frame))

    def schema(self, model: FoldVotingClassifier) -> Schema:
        """Return the whole frame's schema. The examples have all one-offs, but few other rows."""
        schema, copies = self.trainer(model, self.examples).schema, self.roles.copies(self.examples)
        features = self.roles.features(self.examples)
        for j, origin in schema.origins.items():
            if 0 < origin.listed_share < 1:
                codes = encode_levels(read_column(features, schema, j), schema.codes_of(j))
                n_listed = self.n_values[j] - copies[codes == schema.n_levels[j]].sum()
                schema.origins[j] = origin._replace(listed_share=float(n_listed / self.n_values[j]))
        return schema


def sample_rows(
    partition: pd.DataFrame, i: int, layout: Layout, quotas: np.ndarray, seed: int
) -> pd.DataFrame:
    """Return partition `i`'s share of a random sample of `quotas[c]` rows of each class c."""
    frame, class_rows = layout.open(partition, i)
    rng, chosen = np.random.default_rng([seed, i]), []
    for c, rows in class_rows.items():
        before, quota, size = int(layout.before[i, c]), int(quotas[c]), int(layout.sizes[c])
        n_rows = (before + len(rows)) * quota // size - before * quota // size
        chosen.append(rng.choice(rows, n_rows, replace=False))
    return frame.iloc[np.sort(np.concatenate(chosen))]


def drop_rows(partition: pd.DataFrame, start: int, positions: np.ndarray) -> pd.DataFrame:
    """Return a partition, which begins at row `start` of the frame, without some of those rows."""
    return partition[~np.isin(start + np.arange(len(partition)), positions)]


def deal_rows(
    partition: pd.DataFrame,
    i: int,
    layout: Layout,
    n_parts: np.ndarray,
    n_members: int,
    deals: slice,
    seed: int,
) -> pd.DataFrame:
    """Return a copy of a row of partition `i` for each member that gets it in some of the deals.

    As in `deal_folds`, each class hands out its parts in turn and is dealt afresh when they run
    out. A partition takes up the turn where the one before left it, so parts differ by one row.
    """
    frame, class_rows = layout.open(partition, i)
    chosen, members = [np.empty(0, int)], [np.empty(0, int)]
    for c, rows in class_rows.items():
        parts = (layout.before[i, c] + np.arange(len(rows))) % n_parts[c]
        for first in range(0, n_members, n_parts[c])[deals] if n_parts[c] > 1 else ():
            shuffled = np.random.default_rng([seed, i, c, first]).permutation(rows)
            wanted = first + parts < n_members
            chosen.append(shuffled[wanted])
            members.append(first + parts[wanted])
    return address(frame.iloc[np.concatenate(chosen)], np.concatenate(members))


def address(frame: pd.DataFrame, members: np.ndarray) -> pd.DataFrame:
    """Ready rows for a shuffle. Numbering the columns keeps the user's names from clashing."""
    numbered = frame.set_axis([str(j) for j in range(frame.shape[1])], axis=1)
    extra = pd.DataFrame({POSITION: frame.index.to_numpy(np.int64), MEMBER: members})
    return pd.concat([numbered.reset_index(drop=True), extra], axis=1)


def search_sample(
    model: FoldVotingClassifier, sample: pd.DataFrame, layout: Layout, seed: int
) -> SearchResult:
    targets = layout.targets_of(sample).subset(np.arange(len(sample)))
    trainer = make_trainer(model, layout.roles.features(sample), targets)
    rng = np.random.default_rng(seed)
    return run_search(model, trainer, rows_by_class(targets.codes), rng)


def fit_member(
    model: FoldVotingClassifier,
    search: SearchResult,
    layout: Layout,
    shared: pd.DataFrame,
    dealt: pd.DataFrame | None,
    seed: int,
) -> tuple[Any, np.ndarray]:
    """Return a member fitted to the shared rows and those dealt to it, and their positions."""
    frames = [shared]
    if dealt is not None:
        frames.append(dealt.set_index(POSITION).set_axis(shared.columns, axis=1))
    rows = pd.concat(frames).sort_index()
    # The other examples give the table its levels, and are not fitted to.
    others = layout.examples[~layout.examples.index.isin(rows.index)]
    trainer = layout.trainer(model, pd.concat([rows, others], ignore_index=True))
    (member,) = search.configure(trainer).fit([Fold(np.arange(len(rows), dtype=np.int32), seed)])
    if is_own_tree(member):
        del member.schema_  # all get one copy back, as in a local fit
    return member, rows.index.to_numpy(np.int32 if layout.starts[-1] < 2**31 else np.int64)


def predict_rows(partition: pd.DataFrame, model: BaseEstimator, meta: pd.DataFrame) -> pd.DataFrame:
    if not len(partition):
        return meta
    scores = pd.DataFrame(model.predict_proba(partition), partition.index, meta.columns[1:])
    scores.insert(0, meta.columns[0], model.predict(partition))
    return scores.astype(meta.dtypes.to_dict())
