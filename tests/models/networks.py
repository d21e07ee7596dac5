"""Models to test with, of operators that the example delegate has."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from farm.models.builder import Operator, Quantization, Tensor, build_model, constant
from farm.models.graph import Graph, pack

WIDTH = 16
_SHAPE = (1, WIDTH)


def network(*names: str) -> bytes:
    """Float operators in a row. Their weights keep values near 1, and errors from fading."""
    random = np.random.default_rng(0)
    operators, flowing = [], Tensor(_SHAPE)
    for name in names:
        operators.append(_layer(name, flowing, random))
        flowing = operators[-1].output
    return build_model(operators)


def chain(length: int, odd_one: str | None = None, at: int = 0) -> bytes:
    """A network in which `odd_one` occurs once. It has no MUL unless that is the odd one."""
    names = [("FULLY_CONNECTED", "ADD", "SUB")[index % 3] for index in range(length)]
    if odd_one:
        names[at] = odd_one
    return network(*names)


def int8_chain(length: int, gain: float = 1.0) -> bytes:
    """Quantized FULLY_CONNECTED operators, each of which rounds and multiplies by `gain`."""
    random = np.random.default_rng(0)
    values, weights = Quantization(1 / 64), Quantization(gain / 127)
    operators, flowing = [], Tensor(_SHAPE, "int8", values)
    for _ in range(length):
        inputs = [
            flowing,
            constant(np.round(_rotation(random) * 127), "int8", weights),
            constant(np.zeros(WIDTH), "int32", Quantization(values.scale * weights.scale)),
        ]
        flowing = Tensor(_SHAPE, "int8", values)
        operators.append(Operator("FULLY_CONNECTED", inputs, flowing, "FullyConnectedOptions"))
    return build_model(operators)


def half_weights(name: str = "TANH") -> bytes:
    """ADD, with fp16 weights behind a DEQUANTIZE, and then `name`."""
    weights, total = Tensor(_SHAPE), Tensor(_SHAPE)
    return build_model(
        [
            Operator("DEQUANTIZE", [constant(np.full(_SHAPE, 0.25), "float16")], weights),
            Operator("ADD", [Tensor(_SHAPE), weights], total, "AddOptions"),
            Operator(name, [total], Tensor(_SHAPE)),
        ]
    )


def prelu() -> bytes:
    """XNNPACK gets it wrong in TFLite 2.9."""
    return build_model([Operator("PRELU", [Tensor((1, 2, 3)), constant([0.5])], Tensor((1, 2, 3)))])


def reduce_prod() -> bytes:
    """Its tensors carry a scale, which TFLite refuses from 2.7 on."""
    source, product = (Tensor(shape, "float32", Quantization(1.0)) for shape in [(2, 3), (2,)])
    axes = constant([1], "int32")
    return build_model([Operator("REDUCE_PROD", [source, axes], product, "ReducerOptions")])


def branching(name: str) -> bytes:
    """One IF, with that operator in both branches."""
    subgraphs = {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    inputs = [Tensor((), "bool"), Tensor(_SHAPE)]
    main = build_model([Operator("IF", inputs, Tensor(_SHAPE), "IfOptions", subgraphs)])
    return with_subgraphs(main, network(name), network(name))


def with_subgraphs(main: bytes, *others: bytes) -> bytes:
    model = Graph(main).unpack()
    for other in (Graph(each).unpack() for each in others):
        [graph] = other.subgraphs
        for tensor in graph.tensors:
            tensor.buffer += len(model.buffers)
        for operator in graph.operators:
            operator.opcodeIndex += len(model.operatorCodes)
        model.buffers += other.buffers
        model.operatorCodes += other.operatorCodes
        model.subgraphs.append(graph)
    return pack(model)


def behind_a_signature(other: bytes) -> bytes:
    """A model whose signature `other` runs that network, on any number of rows."""
    model = Graph(with_subgraphs(network("ADD"), other)).unpack()
    for tensor in model.subgraphs[1].tensors:
        if model.buffers[tensor.buffer].data is None:
            tensor.shapeSignature = [-1, WIDTH]
    signature = schema.SignatureDefT()
    signature.signatureKey, signature.subgraphIndex = "other", 1
    signature.inputs, signature.outputs = [], []
    model.signatureDefs = [signature]
    return pack(model)


def edited(model: bytes, edit) -> bytes:
    table = Graph(model).unpack()
    edit(table)
    return pack(table)


def _layer(name: str, source: Tensor, random: np.random.Generator) -> Operator:
    result = Tensor(_SHAPE)
    match name:
        case "FULLY_CONNECTED":
            inputs = [source, constant(_rotation(random)), constant(np.zeros(WIDTH))]
            return Operator(name, inputs, result, "FullyConnectedOptions")
        case "ADD" | "SUB" | "MUL":
            operand = constant(random.uniform(-0.2, 0.2, _SHAPE) + (name == "MUL"))
            return Operator(name, [source, operand], result, f"{name.title()}Options")
        case "SOFTMAX":
            return Operator(name, [source], result, "SoftmaxOptions", {"beta": 1.0})
    return Operator(name, [source], result)


def _rotation(random: np.random.Generator) -> np.ndarray:
    return np.linalg.qr(random.normal(size=(WIDTH, WIDTH))).Q
