"""The descriptions of the parameters that the metrics share."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

_PARAMETERS = {
    "y_true": ("array-like of shape (n_samples,)", "The true labels."),
    "y_pred": ("array-like of shape (n_samples,)", "The predicted labels."),
    "y_score": (
        "array-like of shape (n_samples,) or (n_samples, n_classes)",
        "The whole output of `predict_proba`, or the scores of `pos_label` alone.",
    ),
    "beta": ("float", "The importance of recall relative to precision."),
    "pos_label": ("label, optional", "The positive class. By default that of fewest rows."),
    "sample_weight": ("array-like of shape (n_samples,), optional", "How much each row counts."),
    "classes": (
        "array-like, optional",
        "The model's `classes_`, for when the labels may lack some of them.",
    ),
    "zero_division": (
        '{"warn", 0, 1, nan}, default="warn"',
        'The value of an undefined ratio. "warn" gives 0 and a warning.',
    ),
    "output_dict": ("bool, default=False", "Whether to return the figures in place of text."),
}


def documented(function: _Function) -> _Function:
    """Add the shared descriptions of its parameters to a function's docstring."""
    summary, heading, rest = (inspect.getdoc(function) or "").partition("\nReturns\n")
    lines = [summary, "Parameters", "----------"]
    for name in inspect.signature(function).parameters:
        kind, meaning = _PARAMETERS[name]
        lines += [f"{name} : {kind}", f"    {meaning}"]
    function.__doc__ = "\n".join([*lines, heading + rest])
    return function
