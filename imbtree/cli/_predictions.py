"""From a model and a table file to a CSV file of predictions, in constant memory."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtree._data import Schema, repeated
from imbtree.io import BLOCK_CELLS, MAX_COLUMNS, KindOrLevels, iter_selections, read_names
from imbtree.tree import TreeModel, tested_features

_BATCH_CELLS = 2**18  # of output, which many classes make far larger than the input
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|[+-]")
# Semicolons and tabs too, since a spreadsheet may split on them and so start a new cell.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


class Stake(NamedTuple):
    """The column of the amounts at stake, and the cost of flagging a row."""

    column: str
    cost: float


def schema_kinds(schema: Schema) -> dict[str, KindOrLevels]:
    """Return the `kinds` that make the readers type a file as a model's training table was."""
    if schema.n_features > MAX_COLUMNS:
        raise ValueError(
            f"the model has more columns than the {MAX_COLUMNS:,} that a file may have"
        )
    return {name: _kind(schema, j) for j, name in enumerate(schema.names)}


def _kind(schema: Schema, j: int) -> KindOrLevels:
    kind, levels = schema.type_of(j)
    if kind != "nominal":
        return kind
    held = schema.origin_of(j).kinds
    # Dates that serve as levels must be read as dates, and numbers with no level as numbers.
    is_typed = held in (("datetime",), ("duration",)) or (held == ("numeric",) and not levels)
    return held[0] if is_typed else levels


def tested_kinds(model: Any) -> dict[str, KindOrLevels]:
    """Return the `kinds` of just those columns that a loaded model uses."""
    schema, features = columns_of(model)
    kinds = schema_kinds(schema)
    return {schema.names[j]: kinds[schema.names[j]] for j in features}


def columns_of(model: Any) -> tuple[Schema, np.ndarray]:
    """Return a loaded model's schema, and the positions of the columns that it uses."""
    if isinstance(model, TreeModel):  # which spares `predict` the imports that wrappers need
        return model.schema_, tested_features(model.get_trees())
    from imbtree.export import ModelView

    view = ModelView(model)
    return view.schema, view.features


def warn_of_unseen(frame: pd.DataFrame, schema: Schema, warned: set[int]) -> None:
    """Warn of each column, read by `schema_kinds`, that has a new level; add it to `warned`."""
    for j, (_, levels) in schema.types.items():
        name = schema.names[j]
        # A model that lists only some of its training levels cannot tell which others are new.
        if j in warned or name not in frame or schema.origin_of(j).listed_share < 1:
            continue
        # The readers put new levels after the known ones.
        found = frame[name].cat.categories if frame[name].dtype == "category" else ()
        if len(found) > len(levels):
            warned.add(j)
            example = str(found[len(levels)])
            message = f"{name!r} has new values such as {example!r:.60}, which training never saw"
            warnings.warn(message, stacklevel=2)


def split_names(given: Sequence[str], path: str | os.PathLike[str], **reading: Any) -> list[str]:
    """Split lists such as "a,b" into column names, unless the file has a column of that name."""
    if not any("," in name for name in given):
        return list(given)
    names = read_names(path, **reading)
    lists = ([name] if name in names else map(str.strip, name.split(",")) for name in given)
    return list(chain.from_iterable(lists))


