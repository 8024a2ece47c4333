"""Lets the pickles of release 0.1 open, which name each class by the module that it had then."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

_MOVED = {
    "_baselines": {
        "Baseline": "imbtree.model_selection._baselines:Baseline",
        "NumberEncoder": "imbtree.model_selection._baselines:NumberEncoder",
    },
    "_input": {},
    "_input.schema": {"Schema": "imbtree._data:Schema"},
    "_nodes": {"Tree": "imbtree.tree:Tree"},
    "_scoring": {},
    "_scoring.scorer": {"Scorer": "imbtree.metrics._scorer:MetricScorer"},
    "_voting": {},
    "_voting.members": {"Courtroom": "builtins:object"},  # a cache, which was pickled empty
    "selection": {"IASelector": "imbtree:IASelector"},
}


def add_former_modules() -> None:
    """Register a stand-in for each former module, which imports a class only when asked for it."""
    for name, homes in _MOVED.items():
        module = sys.modules[f"imbtree.{name}"] = ModuleType(f"imbtree.{name}")
        vars(module)["__getattr__"] = partial(_find, homes)


def _find(homes: dict[str, str], name: str) -> object:
    if name not in homes:
        raise AttributeError(name)
    module, name = homes[name].split(":")
    return getattr(import_module(module), name)
