"""What the two trees share: scikit-learn's tree interface over the compiled core."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from imbtree import _tree
from imbtree._data import (
    FEW_KNOWN,
    LEAST_EXPECTED,
    Columns,
    Pooling,
    Schema,
    TableLike,
    Targets,
    as_core_array,
    encode_columns,
    learn_columns,
    warn_if_reordered,
    warn_if_unseen,
)
from imbtree._holdout import (
    better_than_chance,
    check_costs,
    decision_scores,
    read_class_weight,
    unit_costs,
)
from imbtree._utils import params
from imbtree.tree._classifier import TreeModel
from imbtree.tree._complexity import pruning_path
from imbtree.tree._nodes import Kind, Tree
from imbtree.tree._rules import PLAIN_STUMP, UNLIMITED, Classes, Rules
from imbtree.tree._strays import widen_tree
from imbtree.tree._tested_levels import is_tested_by_level

MAX_CLASSES = 65_536


class BaseTree(TreeModel):
    """Fits and predicts. A subclass supplies its own rules, class factors and costs."""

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
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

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

        Returns
        -------
        self
            The fitted estimator.
        """
        params.check_params(self)
        targets = self._read_targets(y, sample_weight)
        warn_if_reordered(X, y, sample_weight)
        return self._fit_targets(X, self._learnable(X, targets))._widen(targets.classes)

    def _learnable(self, X: TableLike, targets: Targets) -> Targets:
        """Return the targets of the classes that the tree is to learn."""
        return targets

    def _widen(self, classes: np.ndarray) -> Self:
        """Put back the classes that were left out of the fit."""
        if len(classes) > self.n_classes_:
            self.tree_ = widen_tree(self.tree_, self.classes_, classes)
            super()._widen(classes)
        return self

    def _fit_targets(self, X: TableLike, targets: Targets) -> Self:
        schema, columns = self._learn_columns(X, targets)
        table = _tree.open_table(columns, schema)
        return self._fit_table(table, None, targets, self.n_jobs, None)

    def _learn_columns(self, X: TableLike, targets: Targets) -> tuple[Schema, Columns]:
        frequencies = None if targets.is_relative else targets.weights
        pooling = Pooling(frequencies) if self._pools_one_offs else None
        return learn_columns(X, self.categorical_features, targets.rows, targets.n_rows, pooling)

    def _fit_table(
        self,
        table: Any,
        rows: np.ndarray | None,
        targets: Targets,
        n_jobs: int | None,
        interrupt: Any,
        smoothings: Sequence[float] = (),
    ) -> Self:
        """Fit some rows (int32) of an open or ranked table, or all; `targets` describes them."""
        schema, totals = table.schema, targets.totals
        if len(totals) > MAX_CLASSES:
            raise ValueError(f"y has {len(totals):,} classes, over the limit of {MAX_CLASSES:,}.")
        n_rows = float(totals.sum())
        class_weights = read_class_weight(self.class_weight, targets)
        own_rules, classes = self._own_rules(schema, targets, class_weights)
        rules = self._shared_rules(schema.n_features, n_rows) | own_rules
        factors, costs = classes.factors, classes.costs
        classes = classes._replace(
            factors=factors * (n_rows / (factors * totals).sum()), costs=unit_costs(costs)
        )

        def build(rules: Rules) -> dict[str, np.ndarray]:
            problem = table, rows, targets.codes, targets.weights, classes, rules
            return _tree.build_tree(*problem, n_jobs, interrupt, smoothings)

        arrays = build(rules)
        node_weights = arrays.pop("weights")
        if not any(map(rules.get, ("snap", "tidy", "random_cuts"))):
            # J48's raw midpoint can fall just short of a reading, which it then sends right.
            arrays["cutoff"] = arrays["threshold"]
        is_uneven = targets.is_relative and targets.weights is not None and len(totals) > 1
        may_even_costs = class_weights is None or costs.min() == costs.max()
        if is_uneven and may_even_costs and self.pruning:  # as under AdaBoost
            leaves = arrays["kind"] == Kind.LEAF
            masses = node_weights[leaves] * classes.scales
            evened = better_than_chance(costs, arrays["scores"][leaves], masses, classes.tie_order)
            if evened is None:
                arrays, evened = build(rules | PLAIN_STUMP), np.ones(len(totals))
                del arrays["weights"]
            costs, classes = evened, classes._replace(costs=unit_costs(evened))

        # Only now, so that a failed or interrupted fit leaves the estimator as it was.
        self.tree_ = Tree(
            **arrays, costs=classes.costs, tie_order=classes.tie_order, n_levels=schema.n_levels
        )
        self._remember(schema, targets)
        self.n_outputs_ = 1
        self.max_features_ = rules["max_features"]
        self.class_costs_ = costs.copy()
        return self

    def _shared_rules(self, n_features: int, n_rows: float) -> Rules:
        min_leaf = count_rows(self.min_samples_leaf, n_rows)
        max_features = self._count_features(n_features)
        max_leaves = min(self.max_leaf_nodes or 0, UNLIMITED)
        deepest = 0 if self.pruning else max_leaves  # pruning judges a test by all below it
        random_cuts = self.splitter == "random"
        confidence, deviate = _confidence_and_deviate(self.confidence)
        return Rules(
            gain_ratio=self.criterion == "gain_ratio",
            gini=self.criterion == "gini",
            random_cuts=random_cuts,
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
            seed=params.draw_seed(self.random_state)
            if random_cuts or max_features < n_features
            else 0,
        )

    def _count_features(self, n_features: int) -> int:
        if self.max_features is None:
            return n_features
        if isinstance(self.max_features, params.INTEGERS):
            return int(min(self.max_features, n_features))
        if isinstance(self.max_features, str):
            return max(1, int(getattr(math, self.max_features)(n_features)))
        return max(1, int(self.max_features * n_features))

    @property
    def tree_(self) -> Tree:
        """The fitted nodes. Their costs follow `class_costs_`, which may be assigned."""
        if (tree := self.__dict__.get("tree_")) is None:
            raise AttributeError(f"This {type(self).__name__} has no tree_ until it is fitted.")
        costs = self.class_costs_
        if type(costs) is not np.ndarray or costs.tobytes() != tree.costs.tobytes():
            costs = unit_costs(check_costs(costs, len(tree.costs)))
            if costs.tolist() != tree.costs.tolist():
                tree = self.__dict__["tree_"] = replace(tree, costs=costs)
        return tree

    @tree_.setter
    def tree_(self, tree: Tree) -> None:
        self.__dict__["tree_"] = tree

    @property
    def _fitted_tree(self) -> Tree:
        if "tree_" not in self.__dict__:
            check_is_fitted(self, "tree_")
        return self.tree_

    def get_trees(self) -> list[Tree]:
        """Return `tree_` in a list, as an ensemble returns its members' trees."""
        return [self._fitted_tree]

    def _set_trees(self, trees: list[Tree]) -> None:
        (self.tree_,) = trees

    def _average(self, forest: Any, X: TableLike) -> np.ndarray:
        return _tree.average(forest, open_rows(X, self, forest.needed), self.n_jobs)

    def predict_proba(self, X: TableLike, check_input: bool = True) -> np.ndarray:
        """Return each class's probability at the training data's base rate, whatever the costs.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.
        check_input : bool, default=True
            Has no effect.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._average(self._fitted_tree.probability_forest, X)

    def predict(self, X: TableLike, check_input: bool = True) -> np.ndarray:
        """Return the class with the greatest cost x probability for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.
        check_input : bool, default=True
            Has no effect.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted classes.
        """
        tree = self._fitted_tree
        return self.classes_[tree.decide(self._average(tree.score_forest, X))]

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Return scores that agree with `predict`: log(cost x probability) for each class.

        With two classes there is one column, which is positive where `classes_[1]` is predicted.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            One column for two classes, and otherwise one for each.
        """
        tree = self._fitted_tree
        scores = self._average(tree.score_forest, X)
        return decision_scores(scores, tree.costs, tree.decide(scores))

    def leaf_shares(self, X: TableLike) -> sparse.csr_array:
        """Return the part of each row that ends in each leaf, as a (n_samples, node_count) matrix.

        A row reaches one leaf, unless a missing value sends it down several branches.
        """
        tree = self._fitted_tree
        table = open_rows(X, self, tree.score_forest.needed)
        rows, leaves, shares = _tree.reach(tree.score_forest, table)
        return sparse.csr_array((shares, (rows, leaves)), shape=(table.n_rows, tree.node_count))

    def apply(self, X: TableLike, check_input: bool = True) -> np.ndarray:
        """Return the leaf that gets each row, or the largest part of it."""
        shares = self.leaf_shares(X)
        rows = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
        if len(rows) == shares.shape[0]:
            return shares.indices.astype(np.intp)
        return shares.indices[np.lexsort((-shares.data, rows))[shares.indptr[:-1]]].astype(np.intp)

    def decision_path(self, X: TableLike, check_input: bool = True) -> sparse.csr_matrix:
        """Return a (n_samples, node_count) matrix with 1 where a row, or a part of it, passes."""
        shares = self.leaf_shares(X)
        leaves = nodes = np.unique(shares.indices)
        steps = []
        while len(nodes):
            steps.append((leaves, nodes))
            leaves, nodes = leaves[nodes > 0], self.tree_.parent[nodes[nodes > 0]]
        pairs = np.concatenate(steps, axis=1)
        paths = sparse.csr_array((np.ones(pairs.shape[1]), pairs), shape=(shares.shape[1],) * 2)
        return sparse.csr_matrix(shares @ paths > 0, dtype=np.intp).sorted_indices()

    def cost_complexity_pruning_path(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Return the `ccp_alphas` at which the tree shrinks, and its leaves' `impurities` there."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(full.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """Return the greatest number of tests between the root and a leaf."""
        return self._fitted_tree.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves, empty ones included."""
        return self._fitted_tree.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the decrease in impurity."""
        return self._fitted_tree.compute_feature_importances()


def open_rows(X: Any, model: TreeModel, needed: np.ndarray) -> Any:
    """Encode the columns that a mask says a model needs, as its training table's were."""
    schema = model.schema_
    is_array = type(X) is np.ndarray and schema.types and not schema.named
    is_array = is_array and X.dtype.kind in "fiu" and X.size and X.shape[1:] == (schema.n_features,)
    if is_array and (codes := schema.value_codes) is not None:
        table = _tree.open_table(as_core_array(X), schema)
        table.read_levels_as_values(codes)  # the core looks numbered levels up as it reads them
    else:
        columns = encode_columns(X, schema, needed, type(model).__name__)
        table = _tree.open_table(columns, schema)
    if schema.types and table.n_rows >= LEAST_EXPECTED:
        for j, *counts in table.mostly_unlisted(needed, FEW_KNOWN):
            if is_tested_by_level(model.get_trees(), j):
                warn_if_unseen(X, schema, j, *counts)
    return table


def count_rows(amount: float, n_rows: float) -> float:
    """Resolve a number of rows that may be given as a fraction of all of them."""
    return amount if isinstance(amount, params.INTEGERS) else math.ceil(amount * n_rows)


@lru_cache(maxsize=64)
def _confidence_and_deviate(confidence: float) -> tuple[float, float]:
    """Round as J48 does, which holds the confidence and its complement as 32-bit floats."""
    rounded = np.float32(confidence)
    complement = min(max(float(1 - rounded), 0.5), 1 - 2**-53)
    return float(rounded), NormalDist().inv_cdf(complement)
