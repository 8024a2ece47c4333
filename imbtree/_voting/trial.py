"""Small ensembles fitted inside the training data, and their votes on the rows held out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imbtree._input.targets import rarest
from imbtree._voting.correction import Correction
from imbtree._voting.folds import count_parts, deal_folds
from imbtree._voting.members import Trainer

N_SPLITS = 3
LEAST_ROWS = 2 * N_SPLITS  # a smaller class can spare none, and is scored on its training rows
MAX_RARE_ROWS = 450  # more are sampled down, and the other classes in proportion
ENOUGH_HELD_OUT = 100  # rare rows; later splits are skipped
MAX_SCORED_ROWS = 1500  # of a class in a split; they stand in for the rest by weight


class _Split(NamedTuple):
    training: list[np.ndarray]  # rows by class
    held_out: np.ndarray
    weights: np.ndarray  # of the held-out rows


class Trial:
    """The splits of one fit. `codes` and `weights` describe their held-out rows, pooled."""

    def __init__(
        self, trainer: Trainer, class_rows: list[np.ndarray], hard: bool, rng: np.random.Generator
    ) -> None:
        self.trainer, self.hard, self.rng = trainer, hard, rng
        self.totals = trainer.targets.totals
        self.splits = splits = list(self._split(class_rows))
        self.codes = trainer.targets.codes[np.concatenate([split.held_out for split in splits])]
        self.weights = np.concatenate([split.weights for split in splits])
        self.sizes = np.min([list(map(len, split.training)) for split in splits], axis=0).tolist()

    def _split(self, class_rows: list[np.ndarray]) -> Iterator[_Split]:
        n_rare = min(map(len, class_rows))
        kept = min(MAX_RARE_ROWS / n_rare, 1)
        samples = [self.rng.choice(r, round(kept * len(r)), replace=False) for r in class_rows]
        for split in range(min(N_SPLITS, -(-N_SPLITS * ENOUGH_HELD_OUT // n_rare))):
            held = slice(split, None, N_SPLITS)
            parts = [
                (np.delete(r, held), r[held]) if len(r) >= LEAST_ROWS else (r, r) for r in samples
            ]
            held_out = np.sort(np.concatenate([rows[:MAX_SCORED_ROWS] for _, rows in parts]))
            scored = self.trainer.targets.subset(held_out)
            weights = (self.totals * kept / N_SPLITS / scored.totals)[scored.codes]
            if scored.weights is not None:
                weights *= scored.weights
            yield _Split([rows for rows, _ in parts], held_out, weights)

    def correction(self, share: float) -> Correction:
        return Correction(self.totals, count_parts(self.totals, self.sizes, share))

    def vote(self, share: float, n_members: int) -> np.ndarray:
        """Fit so many members to each split, and return their votes on its held-out rows."""
        n_parts = self.correction(share).n_parts
        votes = []
        for split in self.splits:
            members = self.trainer.fit(deal_folds(split.training, n_parts, n_members, self.rng))
            votes.append(self.trainer.vote(members, split.held_out, self.hard))
        return np.concatenate(votes)

    def average_precision(self, share: float, votes: np.ndarray) -> float:
        """Return it for the rare class or, with several, its mean over all but the largest."""
        scores = self.correction(share).apply(votes)
        labels = [rarest(self.totals)] if len(self.totals) == 2 else np.argsort(self.totals)[:-1]
        each = [_average_precision(self.codes == c, scores[:, c], self.weights) for c in labels]
        return float(np.mean(each))


def _average_precision(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """scikit-learn's gives the same, but its checks take longer than fitting the members does."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    found = np.bincount(ranks, weights * is_positive)
    precisions = found.cumsum() / np.bincount(ranks, weights).cumsum()
    return float((found * precisions).sum() / found.sum())
