"""Parquet."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from imbtree.io._blocks import BLOCK_CELLS, WEIGHT, Block, Cells, Field, Source, check_names


def open_parquet(file: IO[bytes], stack: ExitStack) -> Source:
    """Read the schema, and leave the rows to be read on demand."""
    if not file.seekable():  # gzipped, and Parquet is read from its end
        packed, file = file, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(packed, file)
    parquet = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
    schema = parquet.schema_arrow
    check_names(schema.names, "the schema")
    index, categorical = _pandas_roles(schema)
    fields = [
        Field(
            column.name,
            "nominal" if column.name in categorical else _kind(column.type),
            keeps_order=pa.types.is_dictionary(column.type),
        )
        for column in schema
    ]
    return Source(
        fields,
        _blocks(parquet, WEIGHT in index & {*schema.names}),
        unused=index,
        line_word="row",
        n_rows=parquet.metadata.num_rows,
    )


def _pandas_roles(schema: pa.Schema) -> tuple[set[str], set[str]]:
    """Name the columns that pandas saved from an index, and those from a Categorical."""
    try:
        notes = schema.pandas_metadata or {"index_columns": [], "columns": []}
        return (
            {name for name in notes["index_columns"] if isinstance(name, str)},
            {
                column["name"]
                for column in notes["columns"]
                if column["pandas_type"] == "categorical"
            },
        )
    except (KeyError, TypeError) as error:
        raise ValueError(f"the Parquet file's pandas metadata is damaged ({error!r})") from None


def _kind(dtype: pa.DataType) -> str:
    types = pa.types
    if types.is_timestamp(dtype) or types.is_date(dtype):
        return "datetime"
    if types.is_duration(dtype) or types.is_time(dtype):
        return "duration"
    numeric = types.is_integer, types.is_floating, types.is_decimal, types.is_null
    return "numeric" if any(test(dtype) for test in numeric) else "nominal"


def _blocks(parquet: pq.ParquetFile, weighted: bool) -> Iterator[Block]:
    start = 1
    n_rows = max(1, BLOCK_CELLS // 4 // max(1, len(parquet.schema_arrow)))
    for batch in parquet.iter_batches(n_rows, use_threads=False):
        weights = batch[WEIGHT].to_numpy() if weighted else None
        yield Block(list(map(_cells, batch.columns)), start + np.arange(len(batch)), weights)
        start += len(batch)


def _cells(array: pa.Array) -> Cells:
    array.validate(full=True)  # Arrow trusts the indices and the text that it reads
    if array.type in (pa.large_string(), pa.string_view()):
        array = array.cast(pa.string())
    if array.type == pa.string() or pa.types.is_dictionary(array.type):
        return Cells.encode(array)
    return Cells(array, np.arange(len(array), dtype=np.int32))
