"""The rule that leads to any node of any of a model's trees."""

from collections.abc import Iterable
from typing import Any

from imbtree.export._paths import Rule, _rule_text
from imbtree.export._view import TreeView
from imbtree.tree import Tree


class _MemberView(TreeView):
    def __init__(self, model: Any, tree: Tree) -> None:
        self.tree = tree
        super().__init__(model)

    def _take_trees(self) -> None:
        pass


def node_rules(model: Any, tree: Tree, nodes: Iterable[int]) -> list[str]:
    """Write the conditions on the way to some nodes, as `rules` does for the leaves of one tree."""
    view, texts = _MemberView(model, tree), []
    for last in nodes:
        path = [last]
        while path[-1]:
            path.append(int(tree.parent[path[-1]]))
        rule: Rule = {}
        for node in path[-2::-1]:
            feature, condition = int(tree.feature[tree.parent[node]]), view.condition(node)
            rule[feature] = rule[feature].merge(condition) if feature in rule else condition
        texts.append(_rule_text(view, rule))
    return texts
