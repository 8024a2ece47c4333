from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from imbtree._data import Schema
from imbtree.tree._nodes import Tree
from imbtree.tree._rules import Classes, Rules

TUNING: dict[str, float]

class _Table(Protocol):
    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def schema(self) -> Schema: ...
    def validate(self) -> None: ...
    def read_levels_as_values(self, codes: np.ndarray) -> None: ...
    def mostly_unlisted(self, needed: np.ndarray, few: float) -> list[tuple[int, int, int]]: ...

class _RankedTable(Protocol):
    @property
    def schema(self) -> Schema: ...

class _Forest(Protocol):
    @property
    def needed(self) -> np.ndarray: ...

class _Interrupt(Protocol):
    def cancel(self) -> None: ...

class _Booster(Protocol):
    def run(self, n_steps: int) -> np.ndarray: ...
    def arrays(self, n_steps: int) -> dict[str, np.ndarray]: ...

def portable_power(base: float, exponent: float) -> float: ...
def portable_log2(x: float) -> float: ...
def open_table(columns: Any, schema: Schema) -> _Table: ...
def take_rows(table: _Table, rows: np.ndarray) -> _Table: ...
def compile_forest(
    trees: Sequence[Any], values: Sequence[np.ndarray], n_levels: np.ndarray, is_sum: bool = False
) -> _Forest: ...
def new_interrupt() -> _Interrupt: ...
def rank_table(
    table: _Table, n_classes: int, n_jobs: int | None, is_binned: bool = False
) -> _RankedTable: ...
def edges_between(lows: np.ndarray, highs: np.ndarray, is_time: bool) -> np.ndarray: ...
def bin_numbers(table: _Table, column: int, cutoffs: np.ndarray) -> np.ndarray: ...
def new_booster(
    ranks: _RankedTable,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    classes: Classes,
    held_out: np.ndarray,
    columns: np.ndarray,
    rules: Rules,
    boost_rules: Rules,
    interrupt: _Interrupt,
) -> _Booster: ...
def build_tree(
    source: _Table | _RankedTable,
    rows: np.ndarray | None,
    labels: np.ndarray,
    weights: np.ndarray | None,
    classes: Classes,
    rules: Rules,
    n_jobs: int | None,
    interrupt: _Interrupt | None,
    smoothings: Sequence[float] = (),
) -> dict[str, np.ndarray]: ...
def average(
    forest: _Forest, table: _Table, n_jobs: int | None, tie_order: np.ndarray | None = None
) -> np.ndarray: ...
def reach(forest: _Forest, table: _Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def decide(scores: np.ndarray, costs: np.ndarray, tie_order: np.ndarray) -> np.ndarray: ...
def add_binary_shapley_values(
    trees: Sequence[Any],
    values: Sequence[np.ndarray],
    features: np.ndarray,
    X: np.ndarray,
    out: np.ndarray,
    n_threads: int,
    simd: int = 2,
) -> tuple[np.ndarray, list[int]]: ...
def add_shapley_values(
    tree: Tree,
    values: np.ndarray,
    features: np.ndarray,
    X: np.ndarray,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
