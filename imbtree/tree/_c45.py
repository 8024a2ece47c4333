"""C4.5, as Weka's J48 grows it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from imbtree._data import Schema, Targets, rarest, read_targets
from imbtree._utils import params
from imbtree.tree._base import BaseTree
from imbtree.tree._docstrings import SHARED_PARAMETERS
from imbtree.tree._nodes import Kind
from imbtree.tree._rules import UNLIMITED, Classes, Pruning, Rules
from imbtree.tree._weka_options import parse_weka_options


class C45Classifier(BaseTree):
    __doc__ = f"""C4.5: the tree that Weka's J48 grows. J48's flags are in brackets.

    Parameters
    ----------
    confidence : float, default=0.25
        The confidence of error-based pruning. A smaller one prunes more [-C].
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
    criterion : {{"gain_ratio", "entropy", "log_loss", "gini"}}, default="gain_ratio"
        "gain_ratio" is C4.5's rule. The others take the greatest decrease in impurity.
    class_weight : dict or "balanced", optional
        Weights each class in growth, pruning and `predict`, but not in `predict_proba`.
    {SHARED_PARAMETERS}

    See Also
    --------
    ImbTreeClassifier : A tree that finds the rare class, which C4.5 often prunes away.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from imbtree import C45Classifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = C45Classifier().fit(X, y)
    >>> model.get_n_leaves()
    5
    >>> model.predict([[5.0, 3.4, 1.5, 0.2]])
    array([0])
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
        categorical_features: ArrayLike | None = "auto",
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
        """Return the classifier that grows J48's tree for options such as "-C 0.1 -M 5".

        Parameters
        ----------
        options : str or sequence of str, default=""
            J48's command line, which may start with the name of its class.

        Returns
        -------
        C45Classifier
            An unfitted tree.
        """
        return cls(**parse_weka_options(options))

    def _read_targets(self, y: ArrayLike, sample_weight: ArrayLike | None) -> Targets:
        targets = read_targets(y, sample_weight)
        if targets.weights is None:
            return targets
        # The tree counts copies, but amounts given as weights must not flip the positive class.
        sizes = np.bincount(targets.codes)
        return replace(
            targets, positive=rarest(np.where(sizes > sizes.min(), np.inf, targets.totals))
        )

    def _own_rules(
        self, schema: Schema, targets: Targets, class_weights: np.ndarray | None
    ) -> tuple[Rules, Classes]:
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
        return rules, Classes(costs, np.ones(len(costs)), costs, targets.tie_order)
