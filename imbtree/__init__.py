"""A fast, exact C4.5-style decision tree that finds the rare class."""

from importlib import import_module
from typing import TYPE_CHECKING

from imbtree._utils.pickles import add_former_modules

if TYPE_CHECKING:
    from imbtree.ensemble import (
        DistilledTreeClassifier,
        FoldBoostingClassifier,
        FoldVotingClassifier,
        PerClassClassifier,
    )
    from imbtree.model_selection import (
        AutoImbalanceClassifier,
        IASelector,
        evaluate,
        predict_by_value,
        retarget,
    )
    from imbtree.monitoring import score
    from imbtree.persistence import load, save
    from imbtree.tree import C45Classifier, ImbTreeClassifier

__version__ = "0.1.0"
__all__ = [
    "AutoImbalanceClassifier",
    "C45Classifier",
    "DistilledTreeClassifier",
    "FoldBoostingClassifier",
    "FoldVotingClassifier",
    "IASelector",
    "ImbTreeClassifier",
    "PerClassClassifier",
    "evaluate",
    "load",
    "predict_by_value",
    "retarget",
    "save",
    "score",
]

# Loaded on first use: importing scikit-learn takes longer than most commands do.
_HOMES = {
    "AutoImbalanceClassifier": "model_selection",
    "C45Classifier": "tree",
    "DistilledTreeClassifier": "ensemble",
    "FoldBoostingClassifier": "ensemble",
    "FoldVotingClassifier": "ensemble",
    "IASelector": "model_selection",
    "ImbTreeClassifier": "tree",
    "PerClassClassifier": "ensemble",
    "evaluate": "model_selection",
    "load": "persistence",
    "predict_by_value": "model_selection",
    "retarget": "model_selection",
    "save": "persistence",
    "score": "monitoring",
}
_SUBMODULES = {"dask", "export", "io", "metrics", "report", "study"}

add_former_modules()


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"imbtree.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"imbtree.{name}")
    raise AttributeError(f"module 'imbtree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_SUBMODULES})
