"""What changes from each TFLite version to the next."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from farm.analysis.groups import cause_id_of
from farm.analysis.versions import Step, age, steps
from farm.core.results import Result
from farm.core.runs import Run
from farm.reports.wording import Tone, at_most, listed, plural

_CAUSES_NAMED = 3


class Movement(Struct, frozen=True):
    words: str
    """Such as "2 cases broke (tflite-kernel-failed)"."""
    tone: Tone
    cases: Sequence[str]


_NO_CHANGE = Movement("no change", Tone.QUIET, ())


class Change(Struct, frozen=True):
    heading: str
    """Such as "2.5 to 2.7 on rpi4 CpuAcc"."""
    movements: Sequence[Movement]
    """Never empty: where nothing changes, one says so."""
    changed: bool


def changes_of(run: Run) -> list[Change]:
    """Oldest first. Rows of the matrix that change in just the same way share an entry."""
    alike: defaultdict[tuple[str, str, tuple[Movement, ...]], list[str]] = defaultdict(list)
    for step in sorted(steps(run), key=lambda step: age(step.after.tflite)):
        row = f"{step.after.target} {step.after.backend}"
        alike[step.before.tflite, step.after.tflite, tuple(_movements(step))].append(row)
    return [
        Change(f"{old} to {new} on {listed(rows)}", movements or [_NO_CHANGE], bool(movements))
        for (old, new, movements), rows in alike.items()
    ]


def _movements(step: Step) -> Iterator[Movement]:
    old, new = step.before.tflite, step.after.tflite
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
