"""Ranks columns by what they tell about the rare class."""

import numpy as np

from imbtree._holdout.sample import Sample, fit_sample
from imbtree.ensemble import FoldVotingClassifier
from imbtree.ensemble._wrapping import with_weight_kind

SHARE = 0.1  # nearer to half, the few majority rows let more noise in


def score_columns(sample: Sample, seed: int, weight_kind: str) -> np.ndarray:
    """Return each column's importance in trees that see all rare rows and few of the others."""
    forest = FoldVotingClassifier(minority_share=SHARE, random_state=seed)
    return fit_sample(with_weight_kind(forest, weight_kind), sample).feature_importances_


def best_columns(scores: np.ndarray, n_columns: int) -> np.ndarray:
    """Return the positions, ascending, of the best columns. Ties go to the earlier column."""
    return np.sort(np.argsort(-scores, kind="stable")[:n_columns])
