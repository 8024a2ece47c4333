"""Reading arrays, sparse matrices, frames and series into NumPy terms.

narwhals recognises the frames, and turns all but pandas' and polars' into Arrow tables. Its
wrappers cost several times as much as the frames' own methods, which one row cannot afford. pandas
and polars go straight to NumPy where they can, and hand their other columns over to Arrow.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries
from numpy.typing import ArrayLike
from scipy import sparse

from imbtree._data.distinct import code_strings
from imbtree._data.values import Factor, RawColumn, factorize_list

# A table as a user may pass it. Frames and nested lists are array-likes too.
TableLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix

# Taking a column from a frame costs as much as copying this many cells. In a copy of the whole
# frame, a column costs its cells and this many more.
_CELLS_PER_SERIES, _CELLS_PER_COPY = 12_000, 2_000
_MANY_FLOATS = 16  # columns, which repay the fixed cost of selecting them
# Up to this many rows, hashing Python's strings beats the fixed cost of an Arrow array.
_MAX_ROWS_TO_HASH = 256
# By the type of a dtype, since hashing a categorical one hashes its levels.
_NUMPY_NUMBERS = {type(np.dtype(code)): "i" for code in np.typecodes["AllInteger"]}
_NUMPY_NUMBERS |= {type(np.dtype(code)): "f" for code in np.typecodes["Float"]}
_TESTS: dict[str, Callable[[Any], bool]] = {
    "pandas": libraries.is_pandas_dataframe,
    "pandas series": libraries.is_pandas_series,
    "polars": libraries.is_polars_dataframe,
    "polars series": libraries.is_polars_series,
    "arrow": libraries.is_pyarrow_table,
}
_LIBRARIES: dict[type, str | None] = {}


def _library_of(data: Any) -> str | None:
    """Tell whose frame or series this is. narwhals takes microseconds, so it is asked once."""
    if (kind := type(data)) not in _LIBRARIES:
        _LIBRARIES[kind] = next((name for name, test in _TESTS.items() if test(data)), None)
    return _LIBRARIES[kind]


def as_frame(X: Any) -> Any:
    """Return `X` as a pandas, polars or Arrow table, or None if it is not a frame."""
    if isinstance(X, np.ndarray | list):
        return None
    if _library_of(X) in ("pandas", "polars", "arrow"):
        return X
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect or compute it first.")
    return frame.to_arrow() if isinstance(frame, nw.DataFrame) else None


def frame_labels(frame: Any) -> list[Any]:
    """Return a frame's column labels, which in pandas need not be strings."""
    if _library_of(frame) == "pandas":
        return frame.columns.tolist()
    return frame.columns if _library_of(frame) == "polars" else frame.column_names


def select_columns(frame: Any, positions: list[int]) -> Any:
    """Return the frame of the columns at the given positions."""
    if _library_of(frame) == "pandas":
        return frame.iloc[:, positions]
    return frame[:, positions] if _library_of(frame) == "polars" else frame.select(positions)


def select_rows(table: Any, rows: np.ndarray | None) -> Any:
    """Return some rows of a frame, an array or a CSR array, or all of it for None."""
    if rows is None:
        return table
    if _library_of(table) == "pandas":
        return _with_plain_arrow(table).iloc[rows]
    if _library_of(table) == "arrow":
        return table.from_arrays(list(map(_decode, table.columns)), table.column_names).take(rows)
    return table[rows]


def _with_plain_arrow(frame: Any) -> Any:
    """Return a pandas frame without the Arrow layouts from which pandas cannot take rows."""
    pd = libraries.get_pandas()
    for j, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype):
            column = libraries.get_pyarrow().array(frame.iloc[:, j].array)
            frame = frame.copy(deep=False)
            frame.isetitem(j, pd.arrays.ArrowExtensionArray(_decode(column)))
    return frame


def frame_series(frame: Any, skipped: Collection[int] = ()) -> Sequence[Any]:
    """Return a frame's columns, for `read_series`. Those among `skipped` may be None."""
    if _library_of(frame) != "pandas":
        return frame.get_columns() if _library_of(frame) == "polars" else frame.columns
    labels = frame_labels(frame) if skipped else []
    if set(map(type, labels)) == {str} and frame.columns.is_unique:  # `iloc` is far slower
        return [None if j in skipped else frame[label] for j, label in enumerate(labels)]
    return [series for _, series in frame.items()]


def float_columns(frame: Any) -> dict[int, np.ndarray]:
    """Return a wide pandas frame's float columns by position, if it pays to take them at once."""
    found: dict[int, np.ndarray] = {}
    if _library_of(frame) != "pandas" or frame.shape[1] < _MANY_FLOATS:
        return found
    types = list(map(type, frame.dtypes.to_numpy()))
    for dtype in map(np.dtype, ["f8", "f4"]):
        positions = [j for j, own in enumerate(types) if own is type(dtype)]
        # The selection may hold nullable columns too.
        if _MANY_FLOATS <= len(positions) == (floats := frame.select_dtypes(dtype)).shape[1]:
            matrix = frame_matrix(floats, len(positions))
            found.update(() if matrix is None else zip(positions, matrix.T, strict=True))
    return found


