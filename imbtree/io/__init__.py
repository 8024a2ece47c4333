"""Read CSV, Parquet, ARFF and KEEL files into frames that the estimators take."""

from imbtree.io._table import iter_table, read_table, split_table

__all__ = ["iter_table", "read_table", "split_table"]
