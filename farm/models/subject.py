"""A model as it is put to the test: its inputs, and what its outputs are held to."""

from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec import Struct

from farm.config import Tolerance
from farm.models.bundle import ModelBundle
from farm.models.compare import compare
from farm.models.execution import Array, Execution, Later
from farm.models.findings import Comparison
from farm.models.graph import Graph
from farm.models.sequences import sequence_length


class Subject(Struct, frozen=True, eq=False):
    """A model, and what is asked of it. Outputs go by their position."""

    graph: Graph
    inputs: Sequence[Array]
    tolerances: Sequence[Tolerance | None]
    expected: Mapping[int, Array] = {}
    min_delegated: float = 0.0
    later: Later = ()
    required: int | None = None
    """How many invocations were asked for, by default all. The rest are of farm's own choosing."""

    @classmethod
    def of(cls, model: ModelBundle, tolerance: Tolerance | None) -> "Subject":
        positions = range(len(model.graph.outputs))
        tolerances = [model.tolerances.get(position, tolerance) for position in positions]
        required = model.given_invocations
        later = model.later_inputs(max(required, sequence_length(model.graph)))
        graph, share = model.graph, model.min_delegated
        return cls(graph, model.inputs, tolerances, model.expected, share, later, required)

    def tolerance_of(self, tensor: int) -> Tolerance | None:
        """An output's own, or else that of the first output which the tensor leads to."""
        if len(set(self.tolerances)) == 1:
            return self.tolerances[0]
        pairs = list(zip(self.graph.outputs, self.tolerances, strict=True))
        producer = self.graph.producers.get(tensor)
        own = (tolerance for output, tolerance in pairs if output.index == tensor)
        led_to = (
            tolerance
            for output, tolerance in pairs
            if producer in self.graph.ancestors([output.index])
        )
        return next(chain(own, led_to), None)

    def compare(
        self, run: Execution, wanted: Mapping[int, Array], name: str, invocation: int = 1
    ) -> list[Comparison]:
        outputs = run.sequence[invocation - 1]
        comparisons = []
        for position, want in wanted.items():
            tensor, tolerance = self.graph.outputs[position], self.tolerances[position]
            difference = compare(outputs[position], want, tensor, tolerance)
            comparisons.append(
                Comparison(position, tensor, tolerance, difference, name, invocation)
            )
        return comparisons

    def compare_sequences(self, run: Execution, reference: Execution) -> list[Comparison]:
        """Every invocation that both made."""
        comparisons = []
        for invocation, wanted in enumerate(reference.sequence[: len(run.sequence)], 1):
            comparisons += self.compare(run, dict(enumerate(wanted)), "TFLite's own", invocation)
        return comparisons
