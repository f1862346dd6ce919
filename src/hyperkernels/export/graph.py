"""Building an ONNX graph by writing formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hyperkernels.runtime.errors import import_extra

_OPSETS = {"": 20, "ai.onnx.ml": 2}


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. In a formula, a plain number takes the tensor's type."""

    graph: "Graph"
    name: str
    dtype: np.dtype[Any]

    def apply(
        self, operator: str, *others: Any, dtype: DTypeLike | None = None, **attributes: Any
    ) -> "Tensor":
        """The `operator` on this and the `others`. The result has this type, or else `dtype`."""
        operands = [self, *map(self._operand, others)]
        return self.graph.node(operator, operands, dtype or self.dtype, **attributes)

    def test(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.apply(operator, *others, dtype=bool, **attributes)

    def cast(self, dtype: DTypeLike) -> "Tensor":
        return self.apply("Cast", dtype=dtype, to=self.graph.type_code(dtype))

    def clip(self, low: float, high: float) -> "Tensor":
        return self.apply("Max", low).apply("Min", high)

    def floor(self) -> "Tensor":
        return self.apply("Floor")

    def replaced(self, where: "Tensor", value: Any) -> "Tensor":
        return self.graph.node("Where", [where, self._operand(value), self], self.dtype)

    def filled(self, value: float) -> "Tensor":
        """With this in the place of NaN."""
        return self.replaced(self.test("IsNaN"), value)

    def take(self, places: ArrayLike) -> "Tensor":
        """These columns."""
        return self.apply("Gather", self.graph.constant(places, np.int64), axis=1)

    def summed(self) -> "Tensor":
        """Over the second axis."""
        return self.apply("ReduceSum", self.graph.constant([1], np.int64), keepdims=0)

    def with_axis(self, axis: int) -> "Tensor":
        return self.apply("Unsqueeze", self.graph.constant([axis], np.int64))

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __floordiv__(self, other: Any) -> "Tensor":
        return (self / other).floor()

    def __mod__(self, other: Any) -> "Tensor":
        return self - self // other * other

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def _operand(self, value: Any) -> "Tensor":
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)


class Graph:
    """Collects inputs, nodes and outputs. No name that it makes up is among the `reserved`."""

    def __init__(self, reserved: Sequence[str]) -> None:
        self._onnx = import_extra("onnx", extra="onnx")
        self._helper, self._taken, self._numbers = self._onnx.helper, set(reserved), count()
        self._inputs: list[Any] = []
        self._constants: list[Any] = []
        self._nodes: list[Any] = []
        self._outputs: list[Any] = []

    def type_code(self, dtype: DTypeLike) -> int:
        return int(self._helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def free_name(self, wanted: str) -> str:
        """`wanted`, with underscores after it if a column has that name."""
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def input(self, name: str, dtype: DTypeLike, width: int = 1) -> Tensor:
        self._inputs.append(self._described(name, dtype, [width]))
        return Tensor(self, name, np.dtype(dtype))

    def constant(self, values: ArrayLike, dtype: DTypeLike) -> Tensor:
        made = self._new(dtype)
        self._constants.append(
            self._onnx.numpy_helper.from_array(np.array(values, dtype), made.name)
        )
        return made

    def node(
        self, operator: str, operands: Sequence[Tensor], dtype: DTypeLike, **attributes: Any
    ) -> Tensor:
        """The operator's first output."""
        made = [self._new(dtype) for _ in range(2 if operator in ("TopK", "StringSplit") else 1)]
        names = [each.name for each in operands], [each.name for each in made]
        self._nodes.append(self._helper.make_node(operator, *names, **attributes))
        return made[0]

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """Along the second axis."""
        return self.node("Concat", parts, parts[0].dtype, axis=1)

    def output(self, name: str, value: Tensor, shape: Sequence[int]) -> None:
        """`shape` is that of one row."""
        name = self.free_name(name)
        self._nodes.append(self._helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(self._described(name, value.dtype, shape))

    def serialised(self) -> bytes:
        helper = self._helper
        graph = helper.make_graph(
            self._nodes, "compact", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        # The oldest version of the format that has these operators suits the most runtimes.
        model = helper.make_model_gen_version(
            graph, opset_imports=opsets, producer_name="hyperkernels"
        )
        return bytes(model.SerializeToString())

    def _new(self, dtype: DTypeLike) -> Tensor:
        return Tensor(self, self.free_name(f"t{next(self._numbers)}"), np.dtype(dtype))

    def _described(self, name: str, dtype: DTypeLike, shape: Sequence[int]) -> Any:
        return self._helper.make_tensor_value_info(name, self.type_code(dtype), ["rows", *shape])