def number_kinds(frame: Any) -> list[str]:
    """Return "i" for each column of plain integers, "f" for one of floats, and "" for another."""
    if _library_of(frame) == "pandas":
        return list(map(_NUMPY_NUMBERS.get, map(type, frame.dtypes.to_numpy()), repeat("")))
    if _library_of(frame) == "polars":
        return list(map(_polars_numbers().get, map(type, frame.dtypes), repeat("")))
    return [""] * frame.shape[1]


def frame_matrix(frame: Any, n_wanted: int) -> np.ndarray | None:
    """Return a frame of plain numbers as one array, if that beats taking so many columns."""
    n_rows, n_columns = frame.shape
    is_quicker = n_columns * (n_rows + _CELLS_PER_COPY) <= n_wanted * _CELLS_PER_SERIES
    if not is_quicker and _library_of(frame) == "pandas":
        # A frame that holds one array hands it out without a copy.
        whole = frame.iloc[:, 0].to_numpy().base
        is_quicker = isinstance(whole, np.ndarray) and whole.size >= n_rows * n_columns
        is_quicker = is_quicker and len(set(frame.dtypes.to_numpy())) == 1
    return frame.to_numpy() if is_quicker else None


def box_rows(frame: Any, skipped: Collection[int], exact: Iterable[int]) -> list[Any] | None:
    """Return the rows of a pandas or polars frame as lists of objects, or else None.

    Columns among `skipped` may hold anything. None is also the answer if a value of a column among
    `exact` may have changed on the way.
    """
    n_rows, n_columns = frame.shape
    if _library_of(frame) == "polars":
        pl = libraries.get_polars()
        # Python's dates and durations are coarser than polars' own, and have less range.
        times = {pl.Date, pl.Datetime, pl.Duration, pl.Time}
        return list(map(list, frame.rows())) if times.isdisjoint(map(type, frame.dtypes)) else None
    if _library_of(frame) != "pandas":
        return None
    if n_rows == 1 and _has_quick_cells():
        cells = frame.iat
        rows = [[None if j in skipped else cells[0, j] for j in range(n_columns)]]
    else:
        rows = frame.to_numpy(dtype=object).tolist()
    return None if any(_may_be_changed(row[j]) for j in exact for row in rows) else rows


@cache
def _has_quick_cells() -> bool:
    """Before pandas 3.1, `iat` makes a Series for each cell."""
    return tuple(map(int, libraries.get_pandas().__version__.split(".")[:2])) >= (3, 1)


def _may_be_changed(cell: Any) -> bool:
    """Tell whether a boxed cell could be an integer rounded by a gap, or a UUID's storage."""
    return abs(cell) >= 2**53 if type(cell) is float else type(cell) is bytes


