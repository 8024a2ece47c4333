"""Dask turns a column of objects into text, even if they are dates, decimals or booleans."""

from typing import Any

import pandas as pd

from imbtree._utils.extras import import_extra

dask_expr = import_extra("dask.dataframe.dask_expr", "dask")

# Steps that do the same whatever the values are.
_BLIND_STEPS = {"Drop", "Partitions", "Projection", "RenameFrame", "Repartition", "ResetIndex"}


def with_own_objects(frame: Any) -> Any:
    """Return the frame with its objects as they were, or raise ValueError if that is too late."""
    step = frame.expr
    while type(step).__name__ in _BLIND_STEPS:
        step = step.frame
    if (source := _unconverted(step)) is not None:
        return dask_expr.new_collection(frame.expr.substitute(step, source))

    texts = frame.dtypes.index[[isinstance(dtype, pd.StringDtype) for dtype in frame.dtypes]]
    for source in map(_unconverted, step.walk()):
        if source is not None and source.ndim == 2:
            objects = dask_expr.new_collection(source)
            if names := [n for n, dtype in objects.dtypes.items() if dtype == "O" and n in texts]:
                objects[names].map_partitions(_require_text, meta=(None, bool)).compute()
    return frame


def _unconverted(step: Any) -> Any:
    """Return a step's frame as it was before the step made text of it, or None if it made none."""
    if type(step).__name__ == "ArrowStringConversion":
        return step.frame
    if type(step).__name__ == "FromPandas" and step.pyarrow_strings_enabled:
        return step.substitute_parameters({"pyarrow_strings_enabled": False})
    return None


def _require_text(partition: pd.DataFrame) -> pd.Series:
    for name, column in partition.items():
        if (kind := pd.api.types.infer_dtype(column.dropna())) not in ("string", "empty"):
            raise ValueError(
                f"Dask has turned the {kind} values of the column {name!r} into text. Call "
                'dask.config.set({"dataframe.convert-string": False}) before you make the frame.'
            )
    return pd.Series(dtype=bool)