def write_predictions(
    model: Any,
    path: str | os.PathLike[str],
    out: IO[bytes],
    keep: Sequence[str] = (),
    n_reasons: int = 0,
    stake: Stake | None = None,
    **reading: Any,
) -> Iterator[int]:
    """Write the columns in `keep`, the answers and any reasons. Yield each batch's size."""
    schema, reasons = columns_of(model)[0], None
    if n_reasons:
        from imbtree.export import Reasons

        reasons = Reasons(model, n_reasons)
    names = [*keep, "prediction", *(f"p_{label}" for label in model.classes_.tolist())]
    names += ["expected_loss"] if stake else []
    names += [f"reason_{i + 1}" for i in range(n_reasons)]
    if clashes := repeated(names):
        raise ValueError(f"the output would have two columns named {clashes[0]!r}")
    header, labels = csv_line(names).encode(), _cells(model.classes_.tolist())
    batch = max(min(_BATCH_CELLS // len(names), BLOCK_CELLS // schema.n_features), 1)
    warned: set[int] = set()
    # Kept columns are typed apart and as text, because the model may read them as numbers.
    selections: list[dict[str, KindOrLevels]] = [
        tested_kinds(model),
        dict.fromkeys(keep, ("?",)),  # as a level, it is not taken for a gap
        {stake.column: "numeric"} if stake else {},
    ]
    for frame, kept, amounts in iter_selections(path, selections, **reading):
        warn_of_unseen(frame, schema, warned)
        copies = [_copy(column) for _, column in kept.items()]
        out.write(header)  # only now, so that a file of the wrong columns gives no output
        header = b""
        for start in range(0, len(frame), batch):
            rows = slice(start, start + batch)
            X = as_in_training(frame.iloc[rows], schema)
            if stake:
                answers = _answers_by_value(model, X, labels, amounts.iloc[rows, 0], stake.cost)
            else:
                answers = _answers(model, X, labels)
            if reasons:
                found = (texts.astype("category") for _, texts in reasons.find(X).items())
                answers += map(_copy, found)
            out.write(_lines([column[rows] for column in copies] + answers))
            yield len(answers[0])


def as_in_training(X: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    X = X.reindex(columns=schema.names)  # the untested columns come back as gaps
    return X if schema.named else X.set_axis(range(X.shape[1]), axis=1)


def _answers(model: Any, X: pd.DataFrame, labels: pa.Array) -> list[pa.Array]:
    """Return the predictions and each class's probabilities, as text that reads back exactly."""
    predicted = labels.take(np.searchsorted(model.classes_, model.predict(X)))
    return [predicted, *(pa.array(p).cast(pa.string()) for p in model.predict_proba(X).T)]


def _answers_by_value(
    model: Any, X: pd.DataFrame, labels: pa.Array, amounts: pd.Series, cost: float
) -> list[pa.Array]:
    """Return the same with decisions by expected loss, and then that loss."""
    from imbtree.model_selection import decide_by_value

    probabilities, is_gap = model.predict_proba(X), amounts.isna().to_numpy()
    chosen, losses = decide_by_value(model, probabilities, amounts.fillna(0), cost)
    if is_gap.any():
        message = f"rows with no {amounts.name!r} keep the model's own decision"
        warnings.warn(message, stacklevel=2)
        chosen[is_gap] = np.searchsorted(model.classes_, model.predict(X[is_gap]))
    columns = *map(pa.array, probabilities.T), pa.array(losses, mask=is_gap)
    numbers = (column.cast(pa.string()) for column in columns)
    return [labels.take(chosen), *numbers]


def csv_line(values: Sequence[Any]) -> str:
    """Return a row of a CSV file, in which no text can run as a spreadsheet formula."""
    return ",".join(map(_cell, values)) + "\n"


def csv_text(frame: pd.DataFrame) -> str:
    """Return a small frame as a CSV file, without its index."""
    return "".join(map(csv_line, [list(frame.columns), *frame.itertuples(index=False)]))


def _cell(value: Any) -> str:
    text = "" if pd.isna(value) else str(value)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def _cells(values: Any) -> pa.Array:
    return pa.array([_cell(value) for value in values], pa.string())


def _copy(column: pd.Series) -> pa.Array:
    codes = column.cat.codes.to_numpy()
    return _cells(column.cat.categories.tolist()).take(pa.array(codes, mask=codes < 0))


def _lines(columns: list[pa.Array]) -> bytes:
    lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
    return "\n".join([*lines.to_pylist(), ""]).encode()
