"""Save fitted models to files, and load them."""

from imbtree.persistence._model import load, save

__all__ = ["load", "save"]
