"""What the live and the recorded comparisons with J48 share."""

import re
from copy import copy
from itertools import zip_longest
from types import SimpleNamespace

import numpy as np
import pandas as pd

import imbtree
from imbtree.export._weka import weka_text
from imbtree.tree._nodes import Kind
from imbtree.tree._weka_options import parse_weka_options
from tests import reference
from tests.tables import blank_cells

# Every flag, alone or in company. -M stays at or below 25, above which imbtree departs from J48.
OPTION_SETS = (
    "",
    "-U",
    "-C 0.1 -M 5",
    "-B -A",
    "-S -J -C 0.4",
    "-U -O -M 1 -doNotMakeSplitPointActualValue",
    "-R",
    "-R -N 4 -Q 7 -B -J",
    "-O -A -C 0.6 -M 25",
)
_SHAPE = ("kind", "feature", "threshold", "first_child", "label", "costs")


def query_rows(X, limit):
    """Up to `limit` training rows, followed by the same rows with some cells blanked."""
    rows = X.sample(min(limit, len(X)), random_state=0)
    return pd.concat([rows, blank_cells(rows, seed=0)], ignore_index=True)


def fit_estimator(options, X, y, sample_weight=None):
    return imbtree.C45Classifier.from_weka_options(options).fit(X, y, sample_weight=sample_weight)


def fit_reference(options, X, y, sample_weight=None):
    parameters = parse_weka_options(options)
    parameters.pop("random_state", None)  # J48's seed does not change the tree
    return reference.ReferenceC45(**parameters).fit(X, y, sample_weight)


def assert_same_as_j48(model, queries, j48):
    """Compare the printed tree, the probabilities and the predicted classes."""
    _assert_prints(
        _printable(model) if isinstance(model, reference.ReferenceC45) else model, j48.text
    )
    np.testing.assert_array_equal(model.predict(queries), j48.labels)
    expected = pd.DataFrame(j48.probabilities, columns=j48.classes)[model.classes_]
    actual = model.predict_proba(queries)
    if model.laplace and len(model.classes_) < len(j48.classes):
        # J48 gives a share to declared classes that no row has. They are not in `classes_`, so
        # each leaf's other shares are rescaled: comparable for rows that reach a single leaf.
        complete = queries.notna().all(axis=1)
        actual, expected = actual[complete], expected.div(expected.sum(axis=1), axis=0)[complete]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


def _assert_prints(model, expected):
    """Byte for byte, except that a leaf weight on a rounding tie may go either way.

    Fragments can add up to exactly 0.875, which J48 prints as 0.87 or 0.88 by its order of adding.
    """
    texts = [expected, *(weka_text(_scaled(model, 1 + nudge)) for nudge in (0, -1e-11, 1e-11))]
    pieces = zip_longest(*(re.split(r"([(/)])", text) for text in texts), fillvalue="")
    assert "".join(theirs if theirs in ours else ours[0] for theirs, *ours in pieces) == expected


def _scaled(model, factor):
    tree = {name: getattr(model.tree_, name) for name in _SHAPE}
    scaled = copy(model)
    scaled.tree_ = SimpleNamespace(**tree, counts=model.tree_.counts * factor)
    return scaled


def _printable(model):
    """The reference's tree in the estimators' layout, with classes in their declared order."""
    kinds = {
        reference.Threshold: Kind.THRESHOLD,
        reference.Equals: Kind.EQUALS,
        reference.Multiway: Kind.MULTIWAY,
    }
    nodes, first_child, labels = [model.root_], [], [reference.majority(model.root_.counts)]
    for node in nodes:  # grows as it is read: breadth first
        first_child.append(len(nodes))
        nodes += node.children
        labels += [
            reference.majority((node if child.is_empty() else child).counts)
            for child in node.children
        ]
    tree = SimpleNamespace(
        kind=np.array([kinds.get(type(node.split), Kind.LEAF) for node in nodes]),
        feature=[getattr(node.split, "feature", None) for node in nodes],
        threshold=[getattr(node.split, "value", np.nan) for node in nodes],
        first_child=first_child,
        counts=np.array([node.counts for node in nodes]),
        label=labels,
        costs=np.ones(len(model.declared_classes_)),
    )
    return SimpleNamespace(
        tree_=tree,
        schema_=[SimpleNamespace(name=name, levels=it) for name, it in model.levels_.items()],
        classes_=model.declared_classes_,
        pruning=model.pruning,
        binary_splits=model.binary_splits,
    )
