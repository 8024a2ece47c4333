"""The two plain trees, and the fitted `Tree` that every model is made of."""

from imbtree.tree._c45 import C45Classifier
from imbtree.tree._imbalanced import ImbTreeClassifier, stray_probe
from imbtree.tree._nodes import Tree

__all__ = ["C45Classifier", "ImbTreeClassifier", "Tree", "stray_probe"]
