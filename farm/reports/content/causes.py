"""Why cases failed, and why they did not run."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.causes import Causes
from farm.analysis.groups import Group, group_failures, with_likely
from farm.analysis.siblings import siblings_that_fit
from farm.analysis.variants import Axes, alike, axes_of
from farm.analysis.versions import ONE_DEVICE, Dependence, Dependences
from farm.core.results import NOTHING_COMPARED, Blame, Problem, blame_for
from farm.core.runs import Run
from farm.core.stacks import Stack
from farm.core.words import at_most, listed, plural
from farm.reports.commands import Commands, commands_of
from farm.reports.content.failures import Failure
from farm.reports.content.stacks import best_stack, could_take_stacks, stack_note
from farm.reports.stacks import site_note
from farm.reports.wording import Tone, places_of, problem_heading

_UNKNOWN = ("", "Read the output. Once you know why, add a row under `causes` in farm.yaml.")
_READ_THE_STACK = "Start at the marked frame of the stack."
_SENT_TO_GDB = ("segfault", "abort")
"""Their remedy is to get a stack."""
_SIBLINGS_NAMED = 3


class CauseEntry(Struct, frozen=True):
    id: str | None
    heading: str
    """Such as "xnnpack-first: 143 failures"."""
    known: bool
    blame: Blame | None
    """`wording.blamed` puts it in words."""
    explanation: str
    remedy: str
    evidence: str
    """The line of output that shows it best, or empty."""
    places: Sequence[str]
    follows: Sequence[str]
    spread: str
    """Such as "It follows the version, and not the backend." Empty with nothing to compare."""
    failures: Sequence[Failure]
    site: str
    stack: Stack
    """That of one of the failures, or empty."""
    likely: int
    """How many of the failures, the last ones, have no stack and only probably share the site."""
    stack_note: str
    """Which failures have no stack and why, or how to get one. It follows the word "Stack"."""

    @property
    def tone(self) -> Tone:
        return Tone.KNOWN if self.known else Tone.BAD


class ProblemEntry(Struct, frozen=True):
    heading: str
    blame: Blame | None
    message: str
    problems: Sequence[Problem] = ()
    """Those that it stands for, where it kept cells from running."""


def causes_of(run: Run) -> list[CauseEntry]:
    groups = with_likely(group_failures(run.results, Causes(run.criteria.causes)))
    if not groups:
        return []
    spreads, axes = Dependences(run), axes_of(record.cell for record in run.cells)
    commands = None if run.imported else commands_of(run)
    offers_stacks = could_take_stacks(run)
    return [
        _entry(group, spreads.of([*group.results, *group.likely]), axes, commands, offers_stacks)
        for group in groups
    ]


def problems_of(run: Run) -> list[ProblemEntry]:
    """What held cases up, and then what the run went on from."""
    entries = [_in_view_of_siblings(entry, run) for entry in entries_for(run.problems)]
    for incident, count in Counter(run.incidents).items():
        [entry] = entries_for([incident])
        times = f" {count} times" if count > 1 else ""
        entries.append(replace(entry, heading=f"{entry.heading}{times} (incident)", problems=()))
    if names := [each.case.name for each in run.results if each.cause == NOTHING_COMPARED]:
        message = (
            f"Nothing was compared for {listed(list(dict.fromkeys(names)))}, which only the "
            "delegate can run. Put expected outputs in model.yaml."
        )
        entries.append(ProblemEntry(NOTHING_COMPARED, Blame.TEST, message))
    return entries


def _in_view_of_siblings(entry: ProblemEntry, run: Run) -> ProblemEntry:
    fitting = [siblings_that_fit(run, each) for each in entry.problems]
    if not (fitting and all(fitting)):
        return entry
    siblings = listed(at_most(fitting[0], _SIBLINGS_NAMED))
    proof = f"The same files ran on {siblings}, so look at {entry.problems[0].device} first."
    return replace(entry, blame=Blame.DEVICE, message=f"{proof} {entry.message}")


def entries_for(problems: Sequence[Problem]) -> list[ProblemEntry]:
    """A problem that is the same in several versions or variants is given once."""
    versions: defaultdict[Problem, list[str | None]] = defaultdict(list)
    for each in problems:
        versions[replace(each, tflite=None)].append(each.tflite)
    placed = []
    originals: defaultdict[Problem, list[Problem]] = defaultdict(list)
    for each, its in versions.items():
        tflite = None if None in its else ", ".join(filter(None, dict.fromkeys(its)))
        shared = replace(each, tflite=tflite, variant=())
        placed.append((each.variant, shared))
        originals[shared] += [replace(each, tflite=version) for version in its]
    entries = []
    for block, each in alike(placed):
        variants = tuple((axis, "/".join(values)) for axis, values in block)
        heading = problem_heading(replace(each, variant=variants))
        values = {(axis, value) for axis, its_values in block for value in its_values}
        own = [problem for problem in originals[each] if values.issuperset(problem.variant)]
        entries.append(ProblemEntry(heading, blame_for(each.cause), each.message, own))
    return entries


def _entry(
    group: Group, spread: Dependence, axes: Axes, commands: Commands | None, offers_stacks: bool
) -> CauseEntry:
    cause = group.cause
    explanation, remedy = (cause.explanation, cause.remedy) if cause else _UNKNOWN
    if group.site and (not cause or cause.id in _SENT_TO_GDB):
        remedy = _READ_THE_STACK
    count = plural(len(group.results), "known failure" if group.known else "failure")
    likely = f" (and likely {len(group.likely)} more)" if group.likely else ""
    results = [*group.results, *group.likely]
    return CauseEntry(
        cause.id if cause else None,
        f"{cause.id if cause else 'unknown cause'}: {count}{likely}{site_note(group.site)}",
        group.known,
        group.blame,
        explanation,
        commands.completed(remedy, group.results) if commands else remedy,
        group.message,
        places_of((result.cell for result in results), axes),
        spread.follows,
        _in_words(spread),
        [Failure(result, commands) for result in results],
        group.site,
        best_stack(group.results),
        len(group.likely),
        stack_note(group, offers_stacks),
    )


def _in_words(spread: Dependence) -> str:
    follows, ignores = (
        [f"the {axis.replace(ONE_DEVICE, 'device ', 1)}" for axis in axes]
        for axes in (spread.follows, spread.ignores)
    )
    if follows and ignores:
        return f"It follows {listed(follows)}, and not {listed(ignores, 'or')}."
    if follows:
        return f"It follows {listed(follows)}."
    return f"It does not depend on {listed(ignores, 'or')}." if ignores else ""
