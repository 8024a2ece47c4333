"""Fits an ensemble's members to subsets of the rows, and collects their votes."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, TypeGuard
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from imbtree import _tree
from imbtree._data import (
    TableLike,
    Targets,
    align_table,
    describe_table,
    rarest,
    select_rows,
    without_empty_columns,
)
from imbtree._holdout import Sample, fit_sample
from imbtree._utils.estimators import seed_names
from imbtree._utils.params import check_params
from imbtree._utils.threads import count_threads, map_jobs, map_threads
from imbtree.ensemble._folds import Fold
from imbtree.metrics import class_scores, hard_scores, has_scores
from imbtree.tree import BaseTree, TreeModel, constrained_class, open_rows, read_directions

SHARED_PART = 1 / 3  # of the table's rows


class TreeTrainer:
    """Trains imbtree's own trees. The table is encoded once, and threads work without the GIL."""

    smoothings: tuple[float, ...] = ()  # to choose among; with none the template's stands

    def __init__(
        self, template: BaseTree, X: TableLike, targets: Targets, n_jobs: int | None
    ) -> None:
        check_params(template)
        self.template, self.targets, self.n_jobs = clone(template), targets, n_jobs
        self.schema, columns = template._learn_columns(X, targets)
        self.table = _tree.open_table(*without_empty_columns(columns, self.schema))
        self.table.validate()
        if template.splitter == "random":  # folds are copied fastest from the layout of a copy
            self.table = _tree.take_rows(self.table, np.arange(self.table.n_rows, dtype=np.int32))
        is_whole = self.table.schema is self.schema
        self.voting_table = self.table if is_whole else _tree.open_table(columns, self.schema)

    @cached_property
    def ranked(self) -> Any:
        return _tree.rank_table(self.table, len(self.targets.classes), self.n_jobs)

    def _source(self, folds: Sequence[Fold]) -> Any:
        """Large folds share one ranked table. A small fold is quicker to copy and rank alone."""
        is_large = len(folds[0].rows) > SHARED_PART * self.table.n_rows
        if is_large and self.template.splitter == "best" and self.targets.is_relative:
            return self.ranked  # under frequencies a fold may list a row twice
        return self.table

    def fit(self, folds: Sequence[Fold], smoothings: Sequence[float] = ()) -> list[Any]:
        interrupt, source = _tree.new_interrupt(), self._source(folds)
        evidence = _as_evidence(self.targets)
        plans: dict[bytes, Any] = {}  # by the classes' sizes, which settle a plan without weights

        def fit_one(fold: Fold) -> BaseTree:
            member = copy.copy(self.template)
            member.random_state = fold.seed
            targets = _fold_targets(evidence, fold.rows)
            plan = plans.get(sizes := targets.totals.tobytes())
            if plan is None and targets.weights is None:
                plan = plans[sizes] = member._plan(source.schema, targets)
            return member._fit_table(source, fold.rows, targets, 1, interrupt, smoothings, plan)

        return map_threads(fit_one, folds, count_threads(self.n_jobs), interrupt)

    def vote(self, folds: Sequence[Fold], rows: np.ndarray, hard: bool) -> np.ndarray:
        """Fit members, and return their mean vote on some rows under each of `smoothings`."""
        voter = TreeVoter(self.fit(folds, self.smoothings), hard)
        votes = voter.vote(_tree.take_rows(self.voting_table, rows), self.n_jobs)
        return votes.reshape(len(rows), -1, len(self.targets.classes)).swapaxes(0, 1)


class OtherTrainer:
    """Trains any scikit-learn classifier, on rows of the table as the user passed it."""

    smoothings: tuple[float, ...] = ()

    def __init__(self, template: Any, X: TableLike, targets: Targets, n_jobs: int | None) -> None:
        self.template, self.targets, self.n_jobs = template, targets, n_jobs
        self.schema, table = describe_table(X, targets.n_rows)
        self.table = select_rows(table, targets.rows)

    def fit(self, folds: Sequence[Fold]) -> list[Any]:
        evidence = _as_evidence(self.targets)
        jobs = (
            (self.template, select_rows(self.table, rows), _fold_targets(evidence, rows), seed)
            for rows, seed in folds
        )
        return list(map_jobs(_fit_other, jobs, self.n_jobs))

    def vote(self, folds: Sequence[Fold], rows: np.ndarray, hard: bool) -> np.ndarray:
        """Fit members, and return their mean vote on some rows, under a first axis of one."""
        voter = OtherVoter(self.fit(folds), hard)
        return voter.vote(select_rows(self.table, rows), self.n_jobs)[None]


