"""One HTML page that says how well models find the rare class, and the curves that are on it."""

from imbtree.report._counts import threshold_counts
from imbtree.report._curves import plot_calibration, plot_gains, plot_precision_recall
from imbtree.report._report import Report, make_report

__all__ = [
    "make_report",
    "plot_calibration",
    "plot_gains",
    "plot_precision_recall",
    "threshold_counts",
]
