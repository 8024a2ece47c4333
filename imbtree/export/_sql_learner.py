"""The part of a query that reads the columns, and gives a learner's answers and credits."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from imbtree.export._credits import Steps, class_signs
from imbtree.export._decision import Answers, choose, shares, softmax, weighted
from imbtree.export._levels import Lookup
from imbtree.export._query import Query, Value, chain, check_size
from imbtree.export._sql_trees import TreeWriter
from imbtree.export._view import DECISION_MARGIN, ModelView
from imbtree.tree import Kind, Sum, Tree, Vote

MAX_TESTS = 500_000  # DuckDB takes over a minute to prepare so many
MAX_CLASSES = 100  # each adds a subquery
_COLUMN_TESTS = 1000  # DuckDB prepares many columns of this size sooner than one long sum
_MANY_TESTS = 2000
_LEAST_SHARE = 1e-13  # what is left of 1 below this is rounding, which a root would magnify


class Learner:
    """Adds a tree, a vote, a booster or a logistic regression to a query."""

    def __init__(self, q: Query, view: ModelView) -> None:
        self.q, self.view, self._n_tests = q, view, 0
        check_size("classes", len(view.classes), MAX_CLASSES, "Merge some classes")
        is_test = [tree.kind != Kind.LEAF for tree in view.trees]
        n_tests = sum(map(np.count_nonzero, is_test))
        self._check(n_tests * (1 if view.sum else len(view.classes) - 1))
        column, is_large = cache(view.column), n_tests > _MANY_TESTS
        self.writers = [TreeWriter(tree, q.engine, column, is_large) for tree in view.trees]
        doubles = _tested_by_doubles(view.trees) if view.trees else set(view.features.tolist())
        self.inputs = {
            j: q.name(Value(self._read(j, j in doubles)), f"x{j}") for j in view.features.tolist()
        }

    def _read(self, feature: int, has_doubles: bool) -> str:
        """Read a column as a number, or as a needed level's code or else -1. NULL is missing."""
        view, engine, column = self.view, self.q.engine, self.view.column(feature)
        source = f"t.{engine.identifier(column.name)}"
        if column.kind == "nominal":
            lookup = Lookup(view.schema, feature, view.needed_codes[feature])
            return engine.code(source, column, lookup)
        if column.kind != "numeric":
            return engine.time(source, column.kind, column)
        # Float32 thresholds come of values that were widened, not printed and read back.
        return engine.printed_number(source) if has_doubles else engine.widened_number(source)

    def answers(self) -> Answers:
        view, q = self.view, self.q
        rule: Any = view.sum or view.vote
        if view.linear:
            terms = [self._terms(signs) for signs in np.eye(len(view.classes))]
            pairs = zip(view.linear.intercepts_.tolist(), terms, strict=True)
            probabilities = softmax(q, [q.Sum(intercept, *own) for intercept, own in pairs])
            return Answers(probabilities, probabilities, None)  # the tuner decides
        if view.sum:
            scores = probabilities = self._boosted(view.sum)
        elif view.vote:
            scores = probabilities = self._voted(view.vote)
        else:
            rule = view.trees[0]
            scores = probabilities = self._means([rule.probabilities], self.writers)
            if not np.array_equal(rule.scores, rule.probabilities):
                scores = self._means([rule.scores], self.writers)
        gains = weighted(q, scores, rule.costs)
        return Answers(probabilities, gains, choose(q, gains, rule.tie_order, DECISION_MARGIN))

    def credits(self, positive: int) -> Iterable[Value]:
        """Return how far each input raises the risk, as `reasons` measures it."""
        if self.view.linear:
            return self._terms(class_signs(self.view.linear.intercepts_, positive))
        steps = Steps(self.view, positive)
        return (
            self.add_up([own[:, 0] for own in steps.totals(np.array([slot]))], feature=j)
            for slot, j in enumerate(self.inputs)
        )

    def add_up(
        self,
        values: Sequence[np.ndarray],
        writers: Sequence[TreeWriter] | None = None,
        feature: int | None = None,
    ) -> Value:
        """Return the sum over some trees of a value for each node, or over those with a feature."""
        groups: list[list[str]] = [[]]
        size, features = 0, set[int]()
        for writer, own in zip(self.writers if writers is None else writers, values, strict=True):
            if feature is None or feature in writer.features:
                if size >= _COLUMN_TESTS:
                    groups, size = [*groups, []], 0
                text, n_tests = writer.write(own, feature)
                groups[-1].append(text)
                size, features = size + n_tests, features | writer.features
                self._count(n_tests)
        reads = frozenset(f"x{j}" for j in features)
        sums = self.q.keep(Value(chain(group, " +\n    "), reads) for group in groups)
        return self.q.Sum(*sums) if sums[1:] else sums[0]

    def _boosted(self, total: Sum) -> list[Value]:
        scores: list[Any] = total.intercepts.tolist()
        for label in np.unique(total.labels):
            own = np.flatnonzero(total.labels == label)
            added = self.add_up([total.values[i] for i in own], [self.writers[i] for i in own])
            scores[label] = self.q.Add(scores[label], added)
        return softmax(self.q, scores)

    def _voted(self, vote: Vote) -> list[Value]:
        q = self.q
        if vote.is_hard:
            means = self._hard_votes()
        else:
            means = self._means([tree.probabilities for tree in self.view.trees], self.writers)
        if vote.exponent != 1:
            means = [q.Pow(mean, float(vote.exponent)) for mean in means]
        return shares(q, weighted(q, means, vote.factors))

    def _hard_votes(self) -> list[Value]:
        """A member that divides rows has to weigh its classes, since no one leaf holds its vote."""
        q, k, order = self.q, len(self.view.classes), self.view.trees[0].tie_order
        plain, votes = [writer for writer in self.writers if writer.is_nested], []
        for writer in self.writers:
            if not writer.is_nested:
                gains = weighted(q, self._means([writer.tree.scores], [writer]), writer.tree.costs)
                votes.append(choose(q, gains, order, DECISION_MARGIN))
        counts = []
        for c in range(k - 1):
            parts = [q.first([(q.Equal(vote, c), 1.0)], 0.0) for vote in votes]
            if plain:
                parts.append(self.add_up([1.0 * (w.tree.label == c) for w in plain], plain))
            counts += q.keep([q.Sum(*parts)])
        n = float(len(self.writers))
        return [q.Div(count, n) for count in [*counts, q.Sub(n, q.Sum(0.0, *counts))]]

    def _means(self, tables: list[np.ndarray], writers: list[TreeWriter]) -> list[Value]:
        """Return each class's mean share. The largest class gets what the others leave."""
        q, largest = self.q, int(writers[0].tree.counts[0].argmax())
        others = [c for c in range(len(self.view.classes)) if c != largest]
        means = [self.add_up([table[:, c] for table in tables], writers) for c in others]
        if len(tables) > 1:
            means = q.keep(q.Div(total, float(len(tables))) for total in means)
        rest = q.Sub(1.0, q.Sum(0.0, *means))
        means.insert(largest, *q.keep([q.first([(q.Greater(rest, _LEAST_SHARE), rest)], 0.0)]))
        return means

    def _terms(self, signs: np.ndarray) -> Iterator[Value]:
        """Return what each input adds to a combination of the classes' scores."""
        linear, double = self.view.model, self.q.engine.double
        for j, x in self.inputs.items():
            kind, terms = self.view.column(j).kind, (linear.terms_[j] @ signs).tolist()
            self._count(len(terms))
            if not any(terms):
                text = double(0.0)
            elif kind == "nominal":
                *levels, other, gap = map(double, terms)
                cases = "".join(f" WHEN {code} THEN {term}" for code, term in enumerate(levels))
                text = f"CASE {x.text}{cases} WHEN -1 THEN {other} ELSE {gap} END"
            else:
                number = x.text if kind == "numeric" else f"{x.text} / {double(1e6)}"
                centred = f"({number} - {double(float(linear.means_[j]))})"
                text = f"COALESCE({centred} * {double(terms[0])}, 0)"
            yield x._replace(text=text)

    def _count(self, n_tests: int) -> None:
        self._n_tests += n_tests
        self._check(self._n_tests)

    def _check(self, n_tests: int) -> None:
        remedy = "Fit fewer or smaller trees, leave out the reasons"
        check_size("tests", n_tests, MAX_TESTS, remedy)


def _tested_by_doubles(trees: Sequence[Tree]) -> set[int]:
    """Return the columns that have a threshold which float32 cannot hold."""
    features, thresholds = np.hstack([[tree.feature, tree.threshold] for tree in trees])
    with np.errstate(over="ignore"):
        return set(features[thresholds.astype(np.float32) != thresholds].astype(int).tolist())
