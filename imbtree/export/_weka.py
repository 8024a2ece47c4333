"""A fitted tree in the form that Weka's J48 prints."""

import math
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal

import numpy as np

from imbtree.ensemble import DistilledTreeClassifier
from imbtree.tree import ImbTreeClassifier, Kind, SingleTree

_LEAST_SHOWN_ERROR = 1e-6
_THRESHOLD_STEP = Decimal("1e-6")
_ROUNDING = Context(prec=320, rounding=ROUND_HALF_UP)  # room for every digit of any float


def weka_text(model: SingleTree) -> str:
    """Return the text that J48 prints for this fitted tree, byte for byte."""
    tree = model.tree_
    title = "unpruned" if getattr(model, "pruning", True) is None else "pruned"
    n_leaves = np.count_nonzero(tree.kind == Kind.LEAF)
    body = _leaf(model, 0) if tree.kind[0] == Kind.LEAF else "".join(_branch_lines(model))
    return (
        f"J48 {title} tree\n------------------\n{body}\n\n"
        f"Number of Leaves  : \t{n_leaves}\n\n"
        f"Size of the tree : \t{len(tree.kind)}\n"
    )


def _branch_lines(model: SingleTree) -> Iterator[str]:
    """Each branch, depth first, with the newline before it."""
    stack = _branches(model, 0, "\n")
    while stack:
        node, margin, condition = stack.pop()
        yield margin + condition
        if model.tree_.kind[node] == Kind.LEAF:
            yield _leaf(model, node)
        else:
            stack += _branches(model, node, margin + "|   ")


def _branches(model: SingleTree, node: int, margin: str) -> list[tuple[int, str, str]]:
    """Each child with its margin and condition, last first as a stack needs them."""
    tree, branches = model.tree_, []
    # J48 itself never sends a gap down one branch.
    directs = (
        isinstance(model, ImbTreeClassifier | DistilledTreeClassifier)
        and tree.kind[node] != Kind.MISSING
    )
    for child, condition in enumerate(_conditions(model, node), int(tree.first_child[node])):
        if directs and tree.n_levels[tree.feature[node]] >= 0 and tree.unlisted_share[child] == 1:
            condition += " or another level"
        if directs and tree.share[child] == 1:
            condition += " or missing"
        branches.append((child, margin, condition))
    return branches[::-1]


def _conditions(model: SingleTree, node: int) -> list[str]:
    tree = model.tree_
    kind, threshold = tree.kind[node], float(tree.threshold[node])
    column = model.schema_[tree.feature[node]]
    if kind == Kind.MISSING:
        return [f"{column.name} is not missing", f"{column.name} is missing"]
    if kind == Kind.THRESHOLD:
        unrounded = getattr(model, "binary_splits", False)
        value = _java_double(threshold) if unrounded else _six_decimals(threshold)
        return [f"{column.name} <= {value}", f"{column.name} > {value}"]
    if kind == Kind.EQUALS:
        level = column.levels[int(threshold)]
        return [f"{column.name} = {level}", f"{column.name} != {level}"]
    if kind == Kind.MULTIWAY:
        return [f"{column.name} = {level}" for level in column.levels]
    subsets = ([str(column.levels[code]) for code in codes] for codes in tree.branch_levels(node))
    return [f"{column.name} in {{{', '.join(subset)}}}" for subset in subsets]


def _leaf(model: SingleTree, node: int) -> str:
    counts, label = model.tree_.counts[node], model.tree_.label[node]
    weight = float(counts.sum())
    error = weight - float(counts[label])
    shown = (weight, error) if error > _LEAST_SHOWN_ERROR else (weight,)
    return f": {model.classes_[label]} ({'/'.join(map(_two_decimals, shown))})"


def _two_decimals(weight: float) -> str:
    return _java_double(math.floor(100 * weight + 0.5) / 100)


def _six_decimals(value: float) -> str:
    # Java writes the shortest digits if they fit. If not it rounds the exact binary value, except
    # below the last place, where 5e-7 goes up although it is stored a hair short of the half.
    fits = round(value, 6) == value or abs(value) < _THRESHOLD_STEP
    rounded = _ROUNDING.quantize(Decimal(repr(value) if fits else value), _THRESHOLD_STEP)
    return f"{rounded:f}".rstrip("0").rstrip(".")


def _java_double(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    return np.format_float_scientific(value, trim="0", exp_digits=1).replace("+", "").upper()
