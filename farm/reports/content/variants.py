"""Which variants are usable with which TFLite: the whole matrix in one small table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from farm.analysis.usability import Usability
from farm.core.cells import Cell, Variant
from farm.reports.content.grids import NOTHING, VERDICTS, Entry
from farm.reports.wording import Tone

TITLE = "Which variants are usable"

_LONGEST_PLACE = 24
_WORST_FIRST = (
    Usability.NOT_USABLE,
    Usability.UNPROVEN,
    Usability.KNOWN_FAILURES,
    Usability.UNTESTED,
)
_BRIEF = VERDICTS | {Usability.KNOWN_FAILURES: Entry("known failures", Tone.KNOWN)}


class VariantRow(Struct, frozen=True):
    variant: Variant
    answers: Sequence[Sequence[Entry]]
    """For each version, such as "NOT USABLE", "on GpuAcc", "usable elsewhere"."""

    @property
    def labels(self) -> list[str]:
        return [value for _, value in self.variant]


def variant_rows(answers: Mapping[Cell, Usability], versions: Sequence[str]) -> list[VariantRow]:
    """None for a run without axes."""
    cells: defaultdict[tuple[Variant, str], dict[Cell, Usability]] = defaultdict(dict)
    for cell, usability in answers.items():
        cells[cell.variant, cell.tflite][cell] = usability
    return [
        VariantRow(variant, [[*_answer(cells[variant, each])] or [NOTHING] for each in versions])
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
        yield Entry(_where([cell for cell in cells if cells[cell] is usability], [*cells]))
    if Usability.USABLE in found:
        yield Entry("usable elsewhere", Tone.GOOD)


def _where(some: Sequence[Cell], cells: Sequence[Cell]) -> str:
    """By the fewest names that mean just these cells. Failing that, by their number."""
    for keys in (["backend"], ["target"], ["target", "backend"]):
        names = {key: _distinct(cell.names[key] for cell in some) for key in keys}
        meant = [cell for cell in cells if all(cell.names[key] in names[key] for key in keys)]
        words = " ".join(["on", *map("/".join, names.values())])
        if len(meant) == len(some) and len(words) <= _LONGEST_PLACE:
            return words
    return f"in {len(some)} of {len(cells)} cells"


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
