"""The two plain trees, and the fitted `Tree` that every model is made of."""

from imbtree.tree._base import MAX_CLASSES, BaseTree
from imbtree.tree._c45 import C45Classifier
from imbtree.tree._classifier import FORMER_PARAMS, Sum, TableClassifier, TreeModel, Vote
from imbtree.tree._folds import SharedTable, shares_table
from imbtree.tree._imbalanced import ImbTreeClassifier, mark_strays, stray_probe
from imbtree.tree._monotonic import MONOTONIC_DOC, constrained_class, read_directions
from imbtree.tree._nodes import Kind, Tree
from imbtree.tree._rules import Classes
from imbtree.tree._single import SingleTree, open_rows
from imbtree.tree._strays import widen, widen_order, without_strays
from imbtree.tree._tested_levels import needed_codes, tested_features

__all__ = ["C45Classifier", "ImbTreeClassifier", "Tree"]
