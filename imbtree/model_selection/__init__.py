"""Choosing columns and learners, and comparing learners on held-out rows."""

from imbtree.model_selection._selector import IASelector
from imbtree.model_selection._tuner import AutoImbalanceClassifier

__all__ = ["AutoImbalanceClassifier", "IASelector"]
