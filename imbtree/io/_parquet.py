"""Parquet, as one file or a folder of parts."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from imbtree.io._source import BLOCK_CELLS, TEXT, WEIGHT, Block, EncodedCells, Field, Source

_KINDS = {
    "datetime": r"timestamp|date|extension<pandas\.period",
    "duration": "duration|time",
    "numeric": r"u?int|(half)?float|double|decimal|null",
    "nominal": "",
}
# Arrow's dataset scanner would hold a whole row group. INT96 timestamps overflow in nanoseconds.
_open = partial(
    pq.ParquetFile, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
)


def open_parquet(path: Path) -> Source:
    """Read the schema, and leave the rows to be read on demand."""
    pa.array(pd.period_range("2000", periods=0, freq="D"))  # makes pandas register its types
    if not (parts := ds.dataset(path, pa.schema([]), "parquet").files):
        raise ValueError("this directory has no Parquet files")
    parts.sort(key=lambda part: re.sub(r"\d+", lambda number: number[0].zfill(20), part))
    schema, *others = (_open(part).schema_arrow for part in parts)
    if others:
        schema = pa.unify_schemas([schema, *others], promote_options="permissive")
    notes = schema.pandas_metadata or {"index_columns": [], "columns": []}
    index = [name for name in notes["index_columns"] if name in schema.names]
    categorical = {c["name"] for c in notes["columns"] if c["pandas_type"] == "categorical"}
    fields = []
    for name, dtype in zip(schema.names, map(str, schema.types), strict=True):
        kind = next(kind for kind, pattern in _KINDS.items() if re.match(pattern, dtype))
        is_coded = dtype.startswith("dictionary")
        fields.append(Field(name, "nominal" if name in categorical else kind, keeps_order=is_coded))
    # Folders like year=2024 hold text, which is typed as in a CSV file: Arrow takes 01 for 1.
    folders = re.findall("([^/=]+)=[^/]*/", parts[0].removeprefix(path.as_posix()))
    keys = pa.schema((name, pa.string()) for name in folders if name not in schema.names)
    fields += map(Field, keys.names)
    blocks = partial(_blocks, parts, pa.schema([*schema, *keys]), keys, WEIGHT in index)
    n_rows = _open(parts[0]).metadata.num_rows
    return Source(fields, blocks, unused=index, line_word="row", n_rows=n_rows)


def _blocks(
    parts: list[str], schema: pa.Schema, keys: pa.Schema, weighted: bool, wanted: list[int]
) -> Iterator[Block]:
    fields, start = [schema.field(j) for j in wanted], 1
    names = [field.name for field in fields if field not in keys] + [WEIGHT] * weighted
    size = BLOCK_CELLS // 4 // max(8, len(fields))
    for part in parts:
        if absent := {*names}.difference((parquet := _open(part)).schema_arrow.names):
            raise ValueError(f"{part} has no column {min(absent)!r}")
        values = ds.get_partition_keys(ds.HivePartitioning(keys).parse(part))
        for batch in parquet.iter_batches(size, columns=names, use_threads=False):
            arrays = {name: pa.repeat(values.get(name), len(batch)) for name in keys.names}
            arrays.update(zip(batch.schema.names, batch.columns, strict=True))
            columns = [_cells(arrays[field.name].cast(field.type)) for field in fields]
            weights = batch[WEIGHT].to_numpy() if weighted else None
            yield Block(columns, start + np.arange(len(batch)), weights)
            start += len(batch)


def _cells(array: pa.Array) -> EncodedCells:
    array.validate(full=True)  # Arrow trusts the indices and the text that it reads
    dtype = str(array.type)
    if dtype.startswith("dictionary"):
        values, codes = EncodedCells.encode(array)
        inner = _cells(values)
        return EncodedCells(inner.values, inner.codes[codes])
    if dtype.startswith("extension<pandas.period"):
        array = pa.array(array.to_pandas().dt.start_time)
    elif re.match(r"extension<(pandas\.interval|arrow\.uuid|arrow\.json)", dtype):
        values = array.to_pandas() if "pandas" in dtype else array.to_pylist()
        array = pa.array([None if pd.isna(value) else str(value) for value in values], TEXT)
    elif pa.types.is_time(array.type):
        array = array.cast(pa.time64("us"), safe=False).cast("int64").cast(pa.duration("us"))
    # A decimal goes by its text, since the direct cast to a float is not correctly rounded.
    if re.match("(large_)?string|decimal", str(array.type)):
        return EncodedCells.encode(array.cast(TEXT))
    return EncodedCells(array, np.arange(len(array), dtype=np.int32))
