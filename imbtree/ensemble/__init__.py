"""Models that are made of several others."""

from imbtree.ensemble._per_class import PerClassClassifier
from imbtree.ensemble._voting import FoldVotingClassifier

__all__ = ["FoldVotingClassifier", "PerClassClassifier"]
