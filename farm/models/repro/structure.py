"""Which integer tensors say how an operator works, rather than being its data."""

from collections.abc import Mapping

from farm.models.graph import Graph


def _by_name(table: Mapping[tuple[int, ...], str]) -> dict[str, tuple[int, ...]]:
    return {name: places for places, names in table.items() for name in names.split()}


# The places, among an operator's inputs, of shapes, axes, paddings and the like.
_SHAPES = _by_name(
    {
        (0,): "CONV_3D_TRANSPOSE FILL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM SPLIT TRANSPOSE_CONV",
        (1,): (
            "ARG_MAX ARG_MIN BROADCAST_TO CUMSUM DILATE EXPAND_DIMS MEAN MIRROR_PAD MULTINOMIAL "
            "ONE_HOT PAD PADV2 REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD RESHAPE "
            "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RFFT2D SPARSE_TO_DENSE SUM TILE "
            "TOPK_V2 TRANSPOSE"
        ),
        (2,): (
            "DYNAMIC_UPDATE_SLICE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND "
            "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM"
        ),
        (0, 1): "BROADCAST_ARGS",
        (1, 2): "BATCH_TO_SPACE_ND SLICE SPACE_TO_BATCH_ND SPLIT_V",
        (0, 1, 2): "RANGE",
        (1, 2, 3): "STRIDED_SLICE",
    }
)
_INDICES = _by_name(
    {
        (0,): "EMBEDDING_LOOKUP ONE_HOT SCATTER_ND SPARSE_TO_DENSE",
        (1,): (
            "GATHER GATHER_ND REVERSE_SEQUENCE SEGMENT_SUM UNSORTED_SEGMENT_MAX "
            "UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM"
        ),
    }
)


def shape_tensors(graph: Graph) -> set[int]:
    return _leading_to(graph, _SHAPES)


def index_tensors(graph: Graph) -> set[int]:
    return _leading_to(graph, _INDICES)


def _leading_to(graph: Graph, places: Mapping[str, tuple[int, ...]]) -> set[int]:
    """The tensors in those places, and the plain integers that they are computed from."""
    found = set[int]()
    ahead = [
        graph.tensors[tensor]
        for operator in graph.operators
        for place, tensor in enumerate(operator.inputs)
        if place in places.get(operator.name, ())
    ]
    while ahead:
        tensor = ahead.pop()
        if tensor.index in found or tensor.scales or tensor.dtype not in ("int32", "int64"):
            continue
        found.add(tensor.index)
        producer = graph.producers.get(tensor.index)
        if producer and producer.name not in ("RANK", "SHAPE"):  # These read no values.
            ahead += (graph.tensors[source] for source in producer.inputs)
    return found
