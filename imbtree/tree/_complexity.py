"""The sequence of weakest links in cost-complexity pruning."""

import heapq

import numpy as np

from imbtree.tree._nodes import Tree


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Return each alpha at which a subtree is cut, and the leaves' total impurity after it."""
    risks = (
        tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    ).tolist()
    # For each subtree, a heap of its cuts as (-alpha, rise in impurity, leaves removed).
    cuts: dict[int, list[tuple[float, float, int]]] = {}
    for node in reversed(range(tree.node_count)):
        heaps = sorted((cuts.pop(child) for child in tree.children(node)), key=len)
        cuts[node] = heap = heaps.pop() if heaps else []
        if not tree.n_children[node]:
            continue
        for smaller in heaps:
            for cut in smaller:
                heapq.heappush(heap, cut)
        rise = risks[node] - sum(risks[child] for child in tree.children(node))
        removed = int(tree.n_children[node]) - 1
        # A cut below that needs a higher alpha than this one happens only as part of this one.
        while heap and -heap[0][0] >= rise / removed:
            _, more_rise, more_removed = heapq.heappop(heap)
            rise, removed = rise + more_rise, removed + more_removed
        heapq.heappush(heap, (-rise / removed, rise, removed))

    steps = np.array([(0.0, 0.0, 0), *sorted(cuts[0], reverse=True)])
    rises = np.cumsum(steps[:, 1])
    return np.maximum(-steps[:, 0], 0), risks[0] - rises[-1] + rises
