"""The matrix, and the answer that it gives: which versions are usable, and if not, why."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.groups import Group
from farm.analysis.usability import CellAnswer, Usability, answer_for
from farm.analysis.variants import Axes, Block, alike, axes_of, narrowing
from farm.analysis.versions import rows_of, versions_of
from farm.core.cells import Variant
from farm.core.results import Flag, Outcome
from farm.core.runs import LEFT_OUT, CellRecord, CellStatus, Run
from farm.core.words import at_most, plural
from farm.reports.content.grids import NOTHING, VERDICTS, Entry, axis_labels
from farm.reports.content.variants import VariantRow, variant_rows
from farm.reports.stacks import site_note
from farm.reports.wording import Tone, blame_note, tally_cells, with_variants

_CAUSES_NAMED = 3
_END_OF_CLAUSE = re.compile(r"[:.](?: |$)")
_PARTIAL_NOTE = "A partial cell is from a log that counts all its cases and names only some."
_FALLBACK_NOTE = "Fell back: passes that ran partly or wholly in TFLite, and not in the delegate."


class MatrixCell(Struct, frozen=True):
    record: CellRecord
    usability: Usability
    verdict: Entry
    reasons: tuple[str, ...]
    """None where it is simply usable."""
    counts: Sequence[Entry]
    """Such as "85 passed", "3 fell back", "143 FAILED", "partial". Bad news is in capitals."""
    warnings: Sequence[str]

    @property
    def why(self) -> str:
        return "; ".join(self.reasons)


class Statement(Struct, frozen=True):
    """The versions for which the answer is the same."""

    versions: Sequence[str]
    verdict: Entry
    reasons: Sequence[str]

    @property
    def why(self) -> str:
        return "; ".join(self.reasons)


class Row(Struct, frozen=True):
    """Variants of which the same is to be said share one, with the cells of the first."""

    target: str
    backend: str
    variants: Block
    """Only the axes of which it does not have every value."""
    labels: Sequence[str]
    """One for each of the matrix's axes, such as "fp16" or "each"."""
    cells: Sequence[MatrixCell | None]
    """One for each of the matrix's versions. None where it was not planned or is empty."""
    answer: Sequence[Statement]
    """The usable versions first."""


class Matrix(Struct, frozen=True):
    versions: Sequence[str]
    axes: Axes
    rows: Sequence[Row]
    """Variants share one where their counts are the same."""
    answers: Sequence[Row]
    """Variants share one where they have one answer. With axes, so do targets and backends."""
    variants: Sequence[VariantRow]
    notes: Sequence[str]
    """What the less plain words in the cells mean."""
    warnings: Sequence[str]
    """Those of all the cells, each with its place."""
    left_out: Sequence[str] = ()
    """The cases for backends that a target lacks. They are among the `notes` too."""


_ByVariant = dict[Variant, dict[str, MatrixCell]]
"""The cells of one target and backend, by variant and then by version."""


def matrix_of(run: Run) -> Matrix:
    versions, axes = versions_of(run), axes_of(record.cell for record in run.cells)
    places: defaultdict[tuple[str, str], _ByVariant] = defaultdict(dict)
    for (target, backend, variant), records in rows_of(run).items():
        places[target, backend][variant] = {
            record.cell.tflite: _cell(answer_for(record, run))
            for record in records
            if record.status is not CellStatus.EMPTY
        }

    def row(place: tuple[str, str], block: Block) -> Row:
        cells = places[place][tuple((axis, values[0]) for axis, values in block)]
        named, labels = narrowing(block, axes), axis_labels(block, axes)
        return Row(*place, named, labels, [*map(cells.get, versions)], _statements(cells))

    rows = [row(place, each) for place, its in places.items() for each in _same_counts(its, axes)]
    answers = [row(place, each) for place, its in places.items() for each in _same_answers(its)]
    if axes:
        answers = _sharing("target", _sharing("backend", answers))
    shown = [cell for its in places.values() for cells in its.values() for cell in cells.values()]
    variants = variant_rows({cell.record.cell: cell.usability for cell in shown}, versions, axes)
    notes = []
    if any(fallback_count(cell.record) for cell in shown):
        notes.append(_FALLBACK_NOTE)
    if any(cell.record.partial for cell in shown):
        notes.append(_PARTIAL_NOTE)
    left_out = [
        f"Cases left out of {binary} on {record.cell.target}: {counts}."
        for record in run.cells
        for binary, counts in record.observed_by_binary(LEFT_OUT).items()
    ]
    left_out = list(dict.fromkeys(left_out))
    notes += left_out
    return Matrix(versions, axes, rows, answers, variants, notes, _warnings(shown, axes), left_out)


def fallback_count(record: CellRecord) -> int:
    return sum(Flag.FALLBACK in r.flags and r.outcome is Outcome.PASSED for r in record.results)


