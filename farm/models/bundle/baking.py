"""Writing a signature, shapes and seeds into a model, so that a runner need only invoke it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from farm.config.reading import suggest
from farm.models.graph import Graph, pack
from farm.models.tensors import Shape

_RANDOM = {
    schema.BuiltinOperator.MULTINOMIAL,
    schema.BuiltinOperator.RANDOM_STANDARD_NORMAL,
    schema.BuiltinOperator.RANDOM_UNIFORM,
}


def with_signature(graph: Graph, key: str) -> Graph:
    """That signature's subgraph comes first. Raises ValueError if there is none."""
    model = graph.unpack()
    signatures = {_text(each.signatureKey): each for each in model.signatureDefs or []}
    if key not in signatures:
        remedy = suggest(key, signatures) if signatures else "It has none, so remove this key."
        raise ValueError(f"the model has no signature {key!r}. {remedy}")
    chosen = signatures[key].subgraphIndex
    if chosen == 0:
        return graph

    model.subgraphs[0], model.subgraphs[chosen] = model.subgraphs[chosen], model.subgraphs[0]
    model.signatureDefs = [signatures[key]]
    holders = [signatures[key]]
    for operator in _operators(model):
        holders += filter(None, (operator.builtinOptions, operator.builtinOptions2))
    swapped = {0: chosen, chosen: 0}
    for holder in holders:
        for field, value in vars(holder).items():
            if field.lower().endswith(("subgraph", "subgraphindex")):
                setattr(holder, field, swapped.get(value, value))
    return _repacked(model, graph.data)


def with_shapes(graph: Graph, shapes: Mapping[int, Shape]) -> Graph:
    """`shapes` go by the inputs' positions. TFLite works out the other tensors' as it allocates."""
    if all(graph.inputs[position].shape == shape for position, shape in shapes.items()):
        return graph
    model = graph.unpack()
    for position, shape in shapes.items():
        model.subgraphs[0].tensors[graph.inputs[position].index].shape = list(shape)
    return _repacked(model, graph.data)


def with_seeds(graph: Graph) -> Graph:
    """A random operator without a seed draws other numbers in each process."""
    model = graph.unpack()
    unseeded = [
        operator
        for operator in _operators(model)
        if model.operatorCodes[operator.opcodeIndex].builtinCode in _RANDOM
        and not any(getattr(operator.builtinOptions, key, 0) for key in ("seed", "seed2"))
    ]
    for seed, operator in enumerate(unseeded, 1):
        operator.builtinOptionsType = schema.BuiltinOptions.RandomOptions
        operator.builtinOptions = schema.RandomOptionsT()
        operator.builtinOptions.seed = seed
    return _repacked(model, graph.data) if unseeded else graph


def signature_names(graph: Graph, role: str) -> dict[str, int]:
    """The indices of the `inputs` or `outputs`, by their names in the running signature."""
    return {
        _text(entry.name): entry.tensorIndex
        for signature in graph.unpack().signatureDefs or []
        if signature.subgraphIndex == 0
        for entry in getattr(signature, role) or []
    }


def _operators(model: Any) -> list[Any]:
    return [operator for subgraph in model.subgraphs for operator in subgraph.operators or []]


def _repacked(model: Any, data: bytes) -> Graph:
    """What lay behind the flatbuffer moves into it, since its offsets would no longer hold."""
    for buffer in model.buffers:
        if buffer.size:
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    for operator in _operators(model):
        if size := operator.largeCustomOptionsSize:
            offset = operator.largeCustomOptionsOffset
            operator.customOptions = np.frombuffer(data, np.uint8, size, offset)
            operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
    return Graph(pack(model))


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")
