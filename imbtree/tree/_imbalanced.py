"""The tree for imbalanced classes."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from imbtree._data import Schema, TableLike, Targets, rarest, read_targets
from imbtree._holdout import OBJECTIVE, OBJECTIVE_DOC, cost_at, read_objective, unit_costs
from imbtree._tree import portable_log2, portable_power
from imbtree._utils import params
from imbtree.tree._aiming import fit_for_target
from imbtree.tree._base import BaseTree, count_rows
from imbtree.tree._docstrings import SHARED_PARAMETERS
from imbtree.tree._monotonic import MONOTONIC_DOC, read_directions
from imbtree.tree._nodes import Kind
from imbtree.tree._rules import Classes, Pruning, Rules
from imbtree.tree._strays import detect_strays, without_strays


class ImbTreeClassifier(BaseTree):
    __doc__ = f"""One readable tree that finds the rare class.

    It takes raw tables with text, dates and missing values. `predict_proba` gives probabilities at
    the true base rate, and `predict` weighs them by the cost of missing each class.

    Parameters
    ----------
    {OBJECTIVE_DOC}
        Under the three metrics, missing a row of a class that is r times rarer than the largest
        costs r, r^0.75 or r^0.5. A target takes five more fits, to learn what to expect, and
        the tree is pruned less than `confidence` says if its leaves are too few to hit it.
    confidence : float, default=0.25
        The confidence of pruning. A smaller one prunes more.
    min_samples_leaf : int or float, default=2
        The fewest rows in each branch of a test, as a count or a fraction.
    pruning : {{"error_based", None}}, default="error_based"
        Pruning weighs the bits that a split saves, and the cost of the rows that its leaves may
        hide, against a price for each leaf. It then keeps only as many leaves as the evidence
        beyond chance can bear. None keeps the whole grown tree.
    balance : float, default=0.75
        How far growth evens out the classes at each node: 0 not at all, 1 fully.
    coverage : float, default=0.35
        A branch weighs at least as much as `coverage` x sqrt(P) rare rows, of P in all.
        Two classes only.
    boundary_shift : float, default=1.5
        How far a threshold moves into the common class's side; 0 leaves it at the best cut.
        Two classes only.
    smoothing : float, default=12.0
        Extra rows of each class that divide at a test as all rows do, which draws a leaf's
        probabilities toward its parent's.
    missing : {{"learned", "fractional", "majority"}}, default="learned"
        "learned" sends gaps down the branch that suits their classes, or tests only whether the
        value is missing. Where gaps say nothing they go down both branches in part, as they always
        do under "fractional", or with random cuts or `monotonic_cst` down the heavier one, as under
        "majority".
    weight_kind : {{"relative", "frequency"}}, default="relative"
        Relative weights say how much a row matters: their unit changes nothing, and evidence is
        counted in rows. Under "frequency", weight k equals k copies of the row.
    pos_label : label, optional
        The class that `objective` and the exports are about. By default it has the fewest rows.
    {MONOTONIC_DOC}
    criterion : {{"auto", "gain_ratio", "entropy", "log_loss", "gini"}}, default="auto"
        "auto" takes the greatest decrease in Gini impurity, or with more than two classes in
        entropy, less a charge for the column's number of cuts. "gain_ratio" is C4.5's rule on Gini
        impurity. The others take the greatest decrease with no charge.
    class_weight : dict or "balanced", optional
        Sets the costs directly, in place of a metric as `objective`. A target refuses it.
    {SHARED_PARAMETERS}

    See Also
    --------
    FoldVotingClassifier : Better scores, from a vote of many trees.
    C45Classifier : The tree that Weka's J48 grows.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier
    >>> X = pd.DataFrame(dict(home=["own", "rent"] * 100, income=range(200)))
    >>> y = ["bad" if home == "rent" and income < 20 else "good" for home, income in X.values]
    >>> model = ImbTreeClassifier().fit(X, y)
    >>> print(model.pos_label_, model.imbalance_ratio_)
    bad 19.0
    >>> model.predict(pd.DataFrame(dict(home=["rent", "rent"], income=[5, 150]))).tolist()
    ['bad', 'good']
    """

    _allowed: ClassVar = BaseTree._allowed | {
        "criterion": params.one_of("auto") | BaseTree._allowed["criterion"],
        "objective": OBJECTIVE,
        "pruning": params.one_of("error_based", None),
        "balance": params.real(0, 1, "[]"),
        "coverage": params.real(0),
        "boundary_shift": params.real(0),
        "smoothing": params.real(0),
        "missing": params.one_of("learned", "fractional", "majority"),
        "weight_kind": params.WEIGHT_KIND,
        "monotonic_cst": params.MONOTONIC_CST,
    }
    _pools_one_offs: ClassVar = True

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
        smoothing: float = 12.0,
        missing: str = "learned",
        weight_kind: str = "relative",
        pos_label: Hashable = None,
        monotonic_cst: ArrayLike | dict[str, int] | None = None,
        class_weight: dict | str | None = None,
        criterion: str = "auto",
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
        self.objective = objective
        self.balance = balance
        self.coverage = coverage
        self.boundary_shift = boundary_shift
        self.smoothing = smoothing
        self.missing = missing
        self.weight_kind = weight_kind
        self.pos_label = pos_label
        self.monotonic_cst = monotonic_cst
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

    def _read_targets(self, y: ArrayLike, sample_weight: ArrayLike | None) -> Targets:
        return read_targets(y, sample_weight, self.weight_kind, self.pos_label)

    def _learnable(self, X: TableLike, targets: Targets) -> Targets:
        return without_strays(self, X, targets, lambda: stray_probe(self.categorical_features))

    def _fit_aimed(self, X: TableLike, targets: Targets, groups: ArrayLike | None) -> Self:
        objective = read_objective(self.objective, self.class_weight)
        if not objective.measure:
            return self._fit_targets(X, targets)
        fitted = fit_for_target(self, objective, X, targets, groups)
        self.__dict__.update(vars(fitted))  # only now, so that an interrupted fit changes nothing
        return self

    def _own_rules(
        self, schema: Schema, targets: Targets, class_weights: np.ndarray | None
    ) -> tuple[Rules, Classes]:
        objective, costs = read_objective(self.objective), class_weights
        if costs is None and objective.measure == "p" and len(targets.classes) == 2:
            cost = np.clip(cost_at(objective.level), 1e-3, 1e6)
            costs = np.where(np.arange(2) == targets.positive, cost, 1.0)
        elif costs is None:
            costs = objective.costs(targets.masses, targets.positive)
        totals = targets.totals
        scales = np.ones(len(totals)) if targets.class_scales is None else targets.class_scales
        rules = self._growth_rules(targets)
        if directions := read_directions(self, schema, targets):
            # A divided row reaches far-apart leaves, which would all have to be put in order.
            rules |= Rules(directions=directions, whole_missing=self.missing != "fractional")
        exponent = objective.exponent if class_weights is None else 1
        rules |= self._rules_by_class(totals, unit_costs(costs) * scales, exponent)
        tie_order = targets.order_by_size()
        evidence = targets.is_relative, targets.design_effect()
        return rules, Classes(scales, scales, costs, tie_order, *evidence)

    def _growth_rules(self, targets: Targets) -> Rules:
        """docs/method.md gives the reason for each constant, and docs/quality.md its worth."""
        n_rows, is_pair = float(targets.totals.sum()), len(targets.totals) <= 2
        min_rows = count_rows(self.min_samples_leaf, n_rows)
        min_weight = self.min_weight_fraction_leaf * n_rows
        learns = self.missing == "learned"
        return Rules(
            nominal_test=Kind.SUBSET,
            gini=self.criterion in ("gini", "gain_ratio") or (self.criterion == "auto" and is_pair),
            mdl={"auto": 0.5, "gain_ratio": 0.25}.get(self.criterion, 0),
            # Its class factors change from node to node, so this minimum is one on plain rows.
            min_leaf=max(min_rows, min_weight),
            min_leaf_weight=0,
            min_leaf_rows=min_rows,
            min_leaf_mass=0 if targets.class_scales is None else min_weight,
            max_unfavoured=64 if self.coverage else 0,
            learn_gaps=learns,
            gap_bits=3,
            whole_missing=self.missing == "majority" or (learns and self.splitter == "random"),
            oversampled=targets.positive if learns and self.splitter == "random" else -1,
            level_bits=1,
            pruning=Pruning.COVERAGE if self.pruning else Pruning.NONE,
            tidy=True,
            seen_only=bool(self.pruning or self.coverage),
        )

    def _rules_by_class(self, totals: np.ndarray, costs: np.ndarray, exponent: float) -> Rules:
        """Return the rules that differ between two classes and more. `costs` are those of a row."""
        # Of many classes the rarest may be tiny, so the second largest sets the scale.
        second = np.argsort(totals, kind="stable")[-2:][0]
        price = 0.3 * math.sqrt(totals[second]) * portable_log2(self.confidence) / -2
        # An F-score flags only high probabilities, which smoothing would hold down.
        smoothing = self.smoothing * exponent**2
        if len(totals) != 2:
            return Rules(
                balance=min(self.balance * 4 / 3, 1),
                top_cost=max(costs[second], costs[totals.argmax()]) or costs.max(),
                cost_bits=1,
                leaf_bits=price,
                smoothing=smoothing / max(len(totals) - 1, 1) ** 2,
            )
        # The shift follows the table's imbalance for G-mean, and the node's own for F1.
        locality = 2 - 2 * exponent
        return Rules(
            balance=self.balance,
            top_cost=costs.max(),
            cost_bits=4.3,
            leaf_bits=price,
            smoothing=smoothing,
            coverage=self.coverage,
            shift=self.boundary_shift,
            shift_ratio=portable_power(
                unit_costs(costs)[rarest(totals)], 0.75 * (1 - locality) / exponent
            ),
            shift_locality=locality,
        )


def stray_probe(categorical_features: ArrayLike | None = "auto") -> ImbTreeClassifier:
    """Return a tree that fences tiny classes in as tightly as it can."""
    return ImbTreeClassifier(
        criterion="entropy",
        balance=1,
        coverage=0,
        boundary_shift=0,
        weight_kind="frequency",
        categorical_features=categorical_features,
    )


def mark_strays(X: TableLike, targets: Targets, pos_label: Hashable = None) -> Targets:
    """Note the stray classes, for an estimator that keeps their rows but must not aim at them."""
    is_stray = detect_strays(X, targets, [pos_label], stray_probe)
    rare = rarest(np.where(is_stray, np.inf, targets.totals))
    positive = rare if is_stray[targets.positive] else targets.positive
    return replace(targets, is_stray=is_stray, positive=positive)
