"""A quantized model's twin in floats, which shows what its integers stand for."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from farm.models.execution import Array
from farm.models.graph import Graph, TensorInfo, pack
from farm.models.tensors import dequantize, is_numeric, is_quantized


def in_floats(graph: Graph) -> bytes | None:
    """The same operators on real values, or None where that would compute something else."""
    model = graph.unpack()
    main = model.subgraphs[0]
    quantized = [tensor for tensor in graph.tensors if is_quantized(tensor)]
    if any(not is_numeric(each) or main.tensors[each.index].sparsity for each in quantized):
        return None
    # A CAST takes the integers as they are, and other subgraphs would still expect them.
    if any(operator.name == "CAST" or operator.calls for operator in graph.operators):
        return None

    for tensor in quantized:
        table = main.tensors[tensor.index]
        if tensor.constant:
            buffer = schema.BufferT()
            buffer.data = dequantize(constant_values(model, tensor), tensor).ravel().view(np.uint8)
            table.buffer = len(model.buffers)  # Another tensor may share the old one.
            model.buffers.append(buffer)
        table.type, table.quantization = schema.TensorType.FLOAT32, None

    copying = schema.OperatorCodeT()
    copying.builtinCode = copying.deprecatedBuiltinCode = schema.BuiltinOperator.CAST
    model.operatorCodes.append(copying)
    for operator, table in zip(graph.operators, main.operators, strict=True):
        table.intermediates = None
        converts = operator.name in ("QUANTIZE", "DEQUANTIZE")
        if converts and graph.tensors[operator.inputs[0]].dtype != "float16":
            table.opcodeIndex = len(model.operatorCodes) - 1
            table.builtinOptionsType, table.builtinOptions = schema.BuiltinOptions.NONE, None
    return pack(model)


def constant_values(model: Any, tensor: TensorInfo) -> Array:
    """`model` is unpacked, and was cut by farm, so its buffers are inside it."""
    buffer = model.buffers[model.subgraphs[0].tensors[tensor.index].buffer]
    return np.frombuffer(bytes(buffer.data), tensor.dtype).reshape(tensor.shape)
