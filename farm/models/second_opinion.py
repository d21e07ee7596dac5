"""Whether an operator that differs from TFLite's own is right all the same."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import islice

import numpy as np
from msgspec import Struct

from farm.config import Tolerance
from farm.models.discrete import Choice, is_discrete
from farm.models.execution import Array, Executor, Trial
from farm.models.floats import in_floats
from farm.models.graph import Graph, TensorInfo
from farm.models.rounding import is_nearer, operator_error
from farm.models.tensors import dequantize, is_quantized, quantize

Results = Sequence[Sequence[Array]]
"""An operator's outputs at each invocation."""


class Excuse(Enum):
    TIE = auto()
    """It chose otherwise among equal values."""
    INEXACT_REFERENCE = auto()
    """It is nearer than TFLite to the result in floats."""


class Dispute(Struct, frozen=True, eq=False, dict=True):
    """One operator, to which the delegate and the reference gave different answers."""

    trial: Trial
    got: Results
    want: Results
    tolerance: Tolerance | None

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.trial.model)

    @cached_property
    def questions(self) -> list[Trial]:
        """What the reference is to run, to settle it."""
        graph = self.graph
        if self.tolerance and self.tolerance.steps == 0:  # Only TFLite's very bits will do.
            return []
        is_integer = any(map(is_quantized, graph.tensors))
        twin = in_floats(graph) if is_integer else graph.data
        if twin is None or not (is_integer or self._is_discrete):
            return []
        real = [list(map(dequantize, each, graph.inputs)) for each in self.trial.sequence]
        variants: list[Results] = [real]
        if self._is_discrete:
            if not is_integer:  # A delegate that works in fp16 has ties where floats have none.
                variants.append([list(map(self._in_fp16, each, graph.inputs)) for each in real])
            favouring = Choice(graph).favouring
            variants = [list(map(favouring, each, self.got)) for each in variants]
        return [Trial(twin, first, later=later) for first, *later in variants]

    def excuse(self, answers: Sequence[Results]) -> Excuse | None:
        if any(len(each) < len(self.got) for each in answers):
            return None
        if self._is_discrete:
            alike = (all(map(self._is_the_same_choice, self.got, each)) for each in answers)
            return Excuse.TIE if any(alike) else None
        return Excuse.INEXACT_REFERENCE if any(map(self._is_nearer, answers)) else None

    @property
    def _is_discrete(self) -> bool:
        return is_discrete(self.graph.operators[-1], self.graph)

    def _in_fp16(self, values: Array, tensor: TensorInfo) -> Array:
        if values.dtype != np.float32:
            return values
        with np.errstate(over="ignore"):
            rounded = values.astype(np.float16).astype(np.float32)
        return values if operator_error(rounded, values, tensor, self.tolerance) else rounded

    def _is_the_same_choice(self, got: Sequence[Array], answer: Sequence[Array]) -> bool:
        defined = Choice(self.graph).defined
        return not any(
            operator_error(mine, _stored(real, tensor), tensor, self.tolerance)
            for tensor, mine, real in zip(
                self.graph.outputs, defined(got), defined(answer), strict=True
            )
        )

    def _is_nearer(self, answer: Results) -> bool:
        for outputs in zip(self.got, self.want, answer, strict=False):
            for tensor, got, want, real in zip(self.graph.outputs, *outputs, strict=True):
                if not operator_error(got, want, tensor, self.tolerance):
                    continue
                if np.isnan(real).any() or not is_nearer(got, want, _stored(real, tensor), tensor):
                    return False
        return True


def second_opinions(disputes: Sequence[Dispute], executor: Executor) -> Iterator[Excuse | None]:
    """One for each. None where the delegate is wrong, or cannot be shown to be right."""
    trials = [trial for dispute in disputes for trial in dispute.questions]
    runs = iter(list(executor.reference(trials)) if trials else [])
    for dispute in disputes:
        its_own = islice(runs, len(dispute.questions))
        yield dispute.excuse([run.sequence for run in its_own if not run.failure])


def _stored(real: Array, tensor: TensorInfo) -> Array:
    return quantize(np.nan_to_num(real), tensor) if is_quantized(tensor) else real
