"""A model's structure, with nothing of its names, weights or inputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from farm.core.errors import UsageError
from farm.models.execution import Array, Later, Trial
from farm.models.graph import Graph, TensorInfo, pack
from farm.models.repro.structure import index_tensors, shape_tensors
from farm.models.state import initialisers
from farm.models.tensors import is_numeric

# Their options hold names or learned numbers.
_OPAQUE = ("BUCKETIZE", "HASHTABLE", "STABLEHLO_")
# Where an operator has the input and the weights whose scales multiply to its bias's.
_INPUT_WEIGHTS_BIAS = {
    "CONV_2D": (0, 1, 2),
    "DEPTHWISE_CONV_2D": (0, 1, 2),
    "FULLY_CONNECTED": (0, 1, 2),
    "TRANSPOSE_CONV": (2, 1, 3),
}


def anonymise(graph: Graph, inputs: Sequence[Array], seed: int, later: Later = ()) -> Trial:
    """Raises UsageError for a model that holds something which cannot be replaced."""
    original = graph.unpack()
    random = np.random.default_rng(seed)
    # A new model, so that whatever else the file holds stays behind.
    model = schema.ModelT()
    model.version, model.operatorCodes = original.version, original.operatorCodes
    model.subgraphs, model.buffers = [], [schema.BufferT()]
    places = list(dict.fromkeys([0, *initialisers(original.subgraphs[0].operators or [])]))
    for place in places:
        view, subgraph = Graph(graph.data, place), original.subgraphs[place]
        _check_replaceable(view, subgraph, original, is_main=place == 0)
        _replace_tensors(view, subgraph, original.buffers, model.buffers, random)
        model.subgraphs.append(subgraph)
    _rename_variables(model.subgraphs, places)

    shapes = shape_tensors(graph)
    first, *rest = (
        [
            values if tensor.index in shapes else _resembling(values, tensor, random)
            for tensor, values in zip(graph.inputs, each, strict=True)
        ]
        for each in (inputs, *later)
    )
    return Trial(pack(model), first, later=rest)


def _replace_tensors(
    graph: Graph, subgraph: Any, old: Sequence[Any], new: list[Any], random: np.random.Generator
) -> None:
    """Its constants leave the `old` buffers, and random ones are added to the `new`."""
    kept = shape_tensors(graph) | index_tensors(graph)
    subgraph.name = None
    for tensor, table in zip(graph.tensors, subgraph.tensors, strict=True):
        data, table.buffer, table.name = old[table.buffer].data, 0, None
        if table.quantization:
            table.quantization.min = table.quantization.max = None
        if len(tensor.scales) > 1:  # Each tells of its channel's largest weight.
            scales = random.uniform(0.5, 1.5, len(tensor.scales))
            # A list, since the schema would pack an array's float64 bytes as they are.
            table.quantization.scale = list(scales * _magnitude(np.array(tensor.scales)))
            table.quantization.zeroPoint = [0] * len(scales)
        if tensor.constant:
            table.buffer = len(new)
            new.append(schema.BufferT())
            new[-1].data = data if tensor.index in kept else _noise(data, tensor, random)
    _rescale_biases(graph, subgraph.tensors)


def _rename_variables(subgraphs: Sequence[Any], places: Sequence[int]) -> None:
    """`places` are where the subgraphs were, by which CALL_ONCE still knows them."""
    numbers: dict[tuple[bytes, bytes], int] = {}
    for operator in (each for subgraph in subgraphs for each in subgraph.operators or []):
        options = operator.builtinOptions
        if isinstance(options, schema.VarHandleOptionsT):
            name = (options.container or b"", options.sharedName or b"")
            number = numbers.setdefault(name, len(numbers))
            options.container, options.sharedName = "", f"variable{number}"
        elif isinstance(options, schema.CallOnceOptionsT):
            options.initSubgraphIndex = places.index(options.initSubgraphIndex)


def _check_replaceable(graph: Graph, subgraph: Any, model: Any, is_main: bool) -> None:
    callers = (each for each in graph.operators if each.calls)
    obstacles = ["control flow" for each in callers if not (is_main and each.name == "CALL_ONCE")]
    obstacles[:0] = [each.name for each in graph.operators if each.name.startswith(_OPAQUE)]
    obstacles += ["a custom operator" for code in model.operatorCodes if code.customCode]
    obstacles += [f"{t.dtype} tensors" for t in graph.tensors if not _has_noise(t)]
    obstacles += ["sparse weights" for table in subgraph.tensors if table.sparsity]
    obstacles += [
        "blockwise or custom quantization"
        for table in subgraph.tensors
        if table.quantization and table.quantization.details
    ]
    if obstacles:
        raise UsageError(
            f"farm cannot make the part that fails anonymous, since it has {obstacles[0]}. "
            "Without --anonymous it keeps its own weights."
        )


def _has_noise(tensor: TensorInfo) -> bool:
    if tensor.dtype == "resource":  # A handle holds no values.
        return not tensor.constant
    return tensor.dtype == "int4" or (is_numeric(tensor) and "complex" not in tensor.dtype)


def _noise(data: Array, tensor: TensorInfo, random: np.random.Generator) -> Array:
    if tensor.dtype == "int4":
        return random.integers(0, 256, len(data), np.uint8)
    return _resembling(np.frombuffer(data, tensor.dtype), tensor, random).view(np.uint8)


def _resembling(values: Array, tensor: TensorInfo, random: np.random.Generator) -> Array:
    """Random, with only the order of magnitude and the signs that the values have as a whole."""
    if values.dtype == bool:
        return np.asarray(random.random(values.shape) < 0.5)
    zero = tensor.zero_points[0] if len(tensor.zero_points) == 1 else 0
    centred = values.astype(np.float64) - zero
    is_count = values.dtype.kind in "iu" and not tensor.scales
    reach = _magnitude(centred)
    # A count may be an index, so it stays below the largest one that there was.
    if not is_count:
        reach *= 2
    elif not centred.any():
        reach = 0
    low = -reach if (centred < 0).any() else 0
    high = reach if (centred > 0).any() or not centred.any() else 0
    drawn = np.asarray(random.uniform(low, high, values.shape) + zero)
    if values.dtype.kind == "f":
        largest = float(np.finfo(values.dtype).max)
        return np.asarray(drawn.clip(-largest, largest), values.dtype)
    limits = np.iinfo(values.dtype)
    least = max(limits.min, -limits.max)  # int8 weights may not be -128.
    return np.asarray(drawn.round().clip(least, limits.max), values.dtype)


def _magnitude(values: Array) -> float:
    """The power of two at or below their root mean square."""
    finite = values[np.isfinite(values)]
    return 2.0 ** math.floor(math.log2(np.sqrt(np.mean(finite**2)))) if finite.any() else 0.5


def _rescale_biases(graph: Graph, tables: Sequence[Any]) -> None:
    for operator in graph.operators:
        places = _INPUT_WEIGHTS_BIAS.get(operator.name)
        if places and max(places) < len(operator.inputs):
            source, weights, bias = (graph.tensors[operator.inputs[place]] for place in places)
            if source.scales and len(bias.scales) > 1:
                scales = tables[weights.index].quantization.scale
                tables[bias.index].quantization.scale = [source.scales[0] * s for s in scales]
