"""Small ensembles fitted inside the training data, and their votes on the rows held out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imbtree._holdout import NO_FOLD, assign_folds
from imbtree.ensemble._correction import Correction
from imbtree.ensemble._folds import count_parts, deal_folds
from imbtree.ensemble._members import Trainer

N_SPLITS = 3
LEAST_ROWS = 2 * N_SPLITS  # a smaller class can spare none, and is scored on its training rows
MAX_RARE_ROWS = 450  # more are sampled down, and the other classes in proportion
ENOUGH_HELD_OUT = 100  # rare rows; later splits are skipped
MAX_SCORED_ROWS = 1500  # of a class in a split; they stand in for the rest by weight


class _InnerSplit(NamedTuple):
    training: list[np.ndarray]  # rows by class
    scored: np.ndarray


class Validation:
    """The splits of one fit. `codes` and `weights` describe their scored rows, pooled.

    `class_rows` may list a row once for each of its pieces, if `groups` keep those together.
    """

    def __init__(
        self,
        trainer: Trainer,
        class_rows: list[np.ndarray],
        groups: np.ndarray | None,
        hard: bool,
        rng: np.random.Generator,
    ) -> None:
        self.trainer, self.hard, self.rng = trainer, hard, rng
        self.totals = trainer.targets.totals
        n_rare = min(map(len, class_rows))
        kept = min(MAX_RARE_ROWS / n_rare, 1)
        samples = [rng.choice(rows, round(kept * len(rows)), replace=False) for rows in class_rows]
        rows = np.concatenate(samples)
        own_groups = None if groups is None else groups[rows]
        folds = assign_folds(trainer.targets.codes[rows], N_SPLITS, rng, own_groups, LEAST_ROWS)
        class_folds = np.split(folds, np.cumsum(list(map(len, samples)))[:-1])
        n_splits = min(N_SPLITS, -(-N_SPLITS * ENOUGH_HELD_OUT // n_rare))
        is_held = [((own != NO_FOLD) & (own < n_splits)).any() for own in class_folds]
        self.n_held_out_classes = sum(is_held)
        self.splits = list(_split(samples, class_folds, is_held, n_splits))

        scored = trainer.targets.subset(np.concatenate([split.scored for split in self.splits]))
        self.codes = scored.codes
        self.weights = (self.totals * kept * n_splits / N_SPLITS / scored.totals)[scored.codes]
        if scored.weights is not None:
            self.weights *= scored.weights / scored.design_effect()
        self.sizes = np.min([list(map(len, s.training)) for s in self.splits], axis=0).tolist()

    def correction(self, share: float) -> Correction:
        return Correction(self.totals, count_parts(self.totals, self.sizes, share))

    def vote(self, share: float, n_members: int) -> np.ndarray:
        """Fit so many members to each split, and return their votes on its scored rows.

        The first axis follows the trainer's `smoothings`.
        """
        n_parts = self.correction(share).n_parts
        votes = []
        for split in self.splits:
            folds = deal_folds(split.training, n_parts, n_members, self.rng)
            votes.append(self.trainer.vote(folds, split.scored, self.hard))
        return np.concatenate(votes, axis=1)

    def average_precision(self, share: float, votes: np.ndarray) -> float:
        """Return it for the positive class or, with several, its mean over all but the largest."""
        scores = self.correction(share).apply(votes)
        labels = np.argsort(self.totals)[:-1]
        if len(self.totals) == 2:
            labels = np.array([self.trainer.targets.positive])
        each = [_average_precision(self.codes == c, scores[:, c], self.weights) for c in labels]
        return float(np.mean(each))


def _split(
    samples: list[np.ndarray], class_folds: list[np.ndarray], is_held: list[bool], n_splits: int
) -> Iterator[_InnerSplit]:
    for split in range(n_splits):
        training, scored = [], []
        for rows, folds, held in zip(samples, class_folds, is_held, strict=True):
            training.append(rows[folds != split])
            scored.append((rows[folds == split] if held else rows)[:MAX_SCORED_ROWS])
        if any(map(len, scored)):
            yield _InnerSplit(training, np.sort(np.concatenate(scored)))


def _average_precision(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """scikit-learn's gives the same, but its checks take longer than fitting the members does."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    found = np.bincount(ranks, weights * is_positive)
    precisions = found.cumsum() / np.bincount(ranks, weights).cumsum()
    return float((found * precisions).sum() / found.sum())
