"""Building an ONNX graph. A value is the name of a tensor, or a constant."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from fairtune.types import Floats, Ints

ML = "ai.onnx.ml"
FLOAT, DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE


@dataclass(frozen=True)
class Encoded:
    """The tensors of each column, (n, 1)."""

    #: Doubles at the nearest float32, or NaN.
    numbers: list[str]
    #: Integers, with -1 for missing and unseen values.
    codes: list[str]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        # A column's name is tidied, so none starts with a space.
        self._names = (f" {number}" for number in count())

    def op(
        self, kind: str, *values: ArrayLike, output: str | None = None, **attributes: Any
    ) -> str:
        """Add a node, and return the name of its output."""
        inputs = [value if isinstance(value, str) else self._constant(value) for value in values]
        output = output or next(self._names)
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def _constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self.constants[-1].name

    def total(self, values: list[str]) -> str:
        return self.op("Sum", *values)

    def line(self, value: str, slope: float, intercept: float) -> str:
        return self.op("Add", self.op("Mul", value, float(slope)), float(intercept))

    def rounded(self, value: str) -> str:
        """Return doubles at the nearest float32."""
        return self.op("Cast", self.op("Cast", value, to=FLOAT), to=DOUBLE)

    def filled(self, value: str, stand_in: ArrayLike) -> str:
        return self.op("Where", self.op("IsNaN", value), stand_in, value)

    def columns(self, value: str, chosen: Ints) -> str:
        return self.op("Gather", value, chosen.astype(np.int64), axis=1)

    def looked_up(self, table: Floats, codes: str) -> str:
        """Return (n, width) the rows of a table for (n, 1) codes. -1 is its last row."""
        return self.op("Flatten", self.op("Gather", table, codes), axis=1)

    def ramps(self, value: str, starts: Floats, slopes: Floats, low: float, high: float) -> str:
        """Return (value − starts) · slopes, kept from ``low`` to ``high``."""
        return self.op("Clip", self.op("Mul", self.op("Sub", value, starts), slopes), low, high)
