"""What changes from each TFLite version to the next, and from each value of an axis."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.groups import cause_id_of
from farm.analysis.variants import Axes, axes_of, without
from farm.analysis.versions import Step, steps, steps_along, version_order
from farm.core.cells import Cell
from farm.core.results import Result
from farm.core.runs import Run
from farm.core.words import at_most, listed, plural
from farm.reports.wording import Tone, places_of

_CAUSES_NAMED = 3


class Movement(Struct, frozen=True):
    words: str
    """Such as "2 cases broke (tflite-kernel-failed)"."""
    tone: Tone
    cases: Sequence[str]


_NO_CHANGE = Movement("no change", Tone.QUIET, ())


class VersionChange(Struct, frozen=True):
    heading: str
    """Such as "2.5 to 2.7 on rpi4 CpuAcc"."""
    movements: Sequence[Movement]
    """Never empty: where nothing changes, one says so."""
    changed: bool


_Story = tuple[str, str, tuple[Movement, ...]]
"""From what, to what, and what that does."""


def changes_of(run: Run) -> list[VersionChange]:
    """Oldest first. Rows of the matrix that change in just the same way share an entry."""
    axes = axes_of(record.cell for record in run.cells)
    stories = [
        *_by_version(run, axes),
        *(each for axis in axes for each in _along(axis, run, axes)),
    ]
    return [
        VersionChange(f"{old} to {new} on {where}", movements or [_NO_CHANGE], bool(movements))
        for (old, new, movements), where in stories
    ]


def _by_version(run: Run, axes: Axes) -> Iterator[tuple[_Story, str]]:
    rows: defaultdict[_Story, list[Cell]] = defaultdict(list)
    for step in sorted(steps(run), key=lambda step: version_order(step.after.tflite)):
        old, new = step.before.tflite, step.after.tflite
        rows[old, new, tuple(_movements(step, old, new))].append(replace(step.after, tflite=""))
    for story, its in rows.items():
        if axes:
            yield story, " and ".join(places_of(its, axes))
        else:
            yield story, listed([f"{row.target} {row.backend}" for row in its])


def _along(axis: str, run: Run, axes: Axes) -> Iterator[tuple[_Story, str]]:
    cells: defaultdict[_Story, list[Cell]] = defaultdict(list)
    for step in steps_along(axis, run):
        old, new = (f"{axis}={dict(cell.variant)[axis]}" for cell in (step.before, step.after))
        cells[old, new, tuple(_movements(step, old, new))].append(without(axis, step.after))
    for story, its in cells.items():
        yield story, " and ".join(places_of(its, axes))


def _movements(step: Step, old: str, new: str) -> Iterator[Movement]:
    for results, words, tone in (
        (step.broken, "broke", Tone.BAD),
        (step.fixed, "went from failing to passing", Tone.GOOD),
        (step.altered, f"failed on both, in another way on {new}", Tone.DOUBTFUL),
        (step.only_after, f"failed on {new}, with no verdict on {old}", Tone.DOUBTFUL),
        (step.only_before, f"failed on {old}, with no verdict on {new}", Tone.DOUBTFUL),
        (step.added, f"only in {new}", Tone.PLAIN),
        (step.removed, f"only in {old}", Tone.PLAIN),
    ):
        if results:
            count = plural(len(results), "case")
            names = tuple(str(result.case) for result in results)
            yield Movement(f"{count} {words}{_causes(results)}", tone, names)


def _causes(results: Sequence[Result]) -> str:
    counts = Counter(filter(None, (cause_id_of(r) for r in results if r.outcome.is_failure)))
    named = [
        cause if count == len(results) else f"{count} {cause}"
        for cause, count in counts.most_common()
    ]
    return f" ({', '.join(at_most(named, _CAUSES_NAMED))})" if named else ""
