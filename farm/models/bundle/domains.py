"""The values that an input may take where TFLite would reject others: indices, axes, divisors."""

from collections.abc import Iterator

from msgspec import Struct

from farm.models.graph import Graph, OperatorInfo, TensorInfo
from farm.models.tensors import is_quantized


class Domain(Struct, frozen=True):
    low: float
    high: float
    exactly: tuple[int, ...] = ()
    """For a shape or a permutation, whose values depend on each other."""


_ZERO, _ONE, _POSITIVE, _SMALL = Domain(0, 0), Domain(1, 1), Domain(0.05, 1), Domain(1, 3)
_REDUCERS = "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL ARG_MAX ARG_MIN"


def _each(names: str, position: int, domain: Domain) -> dict[tuple[str, int], Domain]:
    return {(name, position): domain for name in names.split()}


# By operator, and by the position among its inputs.
_FOR_REALS = _each("LOG SQRT RSQRT POW", 0, _POSITIVE)
_FOR_INTEGERS = (
    _each("SPLIT SCATTER_ND SPARSE_TO_DENSE RANGE", 0, _ZERO)
    | _each(f"{_REDUCERS} CUMSUM EXPAND_DIMS REVERSE_V2 SLICE STRIDED_SLICE", 1, _ZERO)
    | _each("SEGMENT_SUM UNSORTED_SEGMENT_SUM", 1, _ZERO)
    | _each("PAD PADV2 MIRROR_PAD", 1, Domain(0, 1))
    | _each("TILE TOPK_V2 REVERSE_SEQUENCE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", 1, _ONE)
    | _each("DIV FLOOR_DIV FLOOR_MOD POW ONE_HOT RANGE", 1, _SMALL)
    | _each("SPLIT_V SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND DYNAMIC_UPDATE_SLICE", 2, _ZERO)
    | _each("SLICE STRIDED_SLICE RANGE", 2, _ONE)
    | _each("STRIDED_SLICE", 3, _ONE)
)
_KEEP_VALUES = {"CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE"}
_IGNORE_VALUES = {"SHAPE", "RANK", "ARG_MAX", "ARG_MIN", "WHERE", "ZEROS_LIKE"}


def domain_of(graph: Graph, tensor: TensorInfo) -> Domain | None:
    """What suits every operator that its values reach, or None if any value will do."""
    domains = list(_demands(graph, tensor))
    if not domains:
        return None
    low = max(domain.low for domain in domains)
    high = max(low, min(domain.high for domain in domains))
    return Domain(low, high, next((each.exactly for each in domains if each.exactly), ()))


def _demands(graph: Graph, source: TensorInfo) -> Iterator[Domain]:
    unchanged = {source.index: True}  # For each tensor that the values have reached.
    for operator in graph.operators:
        for position, index in enumerate(operator.inputs):
            if index not in unchanged or operator.name in ("SHAPE", "RANK"):
                continue
            if domain := _demand(graph, operator, position):
                # After arithmetic, such as an offset into a table, the least value is the safest.
                yield domain if unchanged[index] else Domain(domain.low, domain.low)
            elif operator.name in _KEEP_VALUES:
                unchanged |= dict.fromkeys(operator.outputs, unchanged[index])
            elif _is_integer(graph.tensors[index]) and operator.name not in _IGNORE_VALUES:
                integers = (each for each in operator.outputs if _is_integer(graph.tensors[each]))
                unchanged |= dict.fromkeys(integers, False)


def _demand(graph: Graph, operator: OperatorInfo, position: int) -> Domain | None:
    inputs = [graph.tensors[index] for index in operator.inputs]
    if not _is_integer(inputs[position]):
        return _FOR_REALS.get((operator.name, position))
    result = graph.tensors[operator.outputs[0]].shape if operator.outputs else ()
    match operator.name, position:
        case "EMBEDDING_LOOKUP", 0:
            return _below(inputs[-1].shape[:1])
        case "GATHER" | "GATHER_ND", 1:
            return _below(inputs[0].shape)
        case "ONE_HOT", 0:
            return _below(result)
        case ("RESHAPE" | "BROADCAST_TO", 1) | ("FILL" | "TRANSPOSE_CONV", 0) | ("SCATTER_ND", 2):
            return Domain(1, 1, result)
        case "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR", 1:
            return Domain(1, 1, result[1:3])
        case "TRANSPOSE", 1:
            return Domain(0, 0, tuple(range(len(inputs[0].shape))))
    return _FOR_INTEGERS.get((operator.name, position))


def _below(sizes: tuple[int, ...]) -> Domain:
    """Indices that are valid on whichever axis they are used."""
    return Domain(0, max(min(sizes, default=1) - 1, 0))


def _is_integer(tensor: TensorInfo) -> bool:
    return "int" in tensor.dtype and not is_quantized(tensor)
