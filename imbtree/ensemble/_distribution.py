"""What the ensemble learns from rows held out inside its training data.

That is the best class distribution (Weiss and Provost, 2003), how much the members smooth, how far
to trust the vote, and the threshold that suits the objective.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imbtree._holdout import (
    Curve,
    Objective,
    cross_fitted_curve,
    make_curve,
    rival_costs,
    rows_by_class,
)
from imbtree.ensemble._correction import Correction, correct, find_cost
from imbtree.ensemble._folds import count_parts, deal_folds
from imbtree.ensemble._members import Trainer, is_own_tree
from imbtree.ensemble._validation import LEAST_ROWS, Validation
from imbtree.metrics import has_scores

SHARES = (0.05, 0.1, 0.25, 0.5, 2 / 3)
PRIOR_SHARE = 0.5
PRIOR_MARGIN = 0.002  # of average precision, by which another share must beat the prior
# Of log likelihood, for each step up: the search's few members need more smoothing than all will.
SMOOTHING_MARGIN = 1
# Under heavy smoothing, a member splits no fewer than so many rows for each row of it.
HEAVY_SMOOTHING, SPLIT_ROWS = 8, 6
MEMBERS_PER_SHARE = 4
MEMBERS_TO_CALIBRATE, MOST_TO_CALIBRATE = 16, 100
# Folds with over three majority rows to each rare one gain little once they are this large.
MAX_LEAN_FOLD_ROWS = 4096
# Of several classes, a rarest one with fewer rows does not get to starve all the others.
LEAST_RARE_ROWS = 30

MemberCount = Callable[[np.ndarray, np.ndarray], int]  # from the classes' totals and parts


class SearchResult(NamedTuple):
    """The share chosen, and what the held-out rows said."""

    share: float
    results: dict[str, np.ndarray]
    exponent: float  # these two are as in `Correction`
    offsets: np.ndarray | float
    smoothing: float | None = None  # of the members, if there was a choice
    cost: float | None = None  # of the positive class, if the other costs 1
    curve: Curve | None = None  # of held-out scores

    def configure(self, trainer: Trainer) -> Trainer:
        """Give a trainer's members the smoothing that was chosen, and no splits that it undoes."""
        if self.smoothing is not None:
            trainer.template.smoothing = self.smoothing
        if self.smoothing is not None and self.smoothing >= HEAVY_SMOOTHING:
            least = min(SPLIT_ROWS * self.smoothing, trainer.targets.totals.min() / 8)
            trainer.template.min_samples_split = max(trainer.template.min_samples_split, int(least))
        return trainer


def no_search(share: float | str) -> SearchResult:
    results = {"minority_share": np.empty(0), "average_precision": np.empty(0)}
    return SearchResult(PRIOR_SHARE if isinstance(share, str) else share, results, 1.0, 1.0)


def search_shares(
    trainer: Trainer,
    class_rows: list[np.ndarray],
    groups: np.ndarray | None,
    share: float | str,
    voting: str,
    objective: Objective,
    costs: np.ndarray,
    count_members: MemberCount,
    rng: np.random.Generator,
) -> SearchResult:
    """Choose the share if it is "auto", and calibrate the vote at that share."""
    totals, sizes = trainer.targets.totals, [len(rows) for rows in class_rows]
    plain = no_search(_adjust(PRIOR_SHARE, totals) if share == "auto" else share)
    if len(sizes) < 2 or max(sizes) < LEAST_ROWS:
        return plain
    hard = voting == "hard" or not has_scores(trainer.template)
    validation = Validation(trainer, class_rows, groups, hard, rng)
    try:
        return _search(validation, sizes, plain, share == "auto", objective, costs, count_members)
    except ValueError:
        # A member may need more rows than the search can spare. Any other fault will recur.
        if is_own_tree(trainer.template):
            raise
        return plain


