"""Running parts of one model, in groups and within a budget."""

import math
import time
from collections.abc import Generator, Iterable, Iterator, Sequence

from farm.models.execution import Array, Execution, Executor, Later, Side, Trial
from farm.models.graph import Graph
from farm.models.locating.cutting import Cutter, Part, Values

# A group shares a process, and is in memory at once.
_GROUP_PARTS = 64
_GROUP_ELEMENTS = 16_000_000


class Stopped(Exception):
    """Parts cannot be tried any further. The message says why, as a clause."""

    def __init__(self, why: str, part_error: str | None = None) -> None:
        super().__init__(why)
        self.part_error = part_error
        """Kept out of the message, where it would be taken for the model's own error."""


class PartRunner:
    def __init__(
        self,
        graph: Graph,
        inputs: Sequence[Array],
        executor: Executor,
        budget: float,
        later: Later = (),
    ) -> None:
        self._deadline = time.monotonic() + budget
        self._budget = budget
        indices = [tensor.index for tensor in graph.inputs]
        self.inputs = [dict(zip(indices, each, strict=True)) for each in (inputs, *later)]
        """For each invocation."""
        self.graph = graph
        self.executor = executor
        self.cutter = Cutter(graph)
        self.trials = 0

    def allow(self, seconds: float) -> None:
        """Time beyond the budget, unless that is none."""
        if self._budget:
            self._deadline += seconds

    def groups(self, parts: Iterable[Part]) -> Iterator[list[Part]]:
        group: list[Part] = []
        elements = 0
        for part in filter(self.cutter.can_run, parts):
            group.append(part)
            elements += self._elements(part)
            if len(group) == _GROUP_PARTS or elements >= _GROUP_ELEMENTS:
                yield group
                group, elements = [], 0
        if group:
            yield group

    def values(self, parts: Iterable[Part]) -> Sequence[Values]:
        """What the reference has at these parts' borders in the whole model, at each invocation."""
        self._check_budget()
        return self._values({tensor for part in parts for tensor in (*part.inputs, *part.outputs)})

    def trial(self, part: Part) -> Trial:
        """The part on the reference's inputs. It is made even once the budget has run out."""
        return self.cutter.trial(part, *self._values(set(part.inputs)))

    def _values(self, tensors: set[int]) -> Sequence[Values]:
        source = self.cutter.part(sorted(tensors - self.inputs[0].keys()))
        if not source.operators:
            return self.inputs
        [run] = self.executor.reference([self.cutter.trial(source, *self.inputs)])
        if run.failure:
            raise Stopped("farm cut a part that does not run on its own", run.failure.reason)
        return with_outputs(self.inputs, source, run)

    def run(
        self, side: Side, jobs: Iterable[tuple[Part, Sequence[Values]]]
    ) -> Generator[Execution]:
        """Close it to give up the rest."""
        trials = []
        for part, values in jobs:
            self._check_budget()
            trials.append(self.cutter.trial(part, *values))
        if not trials:
            return
        runs = side(trials)
        try:
            for _ in trials:
                self._check_budget()
                self.trials += 1
                yield next(runs)
            next(runs, None)  # Lets the runner end by itself.
        finally:
            if isinstance(runs, Generator):
                runs.close()

    def _check_budget(self) -> None:
        if time.monotonic() >= self._deadline:
            raise Stopped(f"its budget of {self._budget:g} s ran out (`locate` sets it)")

    def _elements(self, part: Part) -> int:
        tensors = self.graph.tensors
        weights = {t for each in part.operators for t in each.inputs if tensors[t].constant}
        flowing = sum(math.prod(tensors[t].shape) for t in {*part.inputs, *part.outputs})
        return flowing * len(self.inputs) + sum(math.prod(tensors[t].shape) for t in weights)


def with_outputs(values: Sequence[Values], part: Part, run: Execution) -> list[Values]:
    """The values with the part's own results, for each invocation that it ran."""
    return [
        {**each, **dict(zip(part.outputs, outputs, strict=True))}
        for each, outputs in zip(values, run.sequence, strict=False)
    ]
