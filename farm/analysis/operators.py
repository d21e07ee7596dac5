"""The operators that a delegate left to TFLite, from what it printed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct

from farm.core.backends import unknown_backends
from farm.core.cells import Cell, Variant
from farm.core.results import Flag, Outcome
from farm.core.runs import CellRecord, Run

UNNAMED = "(unnamed)"
"""Before 22.05 Arm NN gives the name of a C++ function, and that of a lambda says nothing."""

_UNKNOWN_TO_DELEGATE = re.compile(r"Operator (\w+) \[\d+\] is not supported by")
_REFUSED_BY_BACKEND = re.compile(
    r"(?<![\w()])(\w+(?:\(\))?): "
    r"(?:not supported by (?:armnn|any specified backend)|backend not registered)"
)
_REASON = re.compile(r"(?<![\w()])(\w+): not supported by armnn: *(\S.*)")
_VISITOR = re.compile(r"Visit(\w+?)(?:Operator)?")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_BYPASSED = re.compile(
    r"Operator DELEGATE \[\d+\] is not supported|is disallowed when graph is immutable"
)
_LAYERS = {
    "ACTIVATION": "ELU GELU HARD_SWISH LEAKY_RELU LOGISTIC RELU RELU6 RELU_N1_TO_1 TANH",
    "ARGMINMAX": "ARG_MAX ARG_MIN",
    "COMPARISON": "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL",
    "ELEMENTWISE_UNARY": "ABS CEIL EXP LOG LOGICAL_NOT NEG RSQRT SIN SQRT",
    "LOGICAL_BINARY": "LOGICAL_AND LOGICAL_OR",
    "NORMALIZATION": "LOCAL_RESPONSE_NORMALIZATION",
    "PAD": "MIRROR_PAD PADV2",
    "POOLING_2D": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "POWER": "POW",
    "REDUCE": "REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
    "RESIZE": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "SPLIT": "SPLIT_V",
    "STACK": "PACK",
    "TRANSPOSE_CONV2D": "TRANSPOSE_CONV",
}
"""Arm NN gives a reason under the name of its own layer, which serves these TFLite operators."""

Column = tuple[str, str, Variant]
"""A backend, a TFLite version and a variant."""


class Refusal(Struct, frozen=True):
    operator: str
    cases: Mapping[Column, int]
    """In how many cases. It is 0 where a log shows the refusal and not whose it was."""
    accepted: Collection[Column] = ()
    """Where a case that shows the refusal elsewhere passed with all of it in the delegate."""


def refused_operators(output: str) -> list[str]:
    if "supported by" not in output and "not registered" not in output:
        return []
    names = [*_UNKNOWN_TO_DELEGATE.findall(output), *_REFUSED_BY_BACKEND.findall(output)]
    return [name for name in dict.fromkeys(map(_operator_name, names)) if name != "DELEGATE"]


def refusal_reasons(output: str, operators: Collection[str]) -> dict[str, str]:
    """Arm NN's first reason for refusing each of these operators, where it gave one."""
    reasons: dict[str, str] = {}
    for name, reason in _REASON.findall(output):
        reasons.setdefault(_key(_operator_name(name)), reason.strip())
    found = {name: reasons.get(_key(name)) or reasons.get(_layer_of(name)) for name in operators}
    return {name: reason for name, reason in found.items() if reason}


def _layer_of(operator: str) -> str:
    layers = (layer for layer, members in _LAYERS.items() if operator in members.split())
    return _key(next(layers, operator))


def was_bypassed(output: str) -> bool:
    """Whether another delegate had taken the graph first."""
    return bool(_BYPASSED.search(output))


def lacked_backend(output: str, backend: str) -> bool:
    """Whether Arm NN did not have this backend. It goes on with any other that was asked for."""
    return backend in unknown_backends(output)


def refusals(run: Run) -> list[Refusal]:
    """By name. Arm NN's CONV2D and TFLite's CONV_2D are one operator."""
    spellings: defaultdict[str, set[str]] = defaultdict(set)
    cases: defaultdict[str, defaultdict[Column, set[str]]] = defaultdict(lambda: defaultdict(set))
    for record in run.cells:
        for name, case_id in _refused_in(record):
            key = _key(name)
            spellings[key].add(name)
            cases[key][_column_of(record.cell)].add(case_id)
    delegated = _delegated_in(run) if cases else {}
    return [
        Refusal(
            max(sorted(spellings[key]), key=len),
            {column: len(ids - {""}) for column, ids in cases[key].items()},
            tuple(
                column
                for column, ids in delegated.items()
                if column not in cases[key] and any(ids & each for each in cases[key].values())
            ),
        )
        for key in sorted(cases)
    ]


def _column_of(cell: Cell) -> Column:
    return cell.backend, cell.tflite, cell.variant


def _delegated_in(run: Run) -> dict[Column, set[str]]:
    ids: defaultdict[Column, set[str]] = defaultdict(set)
    for record in run.cells:
        ids[_column_of(record.cell)].update(
            result.case.id
            for result in record.results
            if result.outcome is Outcome.PASSED and Flag.FALLBACK not in result.flags
        )
    return ids


def _refused_in(record: CellRecord) -> Iterator[tuple[str, str]]:
    for name in refused_operators(record.loose_output):
        yield name, ""
    for result in record.results:
        if details := result.details:
            for name in (*details.get("refused_ops", ()), *details.get("fallback_ops", ())):
                yield name, result.case.id


def _key(operator: str) -> str:
    return operator.replace("_", "")


def _operator_name(printed: str) -> str:
    if printed.endswith("()"):
        return UNNAMED
    if visitor := _VISITOR.fullmatch(printed):
        return _WORD_START.sub("_", visitor[1]).upper()
    return printed.upper()
