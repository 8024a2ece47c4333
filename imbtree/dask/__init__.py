"""The ensembles on a Dask DataFrame that no one process could hold."""

from imbtree.dask._frames import fit_folds, predict_partitions

__all__ = ["fit_folds", "predict_partitions"]
