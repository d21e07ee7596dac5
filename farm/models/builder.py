"""Writing small .tflite models, in a form that old and new runtimes all load."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from farm.models.graph import pack

_SCHEMA_VERSION = 3
# An operator's code was once a single byte. Old runtimes read that field, and new ones both.
_LAST_BYTE_CODE = 127


class Quantization(Struct, frozen=True):
    scale: float
    zero_point: int = 0


class Tensor(Struct, frozen=True, eq=False):
    """A tensor is known by identity: use the same object wherever the graph has the same tensor."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    quantization: Quantization | None = None
    data: NDArray[Any] | None = None
    """Set for a constant."""
    variable: bool = False
    """Whether an operator keeps its state in it, from one invocation to the next."""


OMITTED = Tensor(())
"""Stands for an optional input that is left out."""


def constant(
    values: ArrayLike, dtype: str = "float32", quantization: Quantization | None = None
) -> Tensor:
    data = np.asarray(values, dtype)
    return Tensor(data.shape, dtype, quantization, data)


class Operator(Struct, frozen=True):
    """Names are the schema's: `Operator("SOFTMAX", [x], y, "SoftmaxOptions", {"beta": 1.0})`."""

    name: str
    inputs: Sequence[Tensor]
    output: Tensor
    options_table: str | None = None
    options: Mapping[str, float] = {}
    more_outputs: Sequence[Tensor] = ()
    custom: bool = False
    """Whether the name and the options are not the schema's but its own."""

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return (self.output, *self.more_outputs)

    @property
    def code(self) -> int:
        return _lookup(schema.BuiltinOperator, "CUSTOM" if self.custom else self.name)


def build_model(operators: Sequence[Operator]) -> bytes:
    """A model that runs the operators in order.

    Its inputs are the tensors that are not constant, variable or written, in order of first use.
    Its outputs are those that are written and never read.
    """
    if not operators:
        raise ValueError("a model needs at least one operator")
    read = dict.fromkeys(tensor for operator in operators for tensor in operator.inputs)
    read.pop(OMITTED, None)
    written = dict.fromkeys(tensor for operator in operators for tensor in operator.outputs)
    index = {tensor: position for position, tensor in enumerate(read | written)}
    kinds = {each.name: each for each in sorted(operators, key=lambda each: each.code)}

    graph = schema.SubGraphT()
    graph.tensors = [_tensor(tensor, position) for tensor, position in index.items()]
    graph.operators = [_operator(operator, list(kinds), index) for operator in operators]
    graph.inputs = [
        index[t] for t in read if t not in written and t.data is None and not t.variable
    ]
    graph.outputs = [index[t] for t in written if t not in read]

    model = schema.ModelT()
    model.version = _SCHEMA_VERSION
    model.operatorCodes = [_operator_code(operator) for operator in kinds.values()]
    model.subgraphs = [graph]
    model.buffers = [schema.BufferT(), *map(_buffer, index)]  # The first is reserved.

    return pack(model)


def _lookup(enumeration: type, name: str) -> int:
    value = getattr(enumeration, name, None)
    if not isinstance(value, int):
        raise ValueError(f"TFLite has no {enumeration.__name__} named {name!r}")
    return value


def _tensor(tensor: Tensor, position: int) -> Any:
    table = schema.TensorT()
    table.name = f"tensor{position}"
    table.shape = list(tensor.shape)
    table.type = _lookup(schema.TensorType, tensor.dtype.upper())
    table.buffer = position + 1
    table.isVariable = tensor.variable
    if tensor.quantization:
        table.quantization = schema.QuantizationParametersT()
        table.quantization.scale = [tensor.quantization.scale]
        table.quantization.zeroPoint = [tensor.quantization.zero_point]
    return table


def _buffer(tensor: Tensor) -> Any:
    table = schema.BufferT()
    if tensor.data is not None:
        table.data = np.frombuffer(tensor.data.tobytes(), np.uint8)
    return table


def _operator_code(operator: Operator) -> Any:
    table = schema.OperatorCodeT()
    table.builtinCode = operator.code
    table.deprecatedBuiltinCode = min(operator.code, _LAST_BYTE_CODE)
    if operator.custom:
        table.customCode = operator.name
    return table


def _operator(operator: Operator, names: Sequence[str], index: Mapping[Tensor, int]) -> Any:
    table = schema.OperatorT()
    table.opcodeIndex = names.index(operator.name)
    table.inputs = [-1 if tensor is OMITTED else index[tensor] for tensor in operator.inputs]
    table.outputs = [index[tensor] for tensor in operator.outputs]
    if operator.custom:
        table.customOptions = list(flexbuffers.Dumps(dict(operator.options)))
        return table
    if operator.options_table:
        table.builtinOptionsType = _lookup(schema.BuiltinOptions, operator.options_table)
        table.builtinOptions = getattr(schema, f"{operator.options_table}T")()
    for key, value in operator.options.items():
        if not hasattr(table.builtinOptions, key):
            raise ValueError(f"{operator.options_table or operator.name} has no option {key!r}")
        setattr(table.builtinOptions, key, value)
    return table
