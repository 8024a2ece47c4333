"""The two decision trees."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from imbtree import _params as params
from imbtree._base import BaseTree, count_rows, unit_costs
from imbtree._input.schema import Schema
from imbtree._input.targets import Targets, rarest
from imbtree._nodes import Kind
from imbtree._objectives import OBJECTIVES
from imbtree._rules import UNLIMITED, Pruning, Rules
from imbtree._weka_options import parse_weka_options

_SHARED_PARAMETERS = """\
criterion : {"gain_ratio", "entropy", "log_loss", "gini"}, default="gain_ratio"
        "gain_ratio" uses C4.5's rules for choosing a test, on entropy in `C45Classifier` and on
        Gini impurity in `ImbTreeClassifier`. The others take the greatest decrease in impurity.
    splitter : {"best", "random"}, default="best"
        "random" offers one cut per numeric column, uniform between its extremes at the node.
    max_depth, min_samples_split, min_weight_fraction_leaf, max_features, max_leaf_nodes, \
min_impurity_decrease, ccp_alpha
        As in scikit-learn's tree. Rows are counted with their sample weights.
    categorical_features : "auto" or array-like, default="auto"
        A mask, indices or names of more columns to treat as nominal. Text, categorical and
        boolean columns always are.
    n_jobs : int, optional
        Threads for fitting and predicting. The tree does not depend on it.
    random_state : int or RandomState, optional
        Used only by `splitter="random"` and `max_features`. Otherwise ties go to the earlier
        column and the lower cut.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as arrays.
    classes_, n_classes_, n_features_in_, feature_names_in_, max_features_, feature_importances_
        As in scikit-learn's tree.
    is_categorical_ : ndarray of bool
        Whether each column is nominal.
    schema_ : Schema
        The name, kind and levels of each column.
    class_costs_ : ndarray of shape (n_classes,)
        The cost of missing a row of each class.
    imbalance_ratio_ : float
        The weight of the largest class over that of the rarest.
    pos_label_ : object
        The rarest class."""


class C45Classifier(BaseTree):
    __doc__ = f"""C4.5: the tree that Weka's J48 grows. J48's flags are in brackets.

    Parameters
    ----------
    confidence : float, default=0.25
        Of error-based pruning; smaller prunes more [-C].
    min_samples_leaf : int or float, default=2
        The least number of rows in at least two branches of a test [-M].
    pruning : {{"error_based", "reduced_error", None}}, default="error_based"
        "reduced_error" prunes on held-out rows [-R], and None does not prune [-U].
    collapse : bool, default=True
        Drop subtrees that do not lower the training error [False is -O].
    subtree_raising : bool, default=True
        Let error-based pruning replace a node by its heaviest branch [False is -S].
    mdl : bool, default=True
        Under gain ratio, charge a numeric column for its number of cuts [False is -J].
    binary_splits : bool, default=False
        Test one level against the rest, in place of a branch for each level [-B].
    laplace : bool, default=False
        Add one row of each class to a leaf's reported probabilities [-A].
    n_folds : int, default=3
        Reduced-error pruning holds out one row in this many [-N].
    snap_thresholds : bool, default=True
        Lower each midpoint to a value in the data [False is -doNotMakeSplitPointActualValue].
    min_gap : float, default=0.0
        Never cut between neighbours this close. J48 uses 1e-5, which makes units matter.
    class_weight : dict or "balanced", optional
        Weights each class in growth, pruning and `predict`, but not in `predict_proba`.
    {_SHARED_PARAMETERS}
    """

    _allowed: ClassVar = BaseTree._allowed | {
        "pruning": params.one_of("error_based", "reduced_error", None),
        "collapse": params.BOOLEAN,
        "subtree_raising": params.BOOLEAN,
        "mdl": params.BOOLEAN,
        "binary_splits": params.BOOLEAN,
        "laplace": params.BOOLEAN,
        "n_folds": params.integer(2),
        "snap_thresholds": params.BOOLEAN,
        "min_gap": params.real(0),
    }

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_samples_leaf: float = 2,
        pruning: str | None = "error_based",
        collapse: bool = True,
        subtree_raising: bool = True,
        mdl: bool = True,
        binary_splits: bool = False,
        laplace: bool = False,
        n_folds: int = 3,
        snap_thresholds: bool = True,
        min_gap: float = 0.0,
        class_weight: dict | str | None = None,
        criterion: str = "gain_ratio",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.collapse = collapse
        self.subtree_raising = subtree_raising
        self.mdl = mdl
        self.binary_splits = binary_splits
        self.laplace = laplace
        self.n_folds = n_folds
        self.snap_thresholds = snap_thresholds
        self.min_gap = min_gap
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.pruning = pruning
        self.class_weight = class_weight
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_weka_options(cls, options: str | Sequence[str] = "") -> Self:
        """Return the classifier that grows J48's tree for options such as "-C 0.1 -M 5"."""
        return cls(**parse_weka_options(options))

    def _own_rules(
        self, schema: Schema, targets: Targets, class_weights: np.ndarray | None
    ) -> tuple[Rules, np.ndarray, np.ndarray]:
        pruning = {
            "error_based": Pruning.PESSIMISTIC,
            "reduced_error": Pruning.HELD_OUT,
            None: Pruning.NONE,
        }[self.pruning]
        rules = Rules(
            nominal_test=Kind.EQUALS if self.binary_splits else Kind.MULTIWAY,
            min_gap=self.min_gap,
            collapse=self.collapse and pruning != Pruning.HELD_OUT,
            pruning=pruning,
            n_folds=min(self.n_folds, UNLIMITED),
            raising=self.subtree_raising and pruning == Pruning.PESSIMISTIC,
            snap=self.snap_thresholds,
            laplace=self.laplace,
        )
        if self.criterion == "gain_ratio":
            rules |= Rules(mdl=self.mdl, tie=1e-6, side_share=0.1 / targets.n_declared)
            many_levels = 0.3 * targets.totals.sum() - 1e-6
            if schema.types and schema.n_levels.min() < many_levels:
                rules["many_levels"] = many_levels
        costs = np.ones(len(targets.classes)) if class_weights is None else class_weights
        return rules, costs, costs


