"""From any accepted table to the typed columns that the compiled core reads.

Numeric columns have NaN for missing. Nominal columns are codes: -1 for missing, and the number of
levels for a value that is not among them. Nothing here looks for infinities: the core meets every
value anyway.
"""

import numbers
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from imbtree._data.containers import (
    TableLike,
    as_array,
    as_csr,
    as_frame,
    box_rows,
    float_columns,
    frame_labels,
    frame_matrix,
    frame_series,
    number_kinds,
    read_series,
    select_columns,
)
from imbtree._data.encoding import Pooling, encode_levels, encode_numbers, encode_rows, learn_column
from imbtree._data.profile import take_profile
from imbtree._data.schema import MAX_COLUMNS, Schema, repeated
from imbtree._data.targets import Targets
from imbtree._data.values import RawColumn, as_core_array, plain_numbers, take_rows

Columns: TypeAlias = np.ndarray | list[np.ndarray | None] | sparse.csr_array

MAX_ROWS = 2_000_000_000
_NAMES_SHOWN = 5
# Up to this many rows, a frame turns into Python objects faster than into an array a column.
_MAX_ROWS_TO_BOX = 16


def describe_table(X: TableLike, n_rows: int | None = None) -> tuple[Schema, Any]:
    """Return a schema of just the columns' names, and `X` as a frame, array or CSR array.

    `n_rows`, if given, is the number of labels, which `X` must match.
    """
    frame = as_frame(X)
    table = _as_matrix(X) if frame is None else frame
    _check_shape(table.shape)
    if n_rows is not None and table.shape[0] != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {table.shape[0]} rows and y has {n_rows}."
        )
    return Schema(table.shape[1]) if frame is None else _name_columns(frame), table


def learn_columns(
    X: TableLike,
    categorical_features: ArrayLike | None = "auto",
    rows: np.ndarray | None = None,
    n_rows: int | None = None,
    pooling: Pooling | None = None,
) -> tuple[Schema, Columns]:
    """Infer a training table's schema and encode it.

    Only `rows`, if given, are looked at and returned. `n_rows` is as for `describe_table`.
    With `pooling`, a column that has many one-off levels lists only the others, and an
    ordered one keeps its order.
    """
    schema, table = describe_table(X, n_rows)
    nominal = nominal_positions(categorical_features, schema)
    if not nominal and (matrix := _numeric_matrix(table)) is not None:
        return schema, matrix if rows is None else matrix[rows]

    columns: list[np.ndarray | None] = []
    for j, source in enumerate(_column_sources(table)):
        try:
            raw = take_rows(_read(source, j in nominal, declared=True), rows)
            (kind, levels), origin, values = learn_column(raw, j in nominal, pooling)
        except (TypeError, ValueError) as error:
            raise _in_column(error, schema, j) from None
        if kind != "numeric":
            schema.types[j] = kind, levels
        if origin is not None:
            schema.origins[j] = origin
        columns.append(values)
    return schema, columns


def learn_for_fit(
    X: TableLike, categorical_features: ArrayLike | None, targets: Targets, pools: bool = True
) -> tuple[Schema, Columns]:
    """Learn the columns of the rows that a fit keeps, and note their profile in the schema."""
    pooling = Pooling(None if targets.is_relative else targets.weights) if pools else None
    schema, columns = learn_columns(X, categorical_features, targets.rows, targets.n_rows, pooling)
    schema.profile = take_profile(columns, schema.n_levels, targets)
    return schema, columns


def take_encoded(columns: Any, rows: np.ndarray) -> Columns:
    """Return some rows of what `learn_columns` gave."""
    return [each[rows] for each in columns] if isinstance(columns, list) else columns[rows]


