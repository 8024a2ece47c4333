"""Metrics for imbalanced classes, and scorers for cross-validation and searches."""

from imbtree.metrics._scores import (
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
    imbalance_report,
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
