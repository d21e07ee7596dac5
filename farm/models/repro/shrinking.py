"""The smallest part of a model that fails."""

from bisect import bisect_left
from contextlib import suppress

from farm.models.execution import Trial
from farm.models.locating.bench import Bench, Stopped
from farm.models.locating.cutting import Part, working_operators
from farm.models.locating.symptoms import Symptom


def shrink(bench: Bench, part: Part, symptom: Symptom) -> Trial:
    """Drop each operator that the symptom does not need, while the budget lasts."""
    cutter = bench.cutter
    with suppress(Stopped):
        for operator in reversed(part.operators[:-1]):
            if operator.index in cutter.working and operator in part.operators:
                smaller = cutter.without(part, operator)
                if cutter.can_run(smaller) and symptom.first_in([smaller], bench):
                    part = smaller
    return bench.trial(part)


def first_unrunnable(bench: Bench) -> Trial:
    """The operator at which TFLite itself gives up, alone. Raises Stopped."""
    cutter, operators = bench.cutter, working_operators(bench.graph)

    def fails_by(count: int) -> bool:
        part = cutter.part(tensor for each in operators[:count] for tensor in each.outputs)
        if not cutter.can_run(part):
            raise Stopped("the model cannot be cut there")
        [run] = bench.run(bench.executor.reference, [(part, bench.inputs)])
        return run.failure is not None

    first = bisect_left(range(1, len(operators)), True, key=fails_by)
    return bench.trial(cutter.around(operators[first], 1))
