"""Models that are made of several others."""

from imbtree.ensemble._boosting import FoldBoostingClassifier
from imbtree.ensemble._correction import best_cost
from imbtree.ensemble._distilled import DistilledTreeClassifier, Fidelity
from imbtree.ensemble._distribution import SHARES, SearchResult, no_search
from imbtree.ensemble._folds import Fold, count_parts
from imbtree.ensemble._members import Trainer, is_own_tree
from imbtree.ensemble._per_class import PerClassClassifier
from imbtree.ensemble._tree_sum import MAX_LOG_ODDS, TreeSum
from imbtree.ensemble._validation import ENOUGH_HELD_OUT, MAX_RARE_ROWS
from imbtree.ensemble._voting import (
    HEAVY,
    FoldVotingClassifier,
    count_members,
    make_trainer,
    needs_search,
    nominal_features,
    run_search,
    set_fitted,
)

__all__ = [
    "DistilledTreeClassifier",
    "FoldBoostingClassifier",
    "FoldVotingClassifier",
    "PerClassClassifier",
]
