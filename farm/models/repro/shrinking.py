"""The smallest part of a model that fails."""

from bisect import bisect_left
from contextlib import suppress

from farm.models.execution import Trial
from farm.models.locating.cutting import Part, working_operators
from farm.models.locating.part_runner import PartRunner, Stopped
from farm.models.locating.symptoms import Symptom


def shrink(part_runner: PartRunner, part: Part, symptom: Symptom) -> Trial:
    """Drop each operator that the symptom does not need, while the budget lasts."""
    cutter = part_runner.cutter
    with suppress(Stopped):
        for operator in reversed(part.operators):
            if operator.index in cutter.working and operator in part.operators:
                smaller = cutter.without(part, operator)
                if smaller == part or not cutter.can_run(smaller):
                    continue
                if symptom.first_in([smaller], part_runner):
                    part = smaller
    return part_runner.trial(part)


def first_unrunnable(part_runner: PartRunner) -> Trial:
    """The operator at which TFLite itself gives up, alone. Raises Stopped."""
    cutter, tensors = part_runner.cutter, part_runner.graph.tensors
    operators = [
        each
        for each in working_operators(part_runner.graph)
        if any(tensors[tensor].dtype != "resource" for tensor in each.outputs)
    ]
    if not operators:
        raise Stopped("no operator can run on its own")

    def fails_by(count: int) -> bool:
        outputs = (tensor for each in operators[:count] for tensor in each.outputs)
        part = cutter.part(tensor for tensor in outputs if tensors[tensor].dtype != "resource")
        if not cutter.can_run(part):
            raise Stopped("the model cannot be cut there")
        [run] = part_runner.run(part_runner.executor.reference, [(part, part_runner.inputs)])
        return run.failure is not None

    first = bisect_left(range(1, len(operators)), True, key=fails_by)
    return part_runner.trial(cutter.around(operators[first], 1))
