"""Parquet, as one file or a folder of parts."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from imbtree.io._source import BLOCK_CELLS, TEXT, WEIGHT, Block, Cells, Field, Source

_KINDS = {
    "datetime": r"timestamp|date|extension<pandas\.period",
    "duration": "duration|time",
    "numeric": r"u?int|(half)?float|double|decimal|null",
    "nominal": "",
}
_FORMAT = ds.ParquetFileFormat(
    # Spark's INT96 timestamps overflow in the default nanoseconds.
    ds.ParquetReadOptions(coerce_int96_timestamp_unit="us"),
    ds.ParquetFragmentScanOptions(
        use_buffered_stream=True, buffer_size=2**16, pre_buffer=False, arrow_extensions_enabled=True
    ),
)
_ONE_AT_A_TIME = {"use_threads": False, "batch_readahead": 0, "fragment_readahead": 0}


def open_parquet(path: Path) -> Source:
    """Read the schema, and leave the rows to be read on demand."""
    pa.array(pd.period_range("2000", periods=0, freq="D"))  # makes pandas register its types
    if not (parts := list(ds.dataset(path, pa.schema([]), _FORMAT).get_fragments())):
        raise ValueError("this directory has no Parquet files")
    schema = parts[0].physical_schema
    if len(parts) > 1:
        schema = pa.unify_schemas([p.physical_schema for p in parts], promote_options="permissive")
    notes = schema.pandas_metadata or {"index_columns": [], "columns": []}
    index = [name for name in notes["index_columns"] if name in schema.names]
    categorical = {c["name"] for c in notes["columns"] if c["pandas_type"] == "categorical"}
    fields = []
    for name, dtype in zip(schema.names, map(str, schema.types), strict=True):
        kind = next(kind for kind, pattern in _KINDS.items() if re.match(pattern, dtype))
        is_coded = dtype.startswith("dictionary")
        fields.append(Field(name, "nominal" if name in categorical else kind, keeps_order=is_coded))
    # Folders like year=2024 hold text, which is typed as in a CSV file: Arrow takes 01 for 1.
    folders = re.findall("([^/=]+)=[^/]*/", parts[0].path.removeprefix(path.as_posix()))
    keys = pa.schema((name, pa.string()) for name in folders if name not in schema.names)
    data = ds.dataset(path, pa.schema([*schema, *keys]), _FORMAT, None, ds.HivePartitioning(keys))
    fields += map(Field, keys.names)
    blocks = partial(_blocks, data, {*keys.names}, WEIGHT in index)
    n_rows = parts[0].metadata.num_rows
    return Source(fields, blocks, unused=index, line_word="row", n_rows=n_rows)


def _blocks(data: ds.Dataset, keys: set[str], weighted: bool, wanted: list[int]) -> Iterator[Block]:
    names, start = [data.schema.field(j).name for j in wanted], 1
    read = [*names, WEIGHT] if weighted else names
    # Any choice of columns gives the same batches, so that two streams of one file stay in step.
    size = max(BLOCK_CELLS // 4 // max(8, len(data.schema)), 1)
    for part in sorted(data.get_fragments(), key=_numbers_in_order):
        if absent := {*read} - keys - {*part.physical_schema.names}:
            raise ValueError(f"{part.path} has no column {min(absent)!r}")
        for batch in part.to_batches(data.schema, read, batch_size=size, **_ONE_AT_A_TIME):
            weights = batch[-1].to_numpy() if weighted else None
            yield Block([_cells(batch[n]) for n in names], start + np.arange(len(batch)), weights)
            start += len(batch)


def _numbers_in_order(part: ds.Fragment) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), part.path)


def _cells(array: pa.Array) -> Cells:
    array.validate(full=True)  # Arrow trusts the indices and the text that it reads
    dtype = str(array.type)
    if dtype.startswith("dictionary"):
        values, codes = Cells.encode(array)
        inner = _cells(values)
        return Cells(inner.values, inner.codes[codes])
    if dtype.startswith("extension<pandas.period"):
        array = pa.array(array.to_pandas().dt.start_time)
    elif re.match(r"extension<(pandas\.interval|arrow\.uuid|arrow\.json)", dtype):
        values = array.to_pandas() if "pandas" in dtype else array.to_pylist()
        array = pa.array([None if pd.isna(value) else str(value) for value in values], TEXT)
    elif pa.types.is_time(array.type):
        array = array.cast(pa.time64("us"), safe=False).cast("int64").cast(pa.duration("us"))
    # A decimal goes by its text, since the direct cast to a float is not correctly rounded.
    if re.match("(large_)?string|decimal", str(array.type)):
        return Cells.encode(array.cast(TEXT))
    return Cells(array, np.arange(len(array), dtype=np.int32))
