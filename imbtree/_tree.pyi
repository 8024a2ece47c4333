from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from imbtree._input.schema import Schema
from imbtree._nodes import Tree
from imbtree._rules import Classes, Rules, Tuning

class _Table(Protocol):
    @property
    def n_rows(self) -> int: ...
    @property
    def schema(self) -> Schema: ...
    def validate(self) -> None: ...

class _Forest(Protocol):
    @property
    def needed(self) -> np.ndarray: ...

class _Watch(Protocol):
    def cancel(self) -> None: ...

def open_table(columns: Any, schema: Schema) -> _Table: ...
def take_rows(table: _Table, rows: np.ndarray) -> _Table: ...
def compile_forest(
    trees: Sequence[Tree], values: Sequence[np.ndarray], n_levels: np.ndarray
) -> _Forest: ...
def new_watch() -> _Watch: ...
def build_tree(
    table: _Table,
    rows: np.ndarray | None,
    labels: np.ndarray,
    weights: np.ndarray | None,
    classes: Classes,
    rules: Rules,
    tuning: Tuning,
    n_threads: int,
    watch: _Watch | None,
) -> dict[str, np.ndarray]: ...
def average(
    forest: _Forest, table: _Table, n_threads: int, tie_order: np.ndarray | None = None
) -> np.ndarray: ...
def reach(forest: _Forest, table: _Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def decide(scores: np.ndarray, costs: np.ndarray, tie_order: np.ndarray) -> np.ndarray: ...
