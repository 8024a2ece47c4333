"""Read CSV, Parquet, ARFF and KEEL files into frames that the estimators take."""

from imbtree.io._column import NOT_AVAILABLE, KindOrLevels
from imbtree.io._source import BLOCK_CELLS
from imbtree.io._table import (
    MAX_COLUMNS,
    iter_selections,
    iter_table,
    read_names,
    read_table,
    split_table,
)

__all__ = ["iter_table", "read_table", "split_table"]
