"""What the ensemble learns from rows held out inside its training data.

That is the best class distribution (Weiss and Provost, 2003), how far to trust the vote, and the
threshold that suits each objective.
 To stay cheap it uses a few members per share, and a sample of large data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imbtree._correction import Correction, best_costs
from imbtree._folds import count_parts, deal_folds
from imbtree._members import Trainer
from imbtree._targets import rarest

SHARES = (0.05, 0.1, 0.25, 0.5, 2 / 3)
PRIOR_SHARE = 0.5
PRIOR_MARGIN = 0.002  # of average precision, by which another share must beat the prior
MEMBERS_PER_SHARE = 4
MEMBERS_TO_CALIBRATE = 16
N_SPLITS = 3
MAX_RARE_ROWS = 450  # more are sampled down, and the other classes in proportion
ENOUGH_HELD_OUT = 100  # rare rows; later splits are skipped
MAX_SCORED_ROWS = 1500  # of a class in a split; they stand in for the rest by weight
# Folds with over three majority rows to each rare one gain little once they are this large.
MAX_LEAN_FOLD_ROWS = 4096


class Search(NamedTuple):
    """The share chosen, and what the held-out rows said."""

    share: float
    results: dict[str, np.ndarray]
    exponent: float  # see `Correction`
    # By objective, the rare class's best cost over the imbalance ratio. Two classes only.
    relative_costs: dict[str, float]


class _Split(NamedTuple):
    training: list[np.ndarray]  # rows by class
    held_out: np.ndarray
    weights: np.ndarray  # of the held-out rows


def no_search(share: float | str) -> Search:
    results = {"minority_share": np.empty(0), "average_precision": np.empty(0)}
    return Search(PRIOR_SHARE if isinstance(share, str) else share, results, 1.0, {})


def search_shares(
    trainer: Trainer,
    class_rows: list[np.ndarray],
    share: float | str,
    voting: str,
    rng: np.random.Generator,
) -> Search:
    """Choose the share if it is "auto", and calibrate the vote at that share."""
    totals, sizes = trainer.targets.totals, [len(rows) for rows in class_rows]
    if len(sizes) < 2 or min(sizes) < 2 * N_SPLITS:
        return no_search(share)
    trial = _Trial(trainer, list(_split_rows(trainer, class_rows, rng)), voting == "hard", rng)
    chosen, results = no_search(share)[:2]
    votes, n_members = np.zeros(1), 0
    if share == "auto":
        shares = _candidates(totals, sizes)
        polls = [trial.vote(share, MEMBERS_PER_SHARE) for share in shares]
        scores = np.array(
            [trial.average_precision(*pair) for pair in zip(shares, polls, strict=True)]
        )
        best = _choose(shares, scores)
        chosen, votes, n_members = float(shares[best]), polls[best], MEMBERS_PER_SHARE
        results = {"minority_share": shares, "average_precision": scores}

    n_more = MEMBERS_TO_CALIBRATE - n_members
    votes = (votes * n_members + trial.vote(chosen, n_more) * n_more) / MEMBERS_TO_CALIBRATE
    correction = trial.correction(chosen).fit(votes, trial.codes, trial.weights)
    costs, ratio = {}, float(totals.max() / totals.min())
    if len(totals) == 2:
        costs = best_costs(correction.apply(votes)[:, rarest(totals)], trial.weights, ratio)
    relative_costs = {objective: cost / ratio for objective, cost in costs.items()}
    return Search(chosen, results, correction.exponent, relative_costs)


def _candidates(totals: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Return the shares from the natural one up that give different folds of a sensible size."""
    natural = totals.min() / (totals.min() + totals.max())
    by_parts: dict[bytes, float] = {}
    for share in (PRIOR_SHARE, natural, *SHARES):
        n_parts = count_parts(totals, sizes, share)
        if share >= 0.25 or (share >= natural and (sizes / n_parts).sum() <= MAX_LEAN_FOLD_ROWS):
            by_parts.setdefault(n_parts.tobytes(), share)
    return np.sort(list(by_parts.values()))


def _split_rows(
    trainer: Trainer, class_rows: list[np.ndarray], rng: np.random.Generator
) -> Iterator[_Split]:
    targets = trainer.targets
    n_rare = min(map(len, class_rows))
    kept = min(MAX_RARE_ROWS / n_rare, 1)
    samples = [rng.choice(rows, round(kept * len(rows)), replace=False) for rows in class_rows]
    for split in range(min(N_SPLITS, -(-N_SPLITS * ENOUGH_HELD_OUT // n_rare))):
        training = [np.delete(rows, slice(split, None, N_SPLITS)) for rows in samples]
        held_out = np.sort(
            np.concatenate([rows[split::N_SPLITS][:MAX_SCORED_ROWS] for rows in samples])
        )
        scored = targets.subset(held_out)
        weights = (targets.totals * kept / N_SPLITS / scored.totals)[scored.codes]
        yield _Split(
            training, held_out, weights * (1 if scored.weights is None else scored.weights)
        )


class _Trial:
    """Fits small ensembles to each split's training rows, and pools their held-out votes."""

    def __init__(
        self, trainer: Trainer, splits: list[_Split], hard: bool, rng: np.random.Generator
    ) -> None:
        self.trainer, self.splits, self.hard, self.rng = trainer, splits, hard, rng
        self.totals = trainer.targets.totals
        self.codes = trainer.targets.codes[np.concatenate([split.held_out for split in splits])]
        self.weights = np.concatenate([split.weights for split in splits])
        self.sizes = np.min([list(map(len, split.training)) for split in splits], axis=0).tolist()

    def correction(self, share: float) -> Correction:
        return Correction(self.totals, count_parts(self.totals, self.sizes, share))

    def vote(self, share: float, n_members: int) -> np.ndarray:
        n_parts = self.correction(share).n_parts
        votes = []
        for split in self.splits:
            members = self.trainer.fit(deal_folds(split.training, n_parts, n_members, self.rng))
            votes.append(self.trainer.vote(members, split.held_out, self.hard))
        return np.concatenate(votes)

    def average_precision(self, share: float, votes: np.ndarray) -> float:
        """Return it for the rare class or, with several, its mean over all but the largest."""
        probabilities = self.correction(share).apply(votes)
        labels = [rarest(self.totals)] if len(self.totals) == 2 else np.argsort(self.totals)[:-1]
        return float(
            np.mean(
                [
                    _average_precision(self.codes == label, probabilities[:, label], self.weights)
                    for label in labels
                ]
            )
        )


def _average_precision(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """scikit-learn's gives the same, but its checks take longer than fitting the members does."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    found = np.bincount(ranks, weights * is_positive)
    return float(
        (found * found.cumsum() / np.bincount(ranks, weights).cumsum()).sum() / found.sum()
    )


def _choose(shares: np.ndarray, scores: np.ndarray) -> int:
    """Return the best share's index. Scores are noisy, so each is averaged with its neighbours."""
    smoothed = np.convolve(np.pad(scores, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return int(np.argmax(smoothed + PRIOR_MARGIN * (shares == PRIOR_SHARE)))
