"""Writes ONNX graphs as Python calls."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from imbtree._utils.extras import import_extra

OPSETS = {"": 18, "ai.onnx.ml": 3}
MAX_BYTES = 2**31 - 2**24  # a protobuf message holds 2 GiB


class Graph:
    """Collects nodes: `graph.Add(a, b)` appends one and returns the name of its output.

    An input that is not a name becomes a constant, which the outermost graph holds.
    """

    def __init__(self, prefix: str, outer: "Graph | None" = None) -> None:
        self.prefix = prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = outer.constants if outer else []
        self._numbers: Iterator[int] = outer._numbers if outer else count()
        self._n_bytes = 0

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return lambda *inputs, **attributes: self.add(operator, inputs, 1, **attributes)[0]

    def new_name(self) -> str:
        return f"{self.prefix}{next(self._numbers)}"

    def reserve(self, n_bytes: int) -> None:
        """Count the size of what is about to be added, and raise if a file cannot hold it."""
        self._n_bytes += n_bytes
        if self._n_bytes > MAX_BYTES:
            raise ValueError(
                f"This model is too large for ONNX: it needs {self._n_bytes:,} bytes or more, and "
                f"a file holds {MAX_BYTES:,}. Fit fewer or smaller trees."
            )

    def add(
        self, operator: str, inputs: Sequence[Any], n_outputs: int, **options: Any
    ) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [self.new_name() for _ in range(n_outputs)]
        self.nodes.append(onnx().helper.make_node(operator, names, outputs, outputs[0], **options))
        return outputs

    def constant(self, value: Any) -> str:
        self.constants.append(onnx().numpy_helper.from_array(np.asarray(value), self.new_name()))
        return self.constants[-1].name

    def cast(self, value: str, dtype: type) -> str:
        return self.Cast(value, to=tensor_type(dtype))

    def take(self, vector: Any, indices: str) -> str:
        return self.GatherElements(vector, indices)

    def column(self, vector: str) -> str:
        return self.Unsqueeze(vector, [1])

    def zeros(self, shape: Any, dtype: type) -> str:
        return self.Expand(np.zeros(1, dtype), shape)

    def look_up(self, keys: np.ndarray, values: np.ndarray, queries: str) -> str:
        """Map each string or integer to its key's value, or to -1."""
        listed = {"keys_strings" if keys.dtype == object else "keys_int64s": keys.tolist()}
        return self.LabelEncoder(
            queries, domain="ai.onnx.ml", values_int64s=values.tolist(), default_int64=-1, **listed
        )

    def find(self, keys: np.ndarray, queries: str) -> str:
        """Return each query's position among the keys, or -1."""
        if not len(keys):
            return self.Expand([-1], self.Shape(queries))
        if keys.dtype.kind != "f":
            return self.look_up(keys, np.arange(len(keys)), queries)
        # LabelEncoder has no float64 keys before version 4, so this is a binary search.
        order, place = np.argsort(keys), self.zeros(self.Shape(queries), np.int64)
        ordered = self.constant(keys[order])
        for bit in reversed(range(len(keys).bit_length())):
            ahead = self.Min(self.Add(place, 2**bit), len(keys) - 1)
            place = self.Where(self.LessOrEqual(self.Gather(ordered, ahead), queries), ahead, place)
        is_found = self.Equal(self.Gather(ordered, place), queries)
        return self.Where(is_found, self.Gather(order, place), -1)

    def loop(
        self, n_turns: Any, state: Sequence[tuple[Any, type]], body: Callable[..., Sequence[str]]
    ) -> list[str]:
        """Repeat `body(graph, turn, *state)`, and return the last state.

        The body returns whether to go on, the next state, and any float64 outputs to be stacked
        over the turns, which follow the state in the result.
        """
        inner = Graph(self.prefix, self)
        types = [np.bool_, *(dtype for _, dtype in state)]
        turn, *inputs = [self.new_name() for _ in range(1 + len(types))]
        outputs = [inner.Identity(output) for output in body(inner, turn, *inputs[1:])]
        graph = onnx().helper.make_graph(
            inner.nodes,
            self.new_name(),
            [declare(turn, np.int64, []), *map(declare, inputs, types, [[]] + [None] * len(state))],
            list(map(declare, outputs, types + [np.float64] * len(outputs))),
        )
        initial = [value for value, _ in state]
        return self.add("Loop", [n_turns, True, *initial], len(outputs) - 1, body=graph)


def tensor_type(dtype: DTypeLike) -> int:
    return onnx().helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def declare(name: str, dtype: DTypeLike, shape: Sequence[Any] | None = None) -> Any:
    """Describe an input or an output of a graph."""
    return onnx().helper.make_tensor_value_info(name, tensor_type(dtype), shape)


def onnx() -> Any:
    return import_extra("onnx", "onnx")
