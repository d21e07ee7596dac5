"""A .tflite file's first subgraph: its tensors and operators, by the indices that TFLite uses."""

import struct
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec import Struct

from farm.core.errors import Fault
from farm.models.execution import Partition


class InvalidModel(Fault):
    """A model bundle that cannot be used. It costs that model alone."""

    def __init__(self, message: str) -> None:
        super().__init__("model-invalid", message)


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


_OPERATORS = _names(schema.BuiltinOperator)
_TYPES = _names(schema.TensorType)
_CALLERS = ("CALL", "IF", "WHILE", "STABLEHLO_")


class TensorInfo(Struct, frozen=True):
    index: int
    name: str
    dtype: str
    """The schema's name in lower case, which for numbers and `bool` is also NumPy's."""
    shape: tuple[int, ...]
    signature: tuple[int, ...]
    """The shape, with -1 for a dimension that may vary."""
    scales: tuple[float, ...]
    """None at all, one, or one for each channel along `axis`."""
    zero_points: tuple[int, ...]
    axis: int
    constant: bool
    variable: bool = False
    """Whether an operator, such as an LSTM, keeps its state in it."""


class OperatorInfo(Struct, frozen=True):
    index: int
    name: str
    inputs: tuple[int, ...]
    """Without the optional ones that it leaves out."""
    outputs: tuple[int, ...]
    resource: str | None = None
    """For a VAR_HANDLE, the variable's name. Several handles may stand for one variable."""

    @property
    def calls(self) -> bool:
        """Whether it may run other subgraphs, where a delegate takes operators unseen."""
        return self.name.startswith(_CALLERS)


class Graph:
    def __init__(self, data: bytes, subgraph: int = 0) -> None:
        """Raises InvalidModel, whose message lacks only the file's name in front."""
        self.data = data
        if data[4:8] != b"TFL3":
            raise InvalidModel("is not a TFLite model.")
        try:
            model = self.unpack()
            main = model.subgraphs[subgraph]
            self.tensors = tuple(_tensor(model, *entry) for entry in enumerate(main.tensors))
            self.operators = tuple(
                _operator(model, *entry) for entry in enumerate(main.operators or [])
            )
            self.inputs = tuple(self.tensors[index] for index in _numbers(main.inputs))
            self.outputs = tuple(self.tensors[index] for index in _numbers(main.outputs))
        except (struct.error, LookupError, TypeError, ValueError) as error:
            raise InvalidModel("is cut short or damaged. Copy or export it again.") from error

    def unpack(self) -> Any:
        """The schema's `ModelT`, a new one each time, to change and `pack`."""
        return schema.ModelT.InitFromPackedBuf(self.data)

    @cached_property
    def producers(self) -> dict[int, OperatorInfo]:
        return {tensor: operator for operator in self.operators for tensor in operator.outputs}

    def ancestors(self, outputs: Iterable[int], inputs: Iterable[int] = ()) -> list[OperatorInfo]:
        """The operators that compute these tensors, given those, in the model's order."""
        found, seen, ahead = set(), set(inputs), list(outputs)
        while ahead:
            tensor = ahead.pop()
            if tensor not in seen and (operator := self.producers.get(tensor)):
                seen.add(tensor)
                found.add(operator.index)
                ahead += operator.inputs
        return [self.operators[index] for index in sorted(found)]

    def delegated(self, partitions: Iterable[Partition]) -> set[int]:
        """The indices of the operators inside the partitions."""
        return {operator.index for each in partitions for operator in self._inside(each)}

    def _inside(self, partition: Partition) -> list[OperatorInfo]:
        """An operator with no outputs, such as ASSIGN_VARIABLE, shows only by what it reads."""
        inside = self.ancestors(partition.outputs, partition.inputs)
        border = {*partition.inputs, *partition.outputs}
        unread = set(partition.inputs) - {t for each in inside for t in each.inputs}
        hidden = {t for each in inside for t in each.outputs} - border
        for operator in self.operators:
            if not operator.outputs:
                branch = [*self.ancestors(operator.inputs, border), operator]
                read = {t for each in branch for t in each.inputs}
                written = {t for each in branch for t in each.outputs}
                if read <= border | written and read & (unread | hidden):
                    inside += branch
        return inside


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _numbers(vector: Any) -> tuple[Any, ...]:
    return () if vector is None else tuple(np.asarray(vector).tolist())


def _tensor(model: Any, index: int, tensor: Any) -> TensorInfo:
    quantization = tensor.quantization or schema.QuantizationParametersT()
    buffer = model.buffers[tensor.buffer]
    return TensorInfo(
        index,
        name=(tensor.name or b"").decode(errors="replace"),
        dtype=_TYPES[tensor.type].lower(),
        shape=_numbers(tensor.shape),
        signature=_numbers(tensor.shapeSignature) or _numbers(tensor.shape),
        scales=_numbers(quantization.scale),
        zero_points=_numbers(quantization.zeroPoint),
        axis=quantization.quantizedDimension,
        constant=bool(buffer.size or (buffer.data is not None and len(buffer.data))),
        variable=bool(tensor.isVariable),
    )


def _operator(model: Any, index: int, operator: Any) -> OperatorInfo:
    entry = model.operatorCodes[operator.opcodeIndex]
    code = max(entry.builtinCode, entry.deprecatedBuiltinCode)
    name = (entry.customCode or b"").decode(errors="replace") or _OPERATORS.get(code, f"OP_{code}")
    inputs = tuple(tensor for tensor in _numbers(operator.inputs) if tensor >= 0)
    resource, options = None, operator.builtinOptions
    if isinstance(options, schema.VarHandleOptionsT):
        resource = repr((options.container or b"", options.sharedName or b""))
    return OperatorInfo(index, name, inputs, _numbers(operator.outputs), resource)