class TreeVoter:
    """imbtree's own trees, laid out to vote together in compiled code."""

    def __init__(self, members: list[Any], hard: bool) -> None:
        self.members, self.hard = list(members), hard
        trees = [member.tree_ for member in members]
        values = [tree.scores * tree.costs if hard else tree.probabilities for tree in trees]
        self.forest = _tree.compile_forest(trees, values, trees[0].n_levels)
        self.tie_order = trees[0].tie_order if hard else None

    def read(self, X: TableLike, model: TreeModel) -> Any:
        return open_rows(X, model, self.forest.needed)

    def vote(self, table: Any, n_jobs: int | None) -> np.ndarray:
        return _tree.average(self.forest, table, n_jobs, self.tie_order)


class OtherVoter:
    """Any classifiers. Margins stand in for probabilities, and failing those a hard vote."""

    def __init__(self, members: list[Any], hard: bool) -> None:
        self.members, self.hard = list(members), hard

    def read(self, X: TableLike, model: TreeModel) -> Any:
        return align_table(X, model.schema_, type(model).__name__)

    def vote(self, table: Any, n_jobs: int | None) -> np.ndarray:
        jobs = ((member, table) for member in self.members)
        votes = map_jobs(self._vote_of, jobs, n_jobs, require="sharedmem")
        return reduce(np.add, votes) / len(self.members)

    def _vote_of(self, member: Any, table: Any) -> np.ndarray:
        if self.hard or not has_scores(member):
            return hard_scores(member, table)
        scores = class_scores(member, table)
        return scores if hasattr(member, "predict_proba") else softmax(scores, axis=1)


Trainer = TreeTrainer | OtherTrainer


def constrain_members(trainer: Trainer, model: Any) -> Trainer:
    """Hand an ensemble's `monotonic_cst` to its members. A vote keeps what they all keep."""
    if not (directions := read_directions(model, trainer.schema, trainer.targets)):
        return trainer
    own, name = trainer.template.get_params(deep=False), type(trainer.template).__name__
    if "monotonic_cst" not in own:
        raise ValueError(f"monotonic_cst needs a member that takes it too, and {name} does not.")
    if own["monotonic_cst"] is not None:
        raise ValueError(f"Give monotonic_cst to the ensemble or to its {name}, not to both.")
    settings: dict[str, Any] = {"monotonic_cst": list(directions)}
    if "pos_label" in own:
        label = trainer.targets.classes.tolist()[constrained_class(model, trainer.targets)]
        settings = {"monotonic_cst": model.monotonic_cst, "pos_label": label}
    trainer.template = clone(trainer.template).set_params(**settings)
    return trainer


# Kept beside the models, so that predicting leaves a model and its pickle as they were.
_VOTERS: WeakKeyDictionary[TreeModel, TreeVoter | OtherVoter] = WeakKeyDictionary()


def collect_votes(
    model: TreeModel, members: list[Any], hard: bool, X: TableLike, n_jobs: int | None
) -> np.ndarray:
    """Return the mean vote of a model's members, which are laid out once for many predictions."""
    voter = _VOTERS.get(model)
    if voter is None or voter.members != members or voter.hard != hard:
        kind = TreeVoter if is_own_tree(members[0]) else OtherVoter
        voter = _VOTERS[model] = kind(members, hard)
    return voter.vote(voter.read(X, model), n_jobs)


def is_own_tree(estimator: object) -> TypeGuard[BaseTree]:
    """Whether the compiled paths apply. They do not to a subclass that fits in its own way."""
    return isinstance(estimator, BaseTree) and type(estimator).fit is BaseTree.fit


def is_random(estimator: Any) -> bool:
    """Whether two fits to the same rows can differ."""
    if is_own_tree(estimator):
        return estimator._is_random()
    return bool(seed_names(estimator))


def _as_evidence(targets: Targets) -> Targets:
    """A member sees the evidence alone. The classes' scales come in after the vote."""
    return replace(targets, class_scales=None, positive=rarest(targets.totals))


def _fold_targets(evidence: Targets, rows: np.ndarray) -> Targets:
    fold = evidence.subset(rows)
    if fold.is_relative and fold.weights is not None:  # or a few heavy rows would tilt each fold
        sizes = np.bincount(fold.codes).astype(float)
        fold = replace(fold, weights=fold.weights * (sizes / fold.totals)[fold.codes], totals=sizes)
    return fold


def _fit_other(template: Any, table: Any, targets: Targets, seed: int) -> Any:
    member = clone(template).set_params(**dict.fromkeys(seed_names(template), seed))
    return fit_sample(member, Sample(table, targets.classes[targets.codes], targets.weights))