def as_array(data: Any) -> np.ndarray:
    """Return an array-like as an array, with masked cells missing and each cell's type kept."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        if data.dtype.kind in "fmM":
            gap = np.array("NaN" if data.dtype.kind == "f" else "NaT", data.dtype)
            return np.where(data.mask, gap, data.data)
        objects = np.array(data.data, dtype=object)
        objects[data.mask] = None
        return objects
    if isinstance(data, list | tuple) and data and isinstance(data[0], list | tuple):
        return np.array(data, dtype=object)
    return np.asarray(data)


def as_csr(X: Any) -> Any:
    """Return a checked, canonical CSR array of floats with int32 indices, leaving `X` alone."""
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if max(X.nnz, *X.shape) >= 2**31:
        raise ValueError("A sparse X must have fewer than 2**31 rows, columns and stored values.")
    # SciPy's conversions trust the structure and its checks edit it, so check a shallow copy.
    try:
        if X.format in ("csr", "csc", "bsr"):
            X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
            X.check_format(full_check=True)
            if (X.indptr[1:] < X.indptr[:-1]).any():
                raise ValueError("indptr must not decrease")
        elif X.format == "coo":
            X = type(X)((X.data, X.coords), shape=X.shape)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}.") from None
    X = X.tocsr()
    if not _is_canonical(X):
        X = X.copy()
        X.sum_duplicates()
    data = np.require(X.data, np.float32 if X.dtype == np.float32 else np.float64, ["C", "A"])
    indices, indptr = (np.require(part, np.int32, ["C", "A"]) for part in (X.indices, X.indptr))
    return sparse.csr_array((data, indices, indptr), shape=X.shape)


def _is_canonical(X: Any) -> bool:
    """Tell whether each row's columns rise. SciPy's own check costs a fifth of a prediction."""
    rises = np.ones(len(X.indices) + 1, bool)
    np.greater(X.indices[1:], X.indices[:-1], out=rises[1:-1])
    rises[X.indptr] = True
    return bool(rises.all())


def read_series(series: Any, nominal: bool, declared: bool = True) -> RawColumn | None:
    """Return the values of a pandas, polars or Arrow column, or None for any other object.

    `nominal` keeps integers with gaps from becoming floats. Without `declared` the caller has no
    use for a categorical dtype's full list of values, which can be far longer than the column.
    """
    if _library_of(series) == "pandas series":
        return _read_pandas(series, nominal, declared)
    if _library_of(series) == "polars series":
        return _read_polars(series, nominal, declared)
    if (pd := libraries.get_pandas()) and isinstance(
        series, pd.Index | pd.api.extensions.ExtensionArray
    ):
        return _read_pandas(pd.Series(series), nominal, declared)
    if (pa := libraries.get_pyarrow()) and isinstance(series, pa.Array | pa.ChunkedArray):
        return _read_arrow(series, nominal)
    return None


def _read_pandas(series: Any, nominal: bool, declared: bool) -> RawColumn:
    pd, dtype = libraries.get_pandas(), series.dtype
    if isinstance(dtype, np.dtype):
        return series.to_numpy()
    array = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        if declared or len(array) >= len(dtype.categories):
            return Factor(array.codes, dtype.categories.tolist(), True, bool(dtype.ordered))
    elif isinstance(dtype, pd.ArrowDtype) or getattr(dtype, "storage", None) == "pyarrow":
        return _read_arrow(libraries.get_pyarrow().array(array), nominal)
    elif isinstance(dtype, pd.DatetimeTZDtype):
        return array.tz_convert(None).to_numpy()
    elif isinstance(dtype, pd.SparseDtype):
        return np.asarray(array)
    elif dtype.kind in "iuf" and not nominal:
        return array.to_numpy(np.float64, na_value=np.nan)
    codes, distinct = array.factorize()
    return Factor(codes, np.asarray(distinct, dtype=object).tolist())


def _read_polars(series: Any, nominal: bool, declared: bool) -> RawColumn:
    pl, dtype = libraries.get_polars(), series.dtype
    if type(dtype) in _polars_numbers():
        if not (nominal and dtype.is_integer() and series.has_nulls()):
            return series.to_numpy()
    elif isinstance(dtype, pl.Datetime | pl.Date | pl.Duration):
        return series.to_numpy()
    elif (dtype.is_integer() or dtype.is_float()) and not nominal:
        return series.cast(pl.Float64).to_numpy()
    elif isinstance(dtype, pl.Boolean):
        return Factor(series.cast(pl.Int8).fill_null(-1).to_numpy(), [False, True])
    elif isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        is_declared = isinstance(dtype, pl.Enum)
        if (declared and is_declared) or len(series) > _MAX_ROWS_TO_HASH:
            column = series.to_arrow(compat_level=pl.CompatLevel.newest())
            return _factorize_arrow(column)._replace(declared=is_declared, is_ordered=is_declared)
    return factorize_list(series.to_list())


@cache
def _polars_numbers() -> dict[type, str]:
    """Return the polars dtypes that have a NumPy twin, alone and in any mixture, with its kind."""
    pl = libraries.get_polars()
    integers = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)
    return dict.fromkeys(integers, "i") | dict.fromkeys([pl.Float32, pl.Float64], "f")


def _read_arrow(column: Any, nominal: bool) -> RawColumn:
    types = libraries.get_pyarrow().types
    if types.is_run_end_encoded(column.type):
        column = _decode(column)
    dtype = column.type
    is_number = types.is_floating(dtype) or (
        types.is_integer(dtype) and not (nominal and column.null_count)
    )
    if is_number or types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype):
        return column.to_numpy(zero_copy_only=False)
    return _factorize_arrow(column)


def _factorize_arrow(column: Any) -> Factor:
    pa = libraries.get_pyarrow()
    offsets = {pa.string().id: np.int32, pa.large_string().id: np.int64, pa.string_view().id: None}
    if column.type.id in offsets:
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        return Factor(*code_strings(chunks, offsets[column.type.id]))
    try:
        coded = column.dictionary_encode()
        if isinstance(coded, pa.ChunkedArray):
            coded = coded.combine_chunks()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Arrow cannot hash or merge them all
        return factorize_list(_arrow_values(column))
    codes = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    declared = pa.types.is_dictionary(column.type)
    is_ordered = declared and column.type.ordered
    return Factor(codes, _arrow_values(coded.dictionary), declared, is_ordered)


def _arrow_values(column: Any) -> list[Any]:
    """Return Python values. Only pandas can rebuild its intervals and periods from storage."""
    if getattr(column.type, "extension_name", "").startswith("pandas."):
        return list(column.type.to_pandas_dtype().__from_arrow__(column))
    return column.to_pylist()


def _decode(column: Any) -> Any:
    """Return an Arrow column of runs or views in the plain layout, which every function takes."""
    pa = libraries.get_pyarrow()
    if pa.types.is_run_end_encoded(column.type):
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        return pa.chunked_array(map(_expand_runs, chunks))
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return next((column.cast(to) for view, to in plain.items() if column.type == view), column)


def _expand_runs(runs: Any) -> Any:
    """Undo run-end encoding. Arrow's own function refuses runs of views and of dictionaries."""
    rows = np.arange(runs.offset, runs.offset + len(runs))
    return _decode(runs.values).take(np.searchsorted(runs.run_ends.to_numpy(), rows, "right"))
