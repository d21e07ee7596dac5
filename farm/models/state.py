"""What a model keeps from one invocation to the next, and which operators share it."""

from collections.abc import Iterable

from ai_edge_litert import schema_py_generated as schema

from farm.models.graph import Graph, OperatorInfo

_READERS = ("READ_VARIABLE", "HASHTABLE_FIND", "HASHTABLE_SIZE")
_ANY_RESOURCE = "any"
"""Stands for a table, or for a variable whose name the main subgraph does not show."""


class State:
    """State lies in variable tensors, as an LSTM's does, or in resources that have handles."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._hidden = _has_hidden_state(graph)
        self._tensors = {each: self._tensors_of(each) for each in graph.operators}
        self._resources = {each: self._resources_of(each) for each in graph.operators}
        self.users = [
            each for each in graph.operators if self._tensors[each] or self._resources[each]
        ]
        """The operators that read or write state."""

    def companions(self, operator: OperatorInfo) -> list[OperatorInfo]:
        """Those without which its state would not be what it is in the whole model."""
        if not (self._tensors[operator] or self._resources[operator]):
            return []
        graph = self._graph
        handles = (t for t in operator.inputs if graph.tensors[t].dtype == "resource")
        found = [graph.producers[t] for t in handles if t in graph.producers]
        if self._resources[operator]:
            found += [each for each in graph.operators if each.name == "CALL_ONCE"]
        return found + [each for each in self.sharing(operator) if each.name not in _READERS]

    def sharing(self, operator: OperatorInfo) -> list[OperatorInfo]:
        """Those that may use the same state, itself among them."""
        tensors, resources = self._tensors[operator], self._resources[operator]

        def shares(other: OperatorInfo) -> bool:
            theirs = self._resources[other]
            if resources and theirs and _ANY_RESOURCE in resources | theirs:
                return True
            return bool(tensors & self._tensors[other] or resources & theirs)

        return list(filter(shares, self.users))

    def ancestors(self, outputs: Iterable[int], given: Iterable[int] = ()) -> list[OperatorInfo]:
        """As the graph's, with those that reach these tensors through an earlier invocation."""
        producers = self._graph.producers
        known, found = set(given), set[OperatorInfo]()

        def feeding(tensors: Iterable[int]) -> list[OperatorInfo]:
            return [producers[t] for t in tensors if t in producers and t not in known]

        ahead = feeding(outputs)
        while ahead:
            operator = ahead.pop()
            if operator not in found:
                found.add(operator)
                ahead += feeding(operator.inputs) + self.companions(operator)
        return sorted(found, key=lambda operator: operator.index)

    def _tensors_of(self, operator: OperatorInfo) -> set[int]:
        used = (*operator.inputs, *operator.outputs)
        return {tensor for tensor in used if self._graph.tensors[tensor].variable}

    def _resources_of(self, operator: OperatorInfo) -> set[str]:
        if self._hidden and operator.calls and operator.name != "CALL_ONCE":
            return {_ANY_RESOURCE}
        graph = self._graph
        handles = (
            graph.producers.get(t) for t in operator.inputs if graph.tensors[t].dtype == "resource"
        )
        return {(handle and handle.resource) or _ANY_RESOURCE for handle in handles}


def _has_hidden_state(graph: Graph) -> bool:
    """Whether a subgraph, such as a WHILE's body, may use state. Initialising it does not count."""
    if not any(each.calls and each.name != "CALL_ONCE" for each in graph.operators):
        return False
    subgraphs = graph.unpack().subgraphs
    skipped = {0, *initialisers(subgraphs[0].operators)}
    return any(
        tensor.isVariable or tensor.type == schema.TensorType.RESOURCE
        for index, subgraph in enumerate(subgraphs)
        if index not in skipped
        for tensor in subgraph.tensors or []
    )


def initialisers(operators: Iterable[schema.OperatorT]) -> list[int]:
    """The subgraphs that the CALL_ONCE operators among these run."""
    options = (operator.builtinOptions for operator in operators)
    return [each.initSubgraphIndex for each in options if isinstance(each, schema.CallOnceOptionsT)]
