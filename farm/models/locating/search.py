"""Finding the first operator that a delegate gets wrong, refuses, or dies at."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from farm.models.execution import Stalled
from farm.models.graph import OperatorInfo
from farm.models.locating.cutting import Cutter, Part
from farm.models.locating.part_runner import PartRunner, Stopped
from farm.models.locating.symptoms import Culprit, Symptom


class Location(Struct, frozen=True):
    culprit: Culprit | None = None
    stopped: str | None = None
    """Why the search ended before it had tried every part."""
    part_error: str | None = None
    """What TFLite said of a part that it could not run. It says nothing of the model."""


def locate(
    part_runner: PartRunner,
    symptom: Symptom,
    suspects: Iterable[OperatorInfo],
    *,
    deepest: int | None = None,
    progress: Callable[[str], None],
) -> Location:
    """Try each suspect alone, then with ever more of what feeds it.

    Every suspect is tried at every depth, since an error can shrink again and escape bisection.
    """
    try:
        for depth, parts in _growing(part_runner.cutter, suspects, deepest):
            how = "alone" if depth == 1 else f"in parts {depth} deep"
            for group in part_runner.groups(parts):
                progress(f"locating: operators {how}, from #{group[0].last.index}")
                if culprit := symptom.first_in(group, part_runner):
                    return Location(culprit)
    except Stopped as why:
        return Location(stopped=str(why), part_error=why.part_error)
    except Stalled:
        return Location(stopped="the device or its link stood still")
    return Location()


def _growing(
    cutter: Cutter, suspects: Iterable[OperatorInfo], deepest: int | None
) -> Iterator[tuple[int, list[Part]]]:
    # One without outputs, such as ASSIGN_VARIABLE, is tried with those that read what it wrote.
    ordered = [each for each in suspects if each.index in cutter.working and each.outputs]
    previous: set[Part] = set()
    depth = 1
    while deepest is None or depth <= deepest:
        parts = [cutter.around(operator, depth) for operator in ordered]
        grown = [part for part in parts if part not in previous]
        if not grown:
            return
        yield depth, grown
        previous, depth = set(parts), depth * 2
