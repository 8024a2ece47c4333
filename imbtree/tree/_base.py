"""What the two plain trees share: their parameters, and a fit by the compiled core."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from imbtree import _tree
from imbtree._data import (
    Columns,
    Schema,
    TableLike,
    Targets,
    learn_for_fit,
    warn_if_reordered,
    without_empty_columns,
)
from imbtree._holdout import better_than_chance, read_class_weight, unit_costs
from imbtree._utils import params
from imbtree.tree._complexity import pruning_path
from imbtree.tree._nodes import Kind, Tree
from imbtree.tree._rules import PLAIN_STUMP, UNLIMITED, Classes, Plan, Rules
from imbtree.tree._single import SingleTree

MAX_CLASSES = 65_536


class BaseTree(SingleTree):
    """Fits to the labels. A subclass supplies its own rules, class factors and costs."""

    _allowed: ClassVar[dict[str, params.Allowed]] = {
        "criterion": params.one_of("gain_ratio", "entropy", "log_loss", "gini"),
        "splitter": params.one_of("best", "random"),
        "confidence": params.real(0, 1, "()"),
        "max_depth": params.NONE | params.integer(1),
        "min_samples_split": params.integer(2) | params.fraction("(]"),
        "min_samples_leaf": params.integer(1) | params.fraction("()"),
        "min_weight_fraction_leaf": params.real(0, 0.5, "[]"),
        "max_features": params.one_of(None, "sqrt", "log2")
        | params.integer(1)
        | params.fraction("(]"),
        "max_leaf_nodes": params.NONE | params.integer(2),
        "min_impurity_decrease": params.real(0),
        "ccp_alpha": params.real(0),
        "class_weight": params.CLASS_WEIGHT,
        "n_jobs": params.N_JOBS,
        "random_state": params.RANDOM_STATE,
    }
    _pools_one_offs: ClassVar = False
    __metadata_request__fit: ClassVar = {"check_input": UNUSED, "groups": False}

    @abstractmethod
    def _read_targets(self, y: ArrayLike, sample_weight: ArrayLike | None) -> Targets:
        """Read the labels and weights by the subclass's rules."""

    @abstractmethod
    def _own_rules(
        self, schema: Schema, targets: Targets, class_weights: np.ndarray | None
    ) -> tuple[Rules, Classes]:
        """Return the subclass's rules, and its class factors and costs at any scale."""

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow and prune the tree.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            Text, categorical and boolean columns are nominal. NaN, None and null are missing.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row matters, or how many copies it stands for: see `weight_kind`.
            `C45Classifier` always counts copies, after scaling weights that average below 1.
        check_input : bool
            Accepted as in scikit-learn, here and in the other methods. Input is always checked.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value are held out together. Only a target `objective` holds any out.

        Returns
        -------
        self
            The fitted estimator.
        """
        params.check_params(self)
        targets = self._read_targets(y, sample_weight)
        warn_if_reordered(X, y, sample_weight)
        return self._fit_aimed(X, self._learnable(X, targets), groups)._widen(targets.classes)

    def _fit_aimed(self, X: TableLike, targets: Targets, groups: ArrayLike | None) -> Self:
        """Fit, and set the operating point."""
        return self._fit_targets(X, targets)

    def _learnable(self, X: TableLike, targets: Targets) -> Targets:
        """Return the targets of the classes that the tree is to learn."""
        return targets

    def _fit_targets(self, X: TableLike, targets: Targets) -> Self:
        schema, columns = self._learn_columns(X, targets)
        if not self._is_random():  # draws go by a column's position
            columns, schema = without_empty_columns(columns, schema)
        table = _tree.open_table(columns, schema)
        return self._fit_table(table, None, targets, self.n_jobs, None)

    def _is_random(self) -> bool:
        return self.splitter == "random" or self.max_features is not None

    def _learn_columns(self, X: TableLike, targets: Targets) -> tuple[Schema, Columns]:
        return learn_for_fit(X, self.categorical_features, targets, self._pools_one_offs)

    def _fit_table(
        self,
        table: Any,
        rows: np.ndarray | None,
        targets: Targets,
        n_jobs: int | None,
        interrupt: Any,
        smoothings: Sequence[float] = (),
        plan: Plan | None = None,
    ) -> Self:
        """Fit some rows (int32) of an open or ranked table, or all; `targets` describes them."""
        schema, totals = table.schema.whole, targets.totals
        rules, classes, costs, may_even_costs = plan or self._plan(table.schema, targets)
        if rules["random_cuts"] or rules["max_features"] < schema.n_features:
            rules = rules | {"seed": params.draw_seed(self.random_state)}

        def build(rules: Rules) -> dict[str, np.ndarray]:
            problem = table, rows, targets.codes, targets.weights, classes, rules
            return _tree.build_tree(*problem, n_jobs, interrupt, smoothings)

        arrays = build(rules)
        node_weights = arrays.pop("weights")
        if not any(map(rules.get, ("snap", "tidy", "random_cuts"))):
            # J48's raw midpoint can fall just short of a reading, which it then sends right.
            arrays["cutoff"] = arrays["threshold"]
        is_uneven = targets.is_relative and targets.weights is not None and len(totals) > 1
        if is_uneven and may_even_costs and self.pruning:  # as under AdaBoost
            leaves = arrays["kind"] == Kind.LEAF
            masses = node_weights[leaves] * classes.scales
            evened = better_than_chance(costs, arrays["scores"][leaves], masses, classes.tie_order)
            if evened is None:
                arrays, evened = build(rules | PLAIN_STUMP), np.ones(len(totals))
                del arrays["weights"]
            costs, classes = evened, classes._replace(costs=unit_costs(evened))

        table.schema.restore(arrays["feature"])

        # Only now, so that a failed or interrupted fit leaves the estimator as it was.
        self.tree_ = Tree(
            **arrays, costs=classes.costs, tie_order=classes.tie_order, n_levels=schema.n_levels
        )
        self._remember(schema, targets)
        self.n_outputs_ = 1
        self.max_features_ = rules["max_features"]
        self.class_costs_ = costs.copy()
        return self

    def _plan(self, schema: Schema, targets: Targets) -> Plan:
        totals = targets.totals
        if len(totals) > MAX_CLASSES:
            raise ValueError(f"y has {len(totals):,} classes, over the limit of {MAX_CLASSES:,}.")
        n_rows = float(totals.sum())
        class_weights = read_class_weight(self.class_weight, targets)
        own_rules, classes = self._own_rules(schema.whole, targets, class_weights)
        rules = self._shared_rules(schema.whole.n_features, n_rows) | own_rules
        rules["directions"] = schema.pick(rules.get("directions", ()))
        factors, costs = classes.factors, classes.costs
        classes = classes._replace(
            factors=factors * (n_rows / (factors * totals).sum()), costs=unit_costs(costs)
        )
        return Plan(rules, classes, costs, class_weights is None or costs.min() == costs.max())

    def _shared_rules(self, n_features: int, n_rows: float) -> Rules:
        min_leaf = count_rows(self.min_samples_leaf, n_rows)
        max_features = self._count_features(n_features)
        max_leaves = min(self.max_leaf_nodes or 0, UNLIMITED)
        deepest = 0 if self.pruning else max_leaves  # pruning judges a test by all below it
        confidence, deviate = _confidence_and_deviate(self.confidence)
        return Rules(
            gain_ratio=self.criterion == "gain_ratio",
            gini=self.criterion == "gini",
            random_cuts=self.splitter == "random",
            min_split=max(count_rows(self.min_samples_split, n_rows), 2 * min_leaf),
            min_leaf=min_leaf,
            min_leaf_weight=self.min_weight_fraction_leaf * n_rows,
            min_decrease=self.min_impurity_decrease * n_rows,
            max_depth=min(self.max_depth or UNLIMITED, deepest or UNLIMITED, UNLIMITED),
            max_features=max_features,
            max_leaves=max_leaves,
            confidence=confidence,
            deviate=deviate,
            ccp_alpha=self.ccp_alpha,
        )

    def _count_features(self, n_features: int) -> int:
        if self.max_features is None:
            return n_features
        if isinstance(self.max_features, params.INTEGERS):
            return int(min(self.max_features, n_features))
        if isinstance(self.max_features, str):
            return max(1, int(getattr(math, self.max_features)(n_features)))
        return max(1, int(self.max_features * n_features))

    def cost_complexity_pruning_path(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Return the `ccp_alphas` at which the tree shrinks, and its leaves' `impurities` there."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(full.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)


def count_rows(amount: float, n_rows: float) -> float:
    """Resolve a number of rows that may be given as a fraction of all of them."""
    return amount if isinstance(amount, params.INTEGERS) else math.ceil(amount * n_rows)


@lru_cache(maxsize=64)
def _confidence_and_deviate(confidence: float) -> tuple[float, float]:
    """Round as J48 does, which holds the confidence and its complement as 32-bit floats."""
    rounded = np.float32(confidence)
    complement = min(max(float(1 - rounded), 0.5), 1 - 2**-53)
    # The last bits of the deviate depend on how Python was compiled.
    return float(rounded), round(NormalDist().inv_cdf(complement), 11)