class ImbTreeClassifier(BaseTree):
    __doc__ = f"""One readable tree that finds the rare class.

    Parameters
    ----------
    objective : {{"gmean", "f2", "f1"}}, default="gmean"
        Missing a row of a class that is r times rarer than the largest costs r, r^0.75 or r^0.5.
    confidence : float, default=0.25
        Of pruning; smaller prunes more.
    min_samples_leaf : int or float, default=2
        The least number of rows in each branch of a test.
    pruning : {{"error_based", None}}, default="error_based"
        Pruning weighs the bits that a split saves, and the cost of the rows that its leaves may
        hide, against a price for each leaf. None keeps the whole grown tree.
    balance : float, default=0.75
        How far growth evens out the classes at each node: 0 not at all, 1 fully.
    coverage : float, default=0.35
        A branch weighs at least as much as `coverage` x sqrt(P) rare rows, of P in all.
        Two classes only.
    boundary_shift : float, default=1.5
        How far a threshold moves into the common class's side; 0 leaves it at the best cut.
        Two classes only.
    smoothing : float, default=4.0
        Extra rows of each class that divide at a test as all rows do, which draws a leaf's
        probabilities toward its parent's.
    missing : {{"fractional", "majority"}}, default="fractional"
        A missing value goes down both branches in part, or down the heavier one whole.
    class_weight : dict or "balanced", optional
        Sets the costs directly, in place of `objective`.
    {_SHARED_PARAMETERS}
    """

    _allowed: ClassVar = BaseTree._allowed | {
        "objective": params.one_of(*OBJECTIVES),
        "pruning": params.one_of("error_based", None),
        "balance": params.real(0, 1, "[]"),
        "coverage": params.real(0),
        "boundary_shift": params.real(0),
        "smoothing": params.real(0),
        "missing": params.one_of("fractional", "majority"),
    }

    def __init__(
        self,
        *,
        objective: str = "gmean",
        confidence: float = 0.25,
        min_samples_leaf: float = 2,
        pruning: str | None = "error_based",
        balance: float = 0.75,
        coverage: float = 0.35,
        boundary_shift: float = 1.5,
        smoothing: float = 4.0,
        missing: str = "fractional",
        class_weight: dict | str | None = None,
        criterion: str = "gain_ratio",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.objective = objective
        self.balance = balance
        self.coverage = coverage
        self.boundary_shift = boundary_shift
        self.smoothing = smoothing
        self.missing = missing
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.pruning = pruning
        self.class_weight = class_weight
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _own_rules(
        self, schema: Schema, targets: Targets, class_weights: np.ndarray | None
    ) -> tuple[Rules, np.ndarray, np.ndarray]:
        totals, objective = targets.totals, OBJECTIVES[self.objective]
        costs = objective.costs(totals) if class_weights is None else class_weights
        relative = unit_costs(costs)
        by_ratio = self.criterion == "gain_ratio"
        # docs/method.md gives the reason for each constant, and docs/quality.md what it is worth.
        rules = Rules(
            nominal_test=Kind.SUBSET,
            gini=by_ratio or self.criterion == "gini",
            mdl=0.25 * by_ratio,
            # Its class factors change from node to node, so this minimum is one on plain rows.
            min_leaf=max(
                count_rows(self.min_samples_leaf, totals.sum()),
                self.min_weight_fraction_leaf * totals.sum(),
            ),
            min_leaf_weight=0,
            whole_missing=self.missing == "majority",
            balance=self.balance,
            level_bits=1,
            pruning=Pruning.COVERAGE if self.pruning else Pruning.NONE,
            cost_bits=4.3 / relative.max(),
            leaf_bits=0.39 * math.sqrt(totals.min()) * math.log(self.confidence, 0.25),
            tidy=True,
            smoothing=self.smoothing,
        )
        if len(costs) == 2:
            exponent = objective.exponent if class_weights is None else 1
            # The shift follows the table's imbalance for G-mean, and the node's own for F1.
            locality = 2 - 2 * exponent
            rules |= Rules(
                coverage=self.coverage,
                shift=self.boundary_shift,
                shift_ratio=relative[rarest(totals)] ** (0.75 * (1 - locality) / exponent),
                shift_locality=locality,
            )
        return rules, np.ones(len(costs)), costs
