"""The search for the best class distribution, after Weiss and Provost (2003)."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from imbtree._folds import count_parts, deal_folds
from imbtree._members import Trainer
from imbtree._targets import rarest

SHARES = (0.1, 0.2, 0.35, 0.5, 0.65)
PRIOR_SHARE = 0.5
MEMBERS_PER_SHARE = 4


class Search(NamedTuple):
    share: float
    results: dict[str, np.ndarray]


def search_shares(
    trainer: Trainer,
    class_rows: list[np.ndarray],
    share: float | str,
    voting: str,
    rng: np.random.Generator,
) -> Search:
    """Score each share on a third of the rows, with members fitted to the rest."""
    targets, rare = trainer.targets, rarest(trainer.targets.totals)
    if not isinstance(share, str) or len(class_rows) < 2 or min(map(len, class_rows)) < 6:
        results = {"minority_share": np.empty(0), "auc": np.empty(0)}
        return Search(PRIOR_SHARE if isinstance(share, str) else share, results)
    shuffled = [rng.permutation(rows) for rows in class_rows]
    held_out = np.sort(np.concatenate([rows[: len(rows) // 3] for rows in shuffled]))
    rest = [rows[len(rows) // 3 :] for rows in shuffled]
    natural = targets.totals[rare] / (targets.totals[rare] + targets.totals.max())
    shares, scores = [natural, *(share for share in SHARES if share > natural)], []
    for share in shares:
        n_parts = count_parts(targets.totals, [len(rows) for rows in rest], share)
        members = trainer.fit(deal_folds(rest, n_parts, MEMBERS_PER_SHARE, rng))
        votes = trainer.vote(members, held_out, voting == "hard")
        scores.append(roc_auc_score(targets.codes[held_out] == rare, votes[:, rare]))
    results = {"minority_share": np.array(shares), "auc": np.array(scores)}
    return Search(float(shares[np.argmax(scores)]), results)