def _search(
    validation: Validation,
    sizes: list[int],
    search: SearchResult,
    chooses_share: bool,
    objective: Objective,
    costs: np.ndarray,
    count_members: MemberCount,
) -> SearchResult:
    totals, n_members = validation.totals, 0
    votes: np.ndarray = np.zeros((1, 1, 1))
    has_evidence = validation.n_held_out_classes >= 2
    if chooses_share and has_evidence:
        shares = _candidates(totals, sizes, search.share)
        counts = [count_members(totals, validation.correction(share).n_parts) for share in shares]
        counts = np.minimum(counts, MEMBERS_TO_CALIBRATE).tolist()
        # With few rounds a lean share has few members, and its score must show what that costs.
        if min(counts) == MEMBERS_TO_CALIBRATE:
            counts = [MEMBERS_PER_SHARE] * len(shares)
        share_votes = list(map(validation.vote, shares, counts))
        scores = np.array(
            list(map(validation.average_precision, shares, (each[0] for each in share_votes)))
        )
        # The scores are noisy, so each is averaged with its neighbours.
        padded = np.pad(scores, 1, "edge")
        smoothed = (padded[:-2] + 2 * scores + padded[2:]) / 4
        best = np.argmax(smoothed + PRIOR_MARGIN * (shares == search.share))
        results = {"minority_share": shares, "average_precision": scores}
        search = search._replace(share=float(shares[best]), results=results)
        votes, n_members = share_votes[best], counts[best]

    correction = validation.correction(search.share)
    # How often hard votes are unanimous depends on how many there are, so they need nearly all.
    most = MOST_TO_CALIBRATE if validation.hard else MEMBERS_TO_CALIBRATE
    n_wanted = min(count_members(totals, correction.n_parts), most)
    if (n_more := n_wanted - n_members) > 0:
        votes = (votes * n_members + validation.vote(search.share, n_more) * n_more) / n_wanted
    chosen, smoothings = 0, validation.trainer.smoothings
    if has_evidence:
        # Only our own trees' probabilities are known to follow their fold's class distribution.
        is_biased = validation.hard or not is_own_tree(validation.trainer.template)
        fits = [
            correction.fit(each, validation.codes, validation.weights, is_biased) for each in votes
        ]
        chosen = int(np.argmin([loss + SMOOTHING_MARGIN * i for i, (_, loss) in enumerate(fits)]))
        correction = fits[chosen][0]
    cost, curve = None, None
    if has_evidence:
        curve = _curve(validation, correction.apply(votes[chosen]), costs)
    if len(totals) == 2:
        scored = validation.codes, validation.weights, correction.apply(votes[chosen])
        cost = find_cost(validation.trainer.targets, *scored, objective, has_evidence)
    return search._replace(
        exponent=correction.exponent,
        offsets=correction.offsets,
        smoothing=smoothings[chosen] if smoothings else None,
        cost=cost,
        curve=curve,
    )


def _curve(validation: Validation, unscaled: np.ndarray, costs: np.ndarray) -> Curve | None:
    targets, codes = validation.trainer.targets, validation.codes
    scales, positive = targets.masses / targets.totals, targets.positive
    scored = correct(unscaled, 1, scales), codes == positive, validation.weights * scales[codes]
    curve = make_curve(*scored, targets.masses, positive, rival_costs(costs, positive))
    return curve and curve._replace(is_rough=True)


def cross_fit_votes(
    search: SearchResult,
    trainer: Trainer,
    class_rows: list[np.ndarray],
    groups: np.ndarray | None,
    hard: bool,
    costs: np.ndarray,
    count_members: MemberCount,
) -> Curve | None:
    """Score every row by a whole ensemble that never saw it, as a target needs.

    The search's ensembles are too small for that: their votes spread more than the final one's.
    """
    targets, trainer = trainer.targets, copy.copy(search.configure(trainer))
    trainer.smoothings = ()
    rng = np.random.default_rng(0)  # its own, so that the members do not depend on the objective

    def refit(train: np.ndarray, scored: np.ndarray) -> np.ndarray:
        own_rows = [train[rows] for rows in rows_by_class(targets.codes[train])]
        n_parts = count_parts(targets.totals, list(map(len, own_rows)), search.share)
        folds = deal_folds(own_rows, n_parts, count_members(targets.totals, n_parts), rng)
        correction = Correction(targets.totals, n_parts, search.exponent, search.offsets)
        unscaled = correction.apply(trainer.vote(folds, scored, hard)[0])
        return correct(unscaled, 1, targets.masses / targets.totals)

    return cross_fitted_curve(refit, targets, np.sort(np.concatenate(class_rows)), groups, costs)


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
    """Return the share whose parts are as large as if the rarest class had LEAST_RARE_ROWS."""
    if len(totals) == 2 or totals.min() >= LEAST_RARE_ROWS:
        return share
    part = min(LEAST_RARE_ROWS * (1 - share) / share, totals.max())
    return float(totals.min() / (totals.min() + part))
