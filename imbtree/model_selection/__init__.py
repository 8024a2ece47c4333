"""Choosing columns and learners, and comparing learners on held-out rows."""

from imbtree.model_selection._assessment import assess_rows, join_classes
from imbtree.model_selection._candidate import TunedModel
from imbtree.model_selection._dataset import Dataset, DataSummary, fit_clone, fit_dataset, summarize
from imbtree.model_selection._evaluation import BUDGET, check_arguments, evaluate, name_models
from imbtree.model_selection._folds import Rows, read_rows
from imbtree.model_selection._linear import LinearModel
from imbtree.model_selection._losses import decide_by_value, predict_by_value
from imbtree.model_selection._results import (
    Difference,
    Evaluation,
    Finding,
    HeldOut,
    ModelScores,
    ValidationWarning,
    interval_text,
    metrics_table,
)
from imbtree.model_selection._retarget import final_step, retarget
from imbtree.model_selection._selector import IASelector
from imbtree.model_selection._study import ir_sweep, paper_learners, plot_sweep, pool_folds
from imbtree.model_selection._tuner import AutoImbalanceClassifier
from imbtree.model_selection._wrappers import THRESHOLD_CLASSIFIERS, Parts, Threshold, take_apart

__all__ = [
    "AutoImbalanceClassifier",
    "Evaluation",
    "IASelector",
    "evaluate",
    "predict_by_value",
    "retarget",
]