def encode_columns(
    X: TableLike, schema: Schema, needed: np.ndarray | None = None, owner: str = "the model"
) -> Columns:
    """Encode a table as `schema`'s training table was encoded.

    A column that the mask `needed` leaves out is read only if it could hold an infinity or fail to
    be numbers. Otherwise it may be None in the result, or gaps. The first column is always an
    array, so that the number of rows can be told.
    """
    if type(X) is np.ndarray and not (schema.types or schema.named) and X.ndim == 2:
        n_rows, n_features = X.shape
        if n_rows and n_features == schema.n_features and X.dtype.kind in "fiub":
            return as_core_array(X)

    table = align_table(X, schema, owner)
    is_frame = not isinstance(table, np.ndarray | sparse.csr_array)
    is_short = table.shape[0] <= _MAX_ROWS_TO_BOX
    skipped = set()
    if needed is not None:
        skipped = {
            j for j, (kind, _) in schema.types.items() if kind == "nominal" and not needed[j]
        }
    if is_frame and is_short and schema.types:
        # pandas cannot box some Arrow types, and boxes others wrongly. The columns settle errors.
        with suppress(TypeError, ValueError, NotImplementedError, OverflowError):
            if (rows := box_rows(table, skipped, schema.types)) is not None:
                return encode_rows(rows, schema, skipped)
    kinds = number_kinds(table) if is_frame else []
    if is_frame and needed is not None and not is_short:
        unneeded = (~needed).nonzero()[0].tolist()
        skipped.update(j for j in unneeded if kinds[j] == "i" and j not in schema.types)
    if not schema.types and (matrix := _numeric_matrix(table, kinds, len(skipped))) is not None:
        return matrix
    columns: list[np.ndarray | None] = []
    for j, source in enumerate(_column_sources(table, skipped)):
        try:
            columns.append(None if j in skipped else _encode_column(source, schema, j))
        except (TypeError, ValueError) as error:
            raise _in_column(error, schema, j) from None
    if columns[0] is None:
        columns[0] = np.full(table.shape[0], -1, np.int8)
    return columns


def _encode_column(source: Any, schema: Schema, j: int) -> np.ndarray:
    kind = schema.type_of(j)[0]
    raw = _read(source, nominal=kind == "nominal", declared=False)
    return (
        encode_levels(raw, schema.codes_of(j)) if kind == "nominal" else encode_numbers(raw, kind)
    )


def read_column(X: TableLike, schema: Schema, j: int) -> RawColumn:
    """Return the nominal column `j` of a table that `encode_columns` accepts, as it is."""
    return _read(_column_sources(_match_columns(X, schema)[0])[j], nominal=True, declared=False)


def _as_matrix(X: TableLike) -> Any:
    """Return anything but a frame as a 2-D array or a CSR array."""
    is_sparse = not isinstance(X, np.ndarray) and sparse.issparse(X)
    matrix: Any = X if is_sparse else as_array(X)
    if matrix.ndim == 2:
        return as_csr(matrix) if is_sparse else matrix
    if matrix.ndim == 0:
        raise ValueError(f"X must be an array, a sparse matrix or a frame, got {type(X).__name__}.")
    if matrix.ndim > 2:
        raise ValueError(f"X must have 2 dimensions, got an array of shape {matrix.shape}.")
    if matrix.dtype == object and len(matrix) and isinstance(matrix[0], list | tuple):
        raise ValueError("The rows of X must all be lists of the same length.")
    if matrix.dtype == object and len(matrix) and isinstance(matrix[0], dict):
        raise ValueError("The rows of X are dicts. Make a frame of them with pandas.DataFrame(X).")
    raise ValueError(
        f"Expected a 2D X, got a 1D one of shape {matrix.shape}. Reshape your data with "
        "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
    )


def _check_shape(shape: tuple[int, ...]) -> None:
    if shape[0] > MAX_ROWS or shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X may have at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, got {shape}."
        )
    if 0 in shape:
        what = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(f"X has 0 {what} (shape={shape}) while a minimum of 1 is required.")


def _numeric_matrix(table: Any, kinds: Sequence[str] = (), n_skipped: int = 0) -> Any:
    """Return a table of nothing but numbers as one matrix, or None to go column by column."""
    if isinstance(table, sparse.csr_array):
        return table
    if not isinstance(table, np.ndarray):
        is_plain = all(kinds or number_kinds(table))
        if not is_plain or (table := frame_matrix(table, table.shape[1] - n_skipped)) is None:
            return None
    if table.dtype.kind in "fiu":
        return as_core_array(table)
    return plain_numbers(table) if table.dtype.kind == "O" else None


def _column_sources(table: Any, skipped: Collection[int] = ()) -> Sequence[Any] | np.ndarray:
    if isinstance(table, sparse.csr_array):
        raise ValueError(
            "A sparse X can hold only numeric columns, not categorical features or dates. "
            "Pass a dense array or a frame."
        )
    if isinstance(table, np.ndarray):
        return table.T
    floats = float_columns(table)
    series = frame_series(table, floats.keys() | skipped)
    return list(map(floats.get, range(len(series)), series))


