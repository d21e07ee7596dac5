"""Parts of a graph as models of their own."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec import Struct

from farm.models.execution import Array, Trial
from farm.models.graph import Graph, OperatorInfo, pack
from farm.models.state import State
from farm.models.tensors import is_numeric

Values = Mapping[int, Array]
"""Arrays by the index of their tensor in the whole model."""


class Part(Struct, frozen=True):
    """Operators and the tensors at their border, by their indices in the whole model."""

    operators: tuple[OperatorInfo, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def last(self) -> OperatorInfo:
        """The last to compute an output. Only what writes state can come after it."""
        computing = (each for each in reversed(self.operators) if {*each.outputs} & {*self.outputs})
        return next(computing, self.operators[-1])

    @property
    def calls(self) -> bool:
        return any(operator.calls for operator in self.operators)


def working_operators(graph: Graph) -> list[OperatorInfo]:
    """All but those that only prepare constants, such as a DEQUANTIZE of weights."""
    fixed = {tensor.index for tensor in graph.tensors if tensor.constant}
    working = []
    for operator in graph.operators:
        if operator.inputs and fixed.issuperset(operator.inputs):
            fixed.update(operator.outputs)
        else:
            working.append(operator)
    return working


class Cutter:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.state = State(graph)
        self._model = graph.unpack()
        working = working_operators(graph)
        self.working = {operator.index for operator in working}
        # Weights are never a part's inputs: delegates treat constants differently.
        self._flowing = {tensor.index for tensor in graph.inputs}
        self._flowing.update(tensor for operator in working for tensor in operator.outputs)
        # Nor is a handle, which comes along with the operator that uses it.
        self._flowing -= {tensor.index for tensor in graph.tensors if tensor.dtype == "resource"}

    def part(self, outputs: Iterable[int], given: Iterable[int] = ()) -> Part:
        """Only what computes `outputs` from `given`, since a dead branch can crash a delegate."""
        wanted = tuple(dict.fromkeys(outputs))
        operators = self.state.ancestors(wanted, given)
        return Part(tuple(operators), self._border(operators), wanted)

    def around(self, last: OperatorInfo, depth: int) -> Part:
        """An operator alone at depth 1, with those that feed it at depth 2, and so on.

        One that uses a variable is never without those that make and write it.
        """
        inside = edge = self._with_companions([last])
        for _ in range(depth - 1):
            feeders = (feeder for operator in edge for feeder in self._feeders(operator))
            edge = self._with_companions(feeders) - inside
            inside = inside | edge
        return self.part(last.outputs, self._border(inside))

    def without(self, part: Part, operator: OperatorInfo) -> Part:
        """The part with that operator's results given to it."""
        return self.part(part.outputs, (*part.inputs, *operator.outputs))

    def before_last(self, part: Part) -> Part:
        """What computes the inputs of the part's last operator."""
        computed = (t for t in self.around(part.last, 1).inputs if t not in part.inputs)
        return self.part(computed, part.inputs)

    def size(self, part: Part) -> int:
        return sum(operator.index in self.working for operator in part.operators)

    def can_run(self, part: Part) -> bool:
        """Strings, resources and lists cannot cross a part's border."""
        border = (*part.inputs, *part.outputs)
        numeric = all(is_numeric(self.graph.tensors[tensor]) for tensor in border)
        computed = {tensor for operator in part.operators for tensor in operator.outputs}
        return numeric and bool(computed) and computed.issuperset(part.outputs)

    def trial(self, part: Part, values: Values, *later: Values) -> Trial:
        """One invocation for each set of values, as long as the inputs keep their shapes."""

        def fits(others: Values) -> bool:
            return all(others[tensor].shape == values[tensor].shape for tensor in part.inputs)

        first, *rest = (
            [each[t] for t in part.inputs] for each in takewhile(fits, (values, *later))
        )
        return Trial(self._cut(part, values), first, later=rest)

    def model(self, part: Part) -> bytes:
        """With the shapes that the whole model states."""
        return self._cut(part, {})

    def _with_companions(self, operators: Iterable[OperatorInfo]) -> set[OperatorInfo]:
        found, ahead = set(), list(operators)
        while ahead:
            if (operator := ahead.pop()) not in found:
                found.add(operator)
                ahead += self.state.companions(operator)
        return found

    def _feeders(self, operator: OperatorInfo) -> list[OperatorInfo]:
        producers = self.graph.producers
        return [producers[t] for t in operator.inputs if t in self._flowing and t in producers]

    def _border(self, operators: Iterable[OperatorInfo]) -> tuple[int, ...]:
        ordered = sorted(operators, key=lambda operator: operator.index)
        outside = self._flowing - {tensor for each in ordered for tensor in each.outputs}
        return tuple(dict.fromkeys(t for each in ordered for t in each.inputs if t in outside))

    def _cut(self, part: Part, values: Values) -> bytes:
        whole = self._model.subgraphs[0]
        main = schema.SubGraphT()
        main.name = whole.name
        main.operators = [copy.copy(whole.operators[each.index]) for each in part.operators]
        places = {-1: -1}  # An optional input that is left out.
        for operator in main.operators:
            for role in ("inputs", "outputs", "intermediates"):
                if (tensors := getattr(operator, role)) is not None:
                    renumbered = [places.setdefault(int(t), len(places) - 1) for t in tensors]
                    setattr(operator, role, renumbered)
        main.tensors = [copy.copy(whole.tensors[tensor]) for tensor in places if tensor >= 0]
        main.inputs = [places[tensor] for tensor in part.inputs]
        main.outputs = [places[tensor] for tensor in part.outputs]
        for tensor in places.keys() & values.keys():
            main.tensors[places[tensor]].shape = list(values[tensor].shape)

        others = self._model.subgraphs[1:] if part.calls else []
        return pack(self._model_of([main, *map(_editable, others)]))

    def _model_of(self, subgraphs: Sequence[Any]) -> Any:
        """With only the buffers and operator codes that these use, which are renumbered."""
        buffers, codes = {0: 0}, dict[int, int]()
        for subgraph in subgraphs:
            for tensor in subgraph.tensors:
                tensor.buffer = buffers.setdefault(tensor.buffer, len(buffers))
            for operator in subgraph.operators:
                operator.opcodeIndex = codes.setdefault(operator.opcodeIndex, len(codes))
        model = schema.ModelT()
        model.version = self._model.version
        model.subgraphs = list(subgraphs)
        model.operatorCodes = [self._model.operatorCodes[code] for code in codes]
        model.buffers = [self._buffer(index) for index in buffers]
        return model

    def _buffer(self, index: int) -> Any:
        buffer = self._model.buffers[index]
        if not buffer.size:
            return buffer
        inline = schema.BufferT()  # Its data lies behind the flatbuffer, in the same file.
        inline.data = np.frombuffer(self.graph.data, np.uint8, buffer.size, buffer.offset)
        return inline


def _editable(subgraph: Any) -> Any:
    twin = copy.copy(subgraph)
    twin.tensors = [copy.copy(tensor) for tensor in subgraph.tensors or []]
    twin.operators = [copy.copy(operator) for operator in subgraph.operators or []]
    return twin
