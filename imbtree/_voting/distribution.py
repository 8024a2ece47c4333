"""What the ensemble learns from rows held out inside its training data.

That is the best class distribution (Weiss and Provost, 2003), how far to trust the vote, and the
threshold that suits each objective.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imbtree._input.targets import rarest
from imbtree._scoring.scorer import has_scores
from imbtree._voting.correction import best_costs, least_costs
from imbtree._voting.folds import count_parts
from imbtree._voting.members import Trainer, is_own_tree
from imbtree._voting.trial import LEAST_ROWS, Trial

SHARES = (0.05, 0.1, 0.25, 0.5, 2 / 3)
PRIOR_SHARE = 0.5
PRIOR_MARGIN = 0.002  # of average precision, by which another share must beat the prior
MEMBERS_PER_SHARE = 4
MEMBERS_TO_CALIBRATE, MOST_TO_CALIBRATE = 16, 100
# Folds with over three majority rows to each rare one gain little once they are this large.
MAX_LEAN_FOLD_ROWS = 4096
# Of several classes, a rarest one with fewer rows does not get to starve all the others.
LEAST_YARDSTICK = 30

MemberCount = Callable[[np.ndarray, np.ndarray], int]  # from the classes' totals and parts


class Search(NamedTuple):
    """The share chosen, and what the held-out rows said."""

    share: float
    results: dict[str, np.ndarray]
    exponent: float  # these two are as in `Correction`
    offsets: np.ndarray | float
    # By objective, the rare class's best cost over the imbalance ratio. Two classes only.
    relative_costs: dict[str, float]


def no_search(share: float | str) -> Search:
    results = {"minority_share": np.empty(0), "average_precision": np.empty(0)}
    return Search(PRIOR_SHARE if isinstance(share, str) else share, results, 1.0, 1.0, {})


def search_shares(
    trainer: Trainer,
    class_rows: list[np.ndarray],
    share: float | str,
    voting: str,
    count_members: MemberCount,
    rng: np.random.Generator,
) -> Search:
    """Choose the share if it is "auto", and calibrate the vote at that share."""
    totals, sizes = trainer.targets.totals, [len(rows) for rows in class_rows]
    plain = no_search(_adjust(PRIOR_SHARE, totals) if share == "auto" else share)
    if len(sizes) < 2 or max(sizes) < LEAST_ROWS:
        return plain
    hard = voting == "hard" or not has_scores(trainer.template)
    trial = Trial(trainer, class_rows, hard, rng)
    try:
        return _search(trial, sizes, plain, share == "auto", count_members)
    except ValueError:
        # A member may need more rows than the search can spare. Any other fault will recur.
        if is_own_tree(trainer.template):
            raise
        return plain


def _search(
    trial: Trial, sizes: list[int], search: Search, chooses_share: bool, count_members: MemberCount
) -> Search:
    totals, votes, n_members = trial.totals, np.zeros(1), 0
    has_evidence = sorted(sizes)[-2] >= LEAST_ROWS
    if chooses_share and has_evidence:
        shares = _candidates(totals, sizes, search.share)
        counts = [count_members(totals, trial.correction(share).n_parts) for share in shares]
        counts = np.minimum(counts, MEMBERS_TO_CALIBRATE).tolist()
        # With few rounds a lean share has few members, and its score must show what that costs.
        if min(counts) == MEMBERS_TO_CALIBRATE:
            counts = [MEMBERS_PER_SHARE] * len(shares)
        polls = list(map(trial.vote, shares, counts))
        scores = np.array(list(map(trial.average_precision, shares, polls)))
        # The scores are noisy, so each is averaged with its neighbours.
        padded = np.pad(scores, 1, "edge")
        smoothed = (padded[:-2] + 2 * scores + padded[2:]) / 4
        best = np.argmax(smoothed + PRIOR_MARGIN * (shares == search.share))
        results = {"minority_share": shares, "average_precision": scores}
        search = search._replace(share=float(shares[best]), results=results)
        votes, n_members = polls[best], counts[best]

    correction = trial.correction(search.share)
    # How often hard votes are unanimous depends on how many there are, so they need nearly all.
    most = MOST_TO_CALIBRATE if trial.hard else MEMBERS_TO_CALIBRATE
    n_wanted = min(count_members(totals, correction.n_parts), most)
    if (n_more := n_wanted - n_members) > 0:
        votes = (votes * n_members + trial.vote(search.share, n_more) * n_more) / n_wanted
    if has_evidence:
        # Only our own trees' probabilities are known to follow their fold's class distribution.
        is_biased = trial.hard or not is_own_tree(trial.trainer.template)
        correction = correction.fit(votes, trial.codes, trial.weights, is_biased)
    costs, ratio = {}, float(totals.max() / totals.min())
    if len(totals) == 2:
        rare = correction.apply(votes)[:, rarest(totals)]
        if has_evidence:
            costs = best_costs(rare, trial.weights, ratio)
        else:
            costs = least_costs(rare, trial.codes == rarest(totals), ratio)
    return search._replace(
        exponent=correction.exponent,
        offsets=correction.offsets,
        relative_costs={objective: cost / ratio for objective, cost in costs.items()},
    )


def _candidates(totals: np.ndarray, sizes: list[int], prior: float) -> np.ndarray:
    """Return the shares from the natural one up that give different folds of a sensible size."""
    by_parts = {count_parts(totals, sizes, prior).tobytes(): prior}
    natural = totals.min() / (totals.min() + totals.max())
    for wanted in (natural, *SHARES):
        share = max(_adjust(wanted, totals), natural)
        n_parts = count_parts(totals, sizes, share)
        if wanted >= 0.25 or (sizes / n_parts).sum() <= MAX_LEAN_FOLD_ROWS:
            by_parts.setdefault(n_parts.tobytes(), share)
    return np.sort(list(by_parts.values()))


def _adjust(share: float, totals: np.ndarray) -> float:
    """Return the share whose parts are as large as if the rarest class had LEAST_YARDSTICK rows."""
    if len(totals) == 2 or totals.min() >= LEAST_YARDSTICK:
        return share
    part = min(LEAST_YARDSTICK * (1 - share) / share, totals.max())
    return float(totals.min() / (totals.min() + part))
