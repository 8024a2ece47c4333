"""How classifiers fare as the positive class gets rarer: Potolea and Lemnaru's experiment."""

from imbtree.model_selection import ir_sweep, paper_learners, plot_sweep, pool_folds

__all__ = ["ir_sweep", "paper_learners", "plot_sweep", "pool_folds"]
