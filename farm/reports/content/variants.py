"""Which variants are usable with which TFLite: the whole matrix in one small table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from farm.analysis.usability import Usability
from farm.analysis.variants import Axes
from farm.core.cells import Cell, Variant
from farm.reports.content.grids import NOTHING, VERDICTS, Entry
from farm.reports.wording import Tone

TITLE = "Which variants are usable"

_LONGEST_NAMES = 20
_WORST_FIRST = (
    Usability.NOT_USABLE,
    Usability.UNPROVEN,
    Usability.KNOWN_FAILURES,
    Usability.UNTESTED,
)
_BRIEF = VERDICTS | {Usability.KNOWN_FAILURES: Entry("known failures", Tone.KNOWN)}


class VariantRow(Struct, frozen=True):
    variant: Variant
    labels: Sequence[str]
    """Its values, in the order of the run's axes."""
    answers: Sequence[Sequence[Entry]]
    """For each version, such as "NOT USABLE", "on GpuAcc", "usable elsewhere"."""


def variant_rows(
    answers: Mapping[Cell, Usability], versions: Sequence[str], axes: Axes
) -> list[VariantRow]:
    """None for a run without axes."""
    cells: defaultdict[tuple[Variant, str], dict[Cell, Usability]] = defaultdict(dict)
    for cell, usability in answers.items():
        cells[cell.variant, cell.tflite][cell] = usability
    return [
        VariantRow(
            variant,
            [dict(variant)[axis] for axis in axes],
            [[*_answer(cells[variant, each])] or [NOTHING] for each in versions],
        )
        for variant in dict.fromkeys(cell.variant for cell in answers)
        if variant
    ]


def _answer(cells: Mapping[Cell, Usability]) -> Iterator[Entry]:
    found = set(cells.values())
    if len(found) == 1:
        yield _BRIEF[found.pop()]
        return
    for usability in (each for each in _WORST_FIRST if each in found):
        yield _BRIEF[usability]
        yield from map(Entry, _where([c for c in cells if cells[c] is usability], [*cells]))
    if Usability.USABLE in found:
        yield Entry("usable elsewhere", Tone.GOOD)


def _where(some: Sequence[Cell], cells: Sequence[Cell]) -> list[str]:
    """By the fewest names that mean just these cells. Failing that, by their number."""
    for keys in (["backend"], ["target"], ["target", "backend"]):
        names = {key: _distinct(cell.names[key] for cell in some) for key in keys}
        meant = [cell for cell in cells if all(cell.names[key] in names[key] for key in keys)]
        lines = [*map("/".join, names.values())]
        if len(meant) == len(some) and max(map(len, lines)) <= _LONGEST_NAMES:
            return [f"on {lines[0]}", *lines[1:]]
    return [f"in {len(some)} of {len(cells)} cells"]


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
