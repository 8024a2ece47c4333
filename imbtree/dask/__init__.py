"""The fold-voting ensemble on a Dask DataFrame that no one process could hold."""

from imbtree.dask._voting import fit_folds, predict_partitions

__all__ = ["fit_folds", "predict_partitions"]
