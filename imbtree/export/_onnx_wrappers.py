"""The part of an ONNX graph for the tuner's logistic regression, and for a wrapper's decision."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from imbtree.export._decision import Answers, weighted, wrap_answers
from imbtree.export._graph import Graph
from imbtree.export._onnx_answers import add_answers
from imbtree.export._onnx_comparisons import Matrix
from imbtree.export._view import ModelView
from imbtree.model_selection import LinearModel


class _Operators:
    """What `_decision` asks for, on tensors that have a value for each row."""

    def __init__(self, g: Graph, zeros: str) -> None:
        self.g, self.zeros = g, zeros

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return getattr(self.g, operator)

    def Sum(self, *values: Any) -> str:
        return reduce(self.g.Add, values, self.zeros)

    def first(self, cases: Sequence[tuple[Any, Any]], default: Any) -> Any:
        return reduce(lambda other, case: self.g.Where(*case, other), cases[::-1], default)

    def keep(self, values: Iterable[Any]) -> list[Any]:
        return list(values)


def add_whole_answers(g: Graph, view: ModelView, X: Matrix) -> tuple[str, str]:
    """Return the index of each row's class, and its probabilities, as the outermost model has."""
    if view.linear:
        chosen, probabilities = "", _predict_by_terms(g, view.linear, X)
    else:
        chosen, probabilities = add_answers(g, view, X)
    if not (view.parts.tuned or view.parts.threshold):
        return chosen, probabilities
    m = _Operators(g, g.zeros(g.Shape(probabilities, end=1), np.float64))

    def by_class(matrix: str) -> list[str]:
        return [g.Gather(matrix, c, axis=1) for c in range(len(view.classes))]

    def means(table: np.ndarray) -> list[str]:
        twin = copy.copy(view)
        twin.trees = [replace(view.trees[0], probabilities=table, scores=table)]
        return by_class(add_answers(g, twin, X)[1])

    gains = own = by_class(probabilities)
    if view.is_tree and not np.array_equal(view.trees[0].scores, view.trees[0].probabilities):
        gains = means(view.trees[0].scores)
    if view.trees:
        gains = weighted(m, gains, (view.sum or view.vote or view.trees[0]).costs)
    answers = wrap_answers(
        m, view, Answers(own, gains, chosen), lambda flags: means(np.c_[1 - flags, flags])[1]
    )
    chosen = g.Expand(answers.chosen, g.Shape(m.zeros))
    return chosen, g.Concat(*map(g.column, answers.probabilities), axis=1)


def _predict_by_terms(g: Graph, model: LinearModel, X: Matrix) -> str:
    scores = g.Add(g.column(g.zeros(g.Shape(X.name, end=1), np.float64)), model.intercepts_)
    for slot, j in enumerate(X.features.tolist()):
        values, terms = g.Gather(X.name, slot, axis=1), model.terms_[j]
        if model.schema_.n_levels[j] >= 0:
            rows = g.Where(g.Less(values, 0.0), len(terms) - 2.0, values)
            term = g.Gather(terms, g.cast(g.Where(g.IsNaN(values), -1.0, rows), np.int64))
        else:
            centred = g.Where(g.IsNaN(values), 0.0, g.Sub(values, model.means_[j]))
            term = g.Mul(g.column(centred), terms)
        scores = g.Add(scores, term)
    return g.Softmax(scores, axis=1)
