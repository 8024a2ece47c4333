import numpy as np

from imbtree.tree._nodes import Tree

def add_shapley_values(
    tree: Tree,
    values: np.ndarray,
    features: np.ndarray,
    X: np.ndarray,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
def quadrature(n_points: int) -> tuple[list[float], list[float]]: ...
