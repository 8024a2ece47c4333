"""Metrics for imbalanced classes, and scorers for cross-validation and searches."""

from imbtree.metrics._confusion import Confusion
from imbtree.metrics._formulas import bgm, fbeta_divisor, gmean
from imbtree.metrics._report import imbalance_report
from imbtree.metrics._scorer import class_scores, fitted_pos_label, hard_scores, has_scores
from imbtree.metrics._scores import (
    ALIASES,
    METRICS,
    accuracy_score,
    auc_score,
    average_precision_score,
    bgm_score,
    f1_score,
    f2_score,
    fbeta_score,
    get_scorer,
    gmean_score,
    imbalance_ratio,
    instances_per_attribute,
    precision_score,
    score_all,
    tnr_score,
    tpr_score,
)

__all__ = [
    "accuracy_score",
    "auc_score",
    "average_precision_score",
    "bgm_score",
    "f1_score",
    "f2_score",
    "fbeta_score",
    "get_scorer",
    "gmean_score",
    "imbalance_ratio",
    "imbalance_report",
    "instances_per_attribute",
    "precision_score",
    "score_all",
    "tnr_score",
    "tpr_score",
]
