"""The one way to fit on some rows and score others. It knows nothing of the trees."""

from imbtree._holdout.curves import (
    ENOUGH_POSITIVES,
    Curve,
    cross_fitted_curve,
    make_curve,
    rival_costs,
    scored_curve,
)
from imbtree._holdout.decisions import (
    LEAST_SHARE,
    better_than_chance,
    check_costs,
    decision_scores,
    read_class_weight,
    unit_costs,
)
from imbtree._holdout.folds import NO_FOLD, assign_folds, read_groups, read_times, rows_by_class
from imbtree._holdout.identical import find_copies, join_groups, merge_copies
from imbtree._holdout.intervals import SHARED_TRAINING, Assessment, Interval, Truth, estimate
from imbtree._holdout.objectives import (
    OBJECTIVE,
    OBJECTIVE_DOC,
    OBJECTIVES,
    Objective,
    read_objective,
)
from imbtree._holdout.points import (
    OperatingPoint,
    aim,
    best_counted_cost,
    check_pair,
    cost_at,
    describe,
)
from imbtree._holdout.predictions import Predictions, pool, predict_rows, run_splits
from imbtree._holdout.sample import Sample, fit_keys, fit_sample, read_sample, take_columns
from imbtree._holdout.scaling import PADDING, Scaling, fit_scaling, log_scores, unscaled
from imbtree._holdout.scoring import SCORING, PooledMetric, standard_error
from imbtree._holdout.splits import CV, Split, fold_splits, held_out_rows, split_rows, time_splits
from imbtree._holdout.strays import class_costs, find_small_classes, find_strays, scored_positive
from imbtree._holdout.thresholds import (
    Decision,
    objective_for,
    prior_payoffs,
    read_costs,
    tune_decision,
)