def _read(source: Any, nominal: bool, declared: bool) -> RawColumn:
    raw = None if isinstance(source, np.ndarray) else read_series(source, nominal, declared)
    return source if raw is None else raw


def _in_column(error: Exception, schema: Schema, j: int) -> Exception:
    error_type = TypeError if isinstance(error, TypeError) else ValueError
    return error_type(f"Column {schema[j].name!r} of X: {error}")


def _frame_names(frame: Any) -> tuple[list[str], list[bool]]:
    """Return a frame's column names as text, and the distinct answers to "was it a string?"."""
    labels = frame_labels(frame)
    types = set(map(type, labels))
    if types != {str}:
        labels = [f"x{x}" if isinstance(x, numbers.Integral) else str(x) for x in labels]
    return labels, [issubclass(label_type, str) for label_type in types]


def _name_columns(frame: Any) -> Schema:
    names, is_string = _frame_names(frame)
    _check_unique(names)
    return Schema(len(names), names, named=all(is_string))


def _check_unique(names: list[str]) -> None:
    if duplicates := repeated(names):
        raise ValueError(f"X has duplicate column names: {duplicates}.")


def nominal_positions(selection: Any, schema: Schema) -> set[int]:
    """Return the positions of the columns that `categorical_features` picks."""
    if selection is None or (isinstance(selection, str) and selection in ("auto", "from_dtype")):
        return set()
    picks: list[Any] = [None]
    if np.iterable(selection) and not isinstance(selection, str | bytes | dict):
        picks = [pick.item() if isinstance(pick, np.generic) else pick for pick in selection]
    types, n_features = set(map(type, picks)), schema.n_features
    if types == {bool}:
        if len(picks) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(picks)} columns, but X has {n_features}."
            )
        return {j for j, is_picked in enumerate(picks) if is_picked}
    if types <= {int}:
        if outside := [j for j in picks if not -n_features <= j < n_features]:
            raise ValueError(
                f"categorical_features has the indices {outside}, but X has {n_features} columns."
            )
        return {j % n_features for j in picks}
    if types == {str}:
        positions = {name: j for j, name in enumerate(schema.frame_names or ())}
        if unknown := [name for name in picks if name not in positions]:
            raise ValueError(f"categorical_features names columns that X does not have: {unknown}.")
        return {positions[name] for name in picks}
    raise ValueError(
        "categorical_features must be 'auto', 'from_dtype', None, a boolean mask, or a list of "
        f"column indices or of column names, got {selection!r}."
    )


def _match_columns(X: TableLike, schema: Schema) -> tuple[Any, list[str] | None]:
    """Return `X` with its columns matched by name if they can be, and any names that it has."""
    frame = as_frame(X)
    if frame is None:
        return _as_matrix(X), None
    names, is_string = _frame_names(frame)
    if names != schema.frame_names and (
        any(is_string) if schema.named else set(names) == set(schema.frame_names or ())
    ):
        frame = select_columns(frame, _find_columns(names, schema.names))
    return frame, names if any(is_string) else None


def align_table(X: TableLike, schema: Schema, owner: str) -> Any:
    """Return `X` as a table of the schema's columns, in their order."""
    table, names = _match_columns(X, schema)
    _check_shape(table.shape)
    if table.shape[1] != schema.n_features:
        raise ValueError(
            f"X has {table.shape[1]} features, but {owner} is expecting {schema.n_features} "
            "features as input."
        )
    # The wording is scikit-learn's, so that users' warning filters keep working.
    if schema.named and not names:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warnings.warn(message, stacklevel=6)
    elif names and not schema.named and set(names) != set(schema.names):
        message = f"X has feature names, but {owner} was fitted without feature names"
        warnings.warn(message, stacklevel=6)
    return table


def _find_columns(names: list[str], wanted: list[str]) -> list[int]:
    """Return where each wanted column is. Other columns, such as an id or the label, may stay."""
    known = set(wanted)
    _check_unique([name for name in names if name in known])
    positions = {name: j for j, name in enumerate(names)}
    if missing := known - positions.keys():
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + _listing("Feature names unseen at fit time", positions.keys() - known)
            + _listing("Feature names seen at fit time, yet now missing", missing)
        )
    return [positions[name] for name in wanted]


def _listing(title: str, names: set[str]) -> str:
    shown = sorted(names)[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN)
    return f"{title}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""