def _same_answers(variants: _ByVariant) -> list[Block]:
    answers = (
        (variant, tuple((version, each.usability, each.reasons) for version, each in cells.items()))
        for variant, cells in variants.items()
    )
    return [block for block, _ in alike(answers)]


def _sharing(name: Literal["target", "backend"], rows: Sequence[Row]) -> list[Row]:
    """Rows that give the same answer and differ only in this become one, as "CpuRef/CpuAcc"."""
    same: defaultdict[object, list[Row]] = defaultdict(list)
    for row in rows:
        other = row.backend if name == "target" else row.target
        same[other, row.variants, *row.answer].append(row)
    return [
        replace(its[0], **{name: "/".join(getattr(row, name) for row in its)})
        for its in same.values()
    ]


def _same_counts(variants: _ByVariant, axes: Axes) -> Iterator[Block]:
    """A block has one value of an axis or all, so that a filter can pick out just its results."""

    def look(cell: MatrixCell) -> tuple[object, ...]:
        return (cell.record.cell.tflite, cell.usability, bool(cell.warnings), *cell.counts)

    looks = ((variant, tuple(map(look, cells.values()))) for variant, cells in variants.items())
    for block, _ in alike(looks):
        named = dict(narrowing(block, axes))
        choices = (
            [(axis, (value,)) for value in values] if axis in named else [(axis, values)]
            for axis, values in block
        )
        yield from product(*choices)


def _cell(answer: CellAnswer) -> MatrixCell:
    record, usability = answer.record, answer.usability
    counts = list(_counts(record)) or [NOTHING]
    reasons = tuple(_reasons(answer))
    return MatrixCell(record, usability, VERDICTS[usability], reasons, counts, answer.warnings)


def _counts(record: CellRecord) -> Iterator[Entry]:
    for count, each in tally_cells([record]):
        yield Entry(f"{count} {each.words.upper() if each.alarming else each.words}", each.tone)
        if each.tone is Tone.GOOD and (fallen := fallback_count(record)):
            yield Entry(f"({fallen} fell back)", Tone.DOUBTFUL)
    if not record.listed:
        yield Entry("? NOT RUN", Tone.DOUBTFUL)
    if record.partial:
        yield Entry("(partial)", Tone.QUIET)


def _reasons(answer: CellAnswer) -> Iterator[str]:
    record = answer.record
    new = [group for group in answer.groups if not group.known]
    yield from at_most([*map(_because, new or answer.groups)], _CAUSES_NAMED)
    if unnamed := record.unnamed_failures:
        yield f"{plural(unnamed, 'failure')} that the log does not name"
    if record.status.is_unfinished:
        not_run = (each for each in record.results if each.outcome is Outcome.NOT_RUN)
        causes = [each.cause for each in answer.problems]
        causes = causes or [each.cause for each in not_run if each.cause]
        what = "nothing ran" if record.status is CellStatus.NOT_RUN else "not everything ran"
        yield f"{what} ({', '.join(dict.fromkeys(causes))})" if causes else what
    elif not record.counts[Outcome.PASSED] and not new:
        yield "nothing passed" if answer.groups else "every case was skipped"
    if not answer.warnings and 0 < fallback_count(record) == record.counts[Outcome.PASSED]:
        yield "every pass ran partly or wholly in TFLite"
    for warning in answer.warnings:
        yield warning[0].lower() + _END_OF_CLAUSE.split(warning[1:], maxsplit=1)[0]


def _because(group: Group) -> str:
    count = plural(len(group.results), "known failure" if group.known else "failure")
    cause = f"from {group.cause.id}" if group.cause else "of no known cause"
    return f"{count} {cause}{site_note(group.site)}{blame_note(group.blame)}"


def _statements(cells: Mapping[str, MatrixCell]) -> list[Statement]:
    same: defaultdict[tuple[Usability, tuple[str, ...]], list[str]] = defaultdict(list)
    for version, cell in cells.items():
        same[cell.usability, cell.reasons].append(version)
    return [
        Statement(tuple(same[usability, reasons]), VERDICTS[usability], reasons)
        for usability, reasons in sorted(same, key=lambda key: list(Usability).index(key[0]))
    ]


def _warnings(cells: Sequence[MatrixCell], axes: Axes) -> list[str]:
    backends: defaultdict[tuple[Variant, str, str], list[str]] = defaultdict(list)
    for each in cells:
        cell = each.record.cell
        for warning in each.warnings:
            backends[cell.variant, f"{cell.target} {cell.tflite}", warning].append(cell.backend)
    placed = (
        (variant, (f"{place} {', '.join(its)}", warning))
        for (variant, place, warning), its in backends.items()
    )
    return [
        f"{with_variants(place, narrowing(block, axes))}: {warning}"
        for block, (place, warning) in alike(placed)
    ]
