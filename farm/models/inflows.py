"""Judging a model piece by piece, around operators whose results cannot be held to TFLite's.

After a near tie in a detector, all that follows may differ. So the delegate runs the model once
more, and shows what flows into and out of such operators. Each of those is held to what TFLite
makes of the same inputs. The rest is held to what TFLite makes of the delegate's choices.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from farm.config import Tolerance
from farm.models.compare import compare
from farm.models.execution import Execution
from farm.models.findings import Comparison, named
from farm.models.graph import OperatorInfo
from farm.models.locating.cutting import Part, Values
from farm.models.locating.part_runner import PartRunner, with_outputs
from farm.models.rounding import operator_error
from farm.models.second_opinion import Dispute, Results, second_opinions
from farm.models.subject import Subject

_REFERENCE = "TFLite's own"


class Pieces(Struct, frozen=True):
    comparisons: list[Comparison]
    """Of what flows into the operators, and of the outputs that they do not write themselves."""
    mistakes: list[Comparison]
    """Results of the operators that are wrong for what flowed into them."""


def judge_around(
    operators: Sequence[OperatorInfo], subject: Subject, run: Execution, part_runner: PartRunner
) -> Pieces | None:
    """None where the pieces do not run. `run` is the delegate's, of the whole model."""
    graph, cutter = subject.graph, part_runner.cutter
    alone = [cutter.around(operator, 1) for operator in operators]
    results = [tensor for part in alone for tensor in part.outputs]
    places = {tensor.index: "" for tensor in graph.outputs}
    for part in alone:
        for index in part.inputs:
            places.setdefault(index, f"What flows into {named(part.last)}")
    places = {tensor: place for tensor, place in places.items() if tensor in graph.producers}

    values = _under_the_delegate(cutter.part([*places, *results]), run, part_runner)
    if values is None:
        return None
    rest = cutter.part((tensor for tensor in places if tensor not in results), results)
    wanted = _in_the_reference([*alone, rest] if rest.outputs else alone, values, part_runner)
    if wanted is None:
        return None

    comparisons = []
    for invocation, (got, outputs) in enumerate(zip(values, wanted.get(rest, ()), strict=False), 1):
        for index, want in zip(rest.outputs, outputs, strict=True):
            tensor, tolerance = graph.tensors[index], subject.tolerance_of(index)
            position = graph.outputs.index(tensor) if tensor in graph.outputs else -1 - index
            difference = compare(got[index], want, tensor, tolerance)
            comparisons.append(
                Comparison(
                    position, tensor, tolerance, difference, _REFERENCE, invocation, places[index]
                )
            )
    return Pieces(comparisons, list(_mistakes(alone, values, wanted, subject, part_runner)))


def _under_the_delegate(
    opened: Part, whole: Execution, part_runner: PartRunner
) -> Sequence[Values] | None:
    """The outputs are still the whole model's, since showing more tensors can hide a fault."""
    if not part_runner.cutter.can_run(opened):
        return None
    [run] = part_runner.run(part_runner.executor.delegated, [(opened, part_runner.inputs)])
    if run.failure or len(run.sequence) < len(part_runner.inputs):
        return None
    indices = [tensor.index for tensor in part_runner.graph.outputs]
    return [
        {**each, **dict(zip(indices, outputs, strict=True))}
        for each, outputs in zip(
            with_outputs(part_runner.inputs, opened, run), whole.sequence, strict=False
        )
    ]


def _in_the_reference(
    parts: Sequence[Part], values: Sequence[Values], part_runner: PartRunner
) -> Mapping[Part, Results] | None:
    if not all(map(part_runner.cutter.can_run, parts)):
        return None
    jobs: list[tuple[Part, Sequence[Values]]] = []
    for part in parts:
        shapes = {tuple(each[tensor].shape for tensor in part.inputs) for each in values}
        if len(shapes) == 1:
            jobs.append((part, values))
        elif part_runner.cutter.state.users:
            return None
        else:  # How many values WHERE picks, say, differs from one invocation to the next.
            jobs += [(part, [each]) for each in values]
    wanted: dict[Part, Results] = {}
    runs = list(part_runner.run(part_runner.executor.reference, jobs))
    for (part, given), run in zip(jobs, runs, strict=True):
        if run.failure or len(run.sequence) < len(given):
            return None
        wanted[part] = [*wanted.get(part, ()), *run.sequence]
    return wanted


def _mistakes(
    alone: Sequence[Part],
    values: Sequence[Values],
    wanted: Mapping[Part, Results],
    subject: Subject,
    part_runner: PartRunner,
) -> Iterator[Comparison]:
    disputes = {}
    for part in alone:
        got = [[each[tensor] for tensor in part.outputs] for each in values]
        tolerance = subject.tolerance_of(part.outputs[0])
        if first := next(_errors(part, got, wanted[part], tolerance, subject), None):
            trial = part_runner.cutter.trial(part, *values)
            disputes[first] = Dispute(trial, got, wanted[part], tolerance)
    excuses = second_opinions(list(disputes.values()), part_runner.executor)
    return (first for first, excuse in zip(disputes, excuses, strict=True) if not excuse)


def _errors(
    part: Part, got: Results, wanted: Results, tolerance: Tolerance | None, subject: Subject
) -> Iterator[Comparison]:
    place, against = f"A result of {named(part.last)}", f"{_REFERENCE} for the same inputs"
    for invocation, pair in enumerate(zip(got, wanted, strict=True), 1):
        for index, mine, want in zip(part.outputs, *pair, strict=True):
            tensor = subject.graph.tensors[index]
            if error := operator_error(mine, want, tensor, tolerance):
                yield Comparison(-1 - index, tensor, tolerance, error, against, invocation, place)
