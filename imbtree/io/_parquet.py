"""Parquet, as one file or a folder of parts."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from imbtree.io._source import BLOCK_CELLS, TEXT, WEIGHT, Block, Cells, Field, Source

_KINDS = {
    "datetime": r"timestamp|date|extension<pandas\.period",
    "duration": "duration|time",
    "numeric": r"u?int|(half)?float|double|decimal|null",
    "nominal": "",
}
# Spark's INT96 timestamps overflow in the default nanoseconds.
_open = partial(
    pq.ParquetFile, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
)


def open_parquet(file: Any) -> Source:
    """Read the schema of a path or a gzip stream, and leave the rows to be read on demand."""
    pa.array(pd.period_range("2000", periods=0, freq="D"))  # makes pandas register its types
    if not isinstance(file, Path):  # Parquet is read from its end
        packed, file = file, tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(packed, file)
    parts = _parts(file) if isinstance(file, Path) and file.is_dir() else [(file, {})]
    schema = _open(parts[0][0]).schema_arrow
    if len(parts) > 1 or parts[0][1]:
        schemas = [_open(part).schema_arrow for part, _ in parts]
        keys = pa.Table.from_pylist([keys for _, keys in parts]).schema
        schema = pa.unify_schemas([*schemas, keys], promote_options="permissive")
    notes = schema.pandas_metadata or {"index_columns": [], "columns": []}
    index = [name for name in notes["index_columns"] if name in schema.names]
    categorical = {c["name"] for c in notes["columns"] if c["pandas_type"] == "categorical"}
    fields = []
    for name, dtype in zip(schema.names, map(str, schema.types), strict=True):
        kind = next(kind for kind, pattern in _KINDS.items() if re.match(pattern, dtype))
        is_coded = dtype.startswith("dictionary")
        fields.append(Field(name, "nominal" if name in categorical else kind, keeps_order=is_coded))
    blocks = partial(_blocks, parts, schema, WEIGHT in index)
    n_rows = _open(parts[0][0]).metadata.num_rows
    return Source(fields, blocks, unused=index, line_word="row", n_rows=n_rows)


def _parts(folder: Path) -> list[tuple[Any, dict[str, Any]]]:
    """List each part, part.2 before part.10, with the values that folders like year=2024 give."""
    found = ds.dataset(folder, format="parquet", partitioning="hive").get_fragments()
    parts = [(part.path, ds.get_partition_keys(part.partition_expression)) for part in found]
    if not parts:
        raise ValueError("this directory has no Parquet files")
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda m: m[0].zfill(20), part[0]))


def _blocks(
    parts: list[Any], schema: pa.Schema, weighted: bool, wanted: list[int]
) -> Iterator[Block]:
    fields, start = [schema.field(j) for j in wanted], 1
    for part, keys in parts:
        names = [field.name for field in fields if field.name not in keys] + [WEIGHT] * weighted
        parquet, size = _open(part), BLOCK_CELLS // 4 // max(8, len(fields))
        if absent := {*names}.difference(parquet.schema_arrow.names):
            raise ValueError(f"{part} has no column {min(absent)!r}")
        for batch in parquet.iter_batches(size, columns=names, use_threads=False):
            arrays = [
                pa.repeat(keys[f.name], len(batch)) if f.name in keys else batch[f.name]
                for f in fields
            ]
            columns = [_cells(array.cast(f.type)) for array, f in zip(arrays, fields, strict=True)]
            weights = batch[WEIGHT].to_numpy() if weighted else None
            yield Block(columns, start + np.arange(len(batch)), weights)
            start += len(batch)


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
