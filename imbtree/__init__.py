"""A fast, exact C4.5-style decision tree that finds the rare class."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from imbtree.ensemble import FoldVotingClassifier
    from imbtree.io._model import load, save
    from imbtree.per_class import PerClassClassifier
    from imbtree.selection import IASelector
    from imbtree.tree import C45Classifier, ImbTreeClassifier
    from imbtree.tuning import AutoImbalanceClassifier

__version__ = "0.1.0"
__all__ = [
    "AutoImbalanceClassifier",
    "C45Classifier",
    "FoldVotingClassifier",
    "IASelector",
    "ImbTreeClassifier",
    "PerClassClassifier",
    "load",
    "save",
]

# Loaded on first use: importing scikit-learn takes longer than most commands do.
_HOMES = {
    "AutoImbalanceClassifier": "tuning",
    "C45Classifier": "tree",
    "FoldVotingClassifier": "ensemble",
    "IASelector": "selection",
    "ImbTreeClassifier": "tree",
    "PerClassClassifier": "per_class",
    "load": "io._model",
    "save": "io._model",
}
_SUBMODULES = {"dask", "export", "io", "metrics", "study"}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"imbtree.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"imbtree.{name}")
    raise AttributeError(f"module 'imbtree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_SUBMODULES})
