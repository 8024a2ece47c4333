"""What a model of one tree can do once it is fitted."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from imbtree import _tree
from imbtree._data import (
    FEW_KNOWN,
    LEAST_EXPECTED,
    TableLike,
    as_core_array,
    encode_columns,
    warn_if_unseen,
)
from imbtree._holdout import check_costs, decision_scores, unit_costs
from imbtree.tree._classifier import TreeModel
from imbtree.tree._nodes import Tree
from imbtree.tree._strays import widen_tree
from imbtree.tree._tested_levels import is_tested_by_level


class SingleTree(TreeModel):
    """Has scikit-learn's tree interface. A subclass's `fit` sets `tree_`."""

    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def _widen(self, classes: np.ndarray) -> Self:
        """Put back the classes that were left out of the fit."""
        if len(classes) > self.n_classes_:
            self.tree_ = widen_tree(self.tree_, self.classes_, classes)
            super()._widen(classes)
        return self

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
