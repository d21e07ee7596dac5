"""Models that keep state between invocations, and a delegate that gets it wrong."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from farm.models.builder import OMITTED, Operator, Quantization, Tensor, build_model, constant
from tests.lab.compilers import compile_cxx
from tests.models.desk import Desk
from tests.models.networks import edited, with_subgraphs
from tests.project import FIXTURES

UNITS = 8
_SHAPE = (1, UNITS)
_TANH = {"fusedActivationFunction": schema.ActivationFunctionType.TANH}


def forgetful(folder, takes, fault="none", flags=(), **keys):
    """A desk whose delegate takes the operators of one name."""
    source = FIXTURES / "forgetful_delegate.cpp"
    library = compile_cxx([source], flags=["-shared", "-fPIC", *flags], name="libforgetful.so")
    desk = Desk(folder, delegate=library, **keys)
    desk.options = {"takes": str(getattr(schema.BuiltinOperator, takes)), "fault": fault}
    return desk


def recurrent(name):
    """NEG, then an LSTM, an RNN or an SVDF, then SIN."""
    random = np.random.default_rng(99)

    def weights(*shape):
        return constant(random.uniform(-0.5, 0.5, shape))

    def state(size=UNITS):
        return Tensor((1, size), variable=True)

    source, result = Tensor(_SHAPE), Tensor(_SHAPE)
    matrices = [weights(UNITS, UNITS) for _ in range(8)]
    biases = [weights(UNITS) for _ in range(4)]
    rest, options = {
        "LSTM": ([*matrices, *[OMITTED] * 3, *biases, OMITTED, OMITTED, state(), state()], _TANH),
        "RNN": ([*matrices[:2], biases[0], state()], _TANH),
        "SVDF": ([matrices[0], weights(UNITS, 3), biases[0], state(3 * UNITS)], {"rank": 1}),
    }[name]
    return build_model(
        [
            Operator("NEG", [Tensor(_SHAPE)], source),
            Operator(name, [source, *rest], result, f"{name}Options", options),
            Operator("SIN", [result], Tensor(_SHAPE)),
        ]
    )


def quantized_svdf():
    random = np.random.default_rng(99)

    def weights(shape, dtype, scale):
        return constant(random.integers(-100, 100, shape), dtype, Quantization(scale))

    inputs = [
        Tensor(_SHAPE, "int8", Quantization(1 / 128)),
        weights((UNITS, UNITS), "int8", 1 / 128),
        weights((UNITS, 3), "int16", 1 / 128),
        weights(UNITS, "int32", 1 / 128 / 1024),
        Tensor((1, 3 * UNITS), "int16", Quantization(1 / 1024), variable=True),
    ]
    result = Tensor(_SHAPE, "int8", Quantization(1 / 32))
    options = {"rank": 1, "fusedActivationFunction": schema.ActivationFunctionType.RELU}
    return build_model([Operator("SVDF", inputs, result, "SVDFOptions", options)])


def sequence_lstm():
    """The form of LSTM that converters write, over two time steps."""
    random = np.random.default_rng(99)
    matrices = [constant(random.uniform(-0.5, 0.5, (UNITS, UNITS))) for _ in range(8)]
    biases = [constant(random.uniform(-0.5, 0.5, UNITS)) for _ in range(4)]
    states = [Tensor(_SHAPE, variable=True) for _ in range(2)]
    source, result = Tensor((1, 2, UNITS)), Tensor((1, 2, UNITS))
    inputs = [source, *matrices, *[OMITTED] * 3, *biases, *[OMITTED] * 2, *states, *[OMITTED] * 4]
    name, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions"
    return build_model([Operator(name, inputs, result, table, _TANH)])


def streaming():
    """CALL_ONCE fills a variable. Each invocation adds it to the input, and assigns it the TANH.

    It is read and assigned through different handles, and only ADD leads to the output.
    """
    first, reading, writing = (Tensor((), "resource") for _ in range(3))
    old, total, new = (Tensor(_SHAPE) for _ in range(3))
    start = constant(np.linspace(0.1, 0.9, UNITS).reshape(_SHAPE))
    nothing = [Tensor(()) for _ in range(3)]

    def handle(tensor):
        return Operator("VAR_HANDLE", [], tensor, "VarHandleOptions", {"sharedName": "secret"})

    main = [
        Operator("CALL_ONCE", [], nothing[0], "CallOnceOptions", {"initSubgraphIndex": 1}),
        handle(reading),
        Operator("READ_VARIABLE", [reading], old),
        Operator("ADD", [Tensor(_SHAPE), old], total, "AddOptions"),
        Operator("TANH", [total], new),
        handle(writing),
        Operator("ASSIGN_VARIABLE", [writing, new], nothing[1]),
        Operator("NEG", [total], Tensor(_SHAPE)),
    ]
    initialiser = [handle(first), Operator("ASSIGN_VARIABLE", [first, start], nothing[2])]
    return with_subgraphs(
        *(edited(build_model(each), _drop_nothing) for each in (main, initialiser))
    )


def _drop_nothing(model):
    """The builder gives every operator an output, which for these is an unread scalar."""
    [graph] = model.subgraphs
    unread = {index for index in graph.outputs if not len(graph.tensors[index].shape)}
    for holder in (graph, *graph.operators):
        holder.outputs = [index for index in holder.outputs if index not in unread]
