"""Labelled rows to learn from or to test on."""

import os
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.datasets import load_diabetes

from imbtree.cli._predictions import schema_kinds, tested_kinds, warn_of_unseen
from imbtree.io import NOT_AVAILABLE, read_names, read_table, split_table
from imbtree.model_selection import Dataset

# Past this many values, a column in which most rows have their own is a key, not a category.
_FEW_VALUES = 20


def read_training_set(
    path: str | os.PathLike[str],
    target: str | None = None,
    weighted: bool = True,
    group: str | None = None,
    time: str | None = None,
    **reading: Any,
) -> Dataset:
    """Read a file to learn from. `reading` holds the options of `read_table`."""
    if group and group != time:  # long keys would round to each other as numbers
        reading["types"] = {group: "nominal"} | dict(reading.get("types") or {})
    data = labelled(path, read_table(path, **reading), target, weighted)
    data = set_aside(path, data, group, time)
    typed = {name.casefold() for name in reading.get("types") or ()}
    if problem := _target_problem(data, str(data.y.name).casefold() in typed):
        raise ValueError(f"{path}: {problem}")
    for name, column in data.X.items():
        is_nominal = column.dtype == "category"
        if _is_key(column) if is_nominal else _numbers_rows(column):
            message = f"most rows have their own {name!r}; if it is a key, --ignore the column"
            warnings.warn(message, stacklevel=2)
        elif is_nominal and (twins := _spelled_alike(column)):
            warnings.warn(f"{name!r} has both {twins}, which count as two values", stacklevel=2)
    return data


def read_test_set(
    path: str | os.PathLike[str], train: Dataset, weighted: bool = True, **reading: Any
) -> Dataset:
    """Read the columns of `train` from another file, by name and with the same types."""
    target, classes = str(train.y.name), list(train.class_sizes())
    schema = train.schema()
    group = None if train.groups is None else str(train.groups.name)
    kinds = schema_kinds(schema) | {target: classes} | ({group: "nominal"} if group else {})
    frame = read_table(path, kinds=kinds, **reading)
    test = set_aside(path, labelled(path, frame, target, weighted), group)
    found = list(test.class_sizes())
    if unseen := [label for label in found if label not in classes]:
        problem = (
            f"{path}: the classes {unseen[:10]} are not among the training file's {classes[:10]}"
        )
        if unseen == found:
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=2)
    warn_of_unseen(test.X, schema, set())
    return test


def read_later_rows(model: Any, path: str, more: dict[str, Any], **reading: Any) -> pd.DataFrame:
    """Read the columns that a saved model tests, and those that have their kinds in `more`."""
    # A tree of one leaf tests no column, but the rows must still be counted.
    kinds = (tested_kinds(model) or {read_names(path, **reading)[0]: "nominal"}) | more
    frame = read_table(path, kinds=kinds, **reading)
    if not len(frame):
        raise ValueError(f"{path}: there are no rows")
    return frame


def set_aside(
    path: str | os.PathLike[str], data: Dataset, group: str | None, time: str | None = None
) -> Dataset:
    """Take the columns of groups and of times out of those that are learned from."""
    found = {}
    for field, flag, name in ("groups", "--group", group), ("times", "--time", time):
        if name is None:
            continue
        matches = [own for own in data.X if own.casefold() == name.casefold()]
        if name not in data.X and len(matches) != 1:
            problem = f"no column {name!r}, other than the target and those ignored"
            raise ValueError(f"{path}: there is {problem}, for {flag}")
        found[field] = column = data.X[name if name in data.X else matches[0]]
        if n_gaps := column.isna().sum():
            raise ValueError(f"{path}: {flag} needs a value in every row; {n_gaps:,} lack {name!r}")
    if not found:
        return data
    return data._replace(X=data.X.drop(columns=[own.name for own in found.values()]), **found)


def load_demo() -> Dataset:
    """Return all the diabetes patients, with the worst tenth of the outcomes as the rare class."""
    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    blood_tests = ["cholesterol", "ldl", "hdl", "cholesterol/hdl", "log_triglycerides", "glucose"]
    X.columns = ["age", "sex", "bmi", "blood_pressure", *blood_tests]
    is_severe = progression > progression.quantile(0.9)
    return Dataset(X, is_severe.map({True: "severe", False: "other"}).rename("progression"))


def find_label(text: Any, classes: Sequence[Any]) -> Any:
    """Return the class that is spelled so, or else the only one that differs in letter case."""
    for spell in (str, lambda label: str(label).casefold()):
        if len(matches := [label for label in classes if spell(label) == spell(text)]) == 1:
            return matches[0]
    raise ValueError(f"there is no class {text!r}; the classes are {list(classes[:20])}")


def labelled(
    path: str | os.PathLike[str], frame: pd.DataFrame, target: str | None, weighted: bool
) -> Dataset:
    """Keep the rows that have a label and some weight."""
    if not frame.shape[1]:
        raise ValueError(f"{path}: every column is ignored")
    _, y, weights = split_table(frame, target)
    kept = y.notna().to_numpy()
    n_unlabelled = int((~kept).sum())
    if weighted and weights is not None:
        kept = kept & (weights > 0)
    if not kept.any():
        raise ValueError(f"{path}: no row has a value of {y.name!r}")
    # Split again, because whole numbers become integer labels only once none is missing.
    X, y, weights = split_table(frame if kept.all() else frame[kept], target)
    return Dataset(X, y, weights if weighted else None, n_unlabelled)


def _is_key(column: pd.Series) -> bool:
    return column.nunique() > max(_FEW_VALUES, len(column) / 2)


def _numbers_rows(column: pd.Series) -> bool:
    """Tell whether a column counts the rows off. In a sorted file it would give the class away."""
    if column.dtype.kind != "f" or len(column) <= _FEW_VALUES:
        return False
    return column.max() - column.min() == len(column) - 1 and column.is_unique


def _target_problem(data: Dataset, is_typed: bool) -> str | None:
    """Say why the target is unlikely to be what the user meant, if it is."""
    y, advice = data.y, "choose another with --target"
    if not data.X.shape[1]:
        return f"the only column is {y.name!r:.60}; if there are more, set --delimiter"
    if y.nunique() == 1:
        return f"the target {y.name!r} is {y.iloc[0]} in every row; {advice}"
    if y.dtype.kind in "fmM" or _is_key(y):
        return (
            f"the target {y.name!r} holds measurements or names such as {y.iloc[0]}, not classes; "
            f"{advice}, or pass --type COLUMN=nominal if its values repeat"
        )
    if is_typed:
        return None
    # A mistyped or absent label would be the rarest class, and so the one that the model looks for.
    if gaps := [label for label in y.unique() if str(label).lower() in NOT_AVAILABLE]:
        return (
            f"the target {y.name!r} has {gaps[0]!r}, which may mean no label; empty those cells, "
            "or pass --type COLUMN=nominal if it is a class"
        )
    if twins := _spelled_alike(y):
        return (
            f"the target {y.name!r} has both {twins}; correct one, or pass "
            "--type COLUMN=nominal if they are two classes"
        )
    return None


def _spelled_alike(column: pd.Series) -> str | None:
    """Name two words that differ only in letter case, width or a full stop, if there are any."""
    seen: dict[str, str] = {}
    for word in column.unique():
        if isinstance(word, str):
            key = unicodedata.normalize("NFKC", word).casefold().rstrip(". ")
            if len(key) > 1 and seen.setdefault(key, word) != word:  # "a" and "A" may be meant
                return f"{seen[key]!r} and {word!r}"
    return None
