"""The peers' scores, which do not change: docs/quality.csv keeps them from run to run."""

from functools import cache, partial

import pandas as pd

from benchmarks.folds import Learner, cross_predict, mean_scores
from benchmarks.report import DOCS
from tests.cache import CACHE, cached

STORE = DOCS / "quality.csv"

_NAMES = ["section", "group", "table", "model"]


def peer_scores(peer: str, learn: Learner, table: str, n_folds: int, refit: bool) -> dict:
    """Return a peer's stored scores on a table, or else fit it."""
    file = CACHE / "quality" / "peers" / peer / f"{table}.pickle"
    if refit:
        file.unlink(missing_ok=True)
    elif (table, peer) in _stored():
        return _stored()[table, peer]
    # Kept one by one, so that a run that is stopped loses nothing.
    folds = cached(file, partial(cross_predict, learn, table, n_folds))
    return mean_scores(table, folds)


def rounded(scores: pd.DataFrame) -> pd.DataFrame:
    """Round as the store does, so that a stored score and a new one compare alike."""
    return scores.round({name: 5 if name.endswith("seconds") else 3 for name in scores})


def save(scores: pd.DataFrame) -> None:
    scores.drop(columns="peer").to_csv(STORE, index=False)


@cache
def _stored() -> dict[tuple[str, str], dict]:
    return {
        (row["table"], row["model"]): {name: row[name] for name in row if name not in _NAMES}
        for row in pd.read_csv(STORE).to_dict("records")
    }
