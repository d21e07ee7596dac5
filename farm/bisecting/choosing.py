"""Which cell to search and between which commits, from the command line and the stored runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import dropwhile, takewhile

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.history import History, histories
from farm.bisecting.candidates import short
from farm.bisecting.repository import Repository
from farm.build import BuildJob, plan_builds
from farm.config import Config
from farm.core.builds import commit_in
from farm.core.cells import Case, Cell, spelled
from farm.core.errors import UsageError
from farm.core.history import Past, PastResult
from farm.core.results import Flag, Outcome
from farm.core.selection import Selection, escaped
from farm.engine.planning import select_cells
from farm.reports.wording import some_places
from farm.store import Store

_PLACES_SHOWN = 4


class Breakage(Struct, frozen=True):
    """A case that went bad in one series."""

    cell: Cell
    case: Case
    goods: Sequence[PastResult]
    bads: Sequence[PastResult]
    """In both, the nearest to the change comes first."""


def find_breakages(
    config: Config, selection: Selection, store: Store, label: str | None, slower: bool
) -> list[Breakage]:
    """The latest comes first, and those that were never good come last."""
    if not store.configs():
        return []
    if label and not store.runs(1, label):
        raise UsageError(f"No run has the label {label!r}. `farm runs` shows the labels.")
    cells = select_cells(config, selection)
    globs = [*(selection.cases or selection.suites), *selection.models]
    if not globs or (not selection.cases and any("/" in glob for glob in selection.suites)):
        globs = ["*"]  # The store does not know a suite by SUITE/BACKEND.
    found = [
        breakage
        for series in _by_series(store.past_of_cases(globs, selection, label))
        for history in histories(series, selection)
        if history.cell in cells and selection.includes_in(history.cell, history.case)
        if (breakage := _breakage(history, slower))
    ]
    found.sort(key=lambda each: cells.index(each.cell))
    found.sort(key=lambda each: (bool(each.goods), each.bads[0].visit.started), reverse=True)
    return found


def narrow(
    config: Config,
    selection: Selection,
    breakages: Sequence[Breakage],
    progress: Callable[[str], None],
) -> Selection:
    """To one cell, or where the store does not tell, to the backends of one target and bundle."""
    cells = select_cells(config, selection)
    if not breakages:
        if len({cell.common for cell in cells}) > 1:
            raise UsageError(
                "A search runs on one target with one bundle, and no stored run tells where this "
                f"went bad. Choose with --target, --tflite or --axis from: {_places(cells)}."
            )
        return selection
    cell = breakages[0].cell
    if len(cells) > 1:
        others = [each.cell for each in breakages if each.cell != cell]
        also = f" Cases also went bad on {_places(others)}." if others else ""
        progress(f"Searching on {cell}, where {breakages[0].case} went bad.{also}")
    return replace(
        selection,
        targets=(escaped(cell.target),),
        tflite=(escaped(cell.tflite),),
        backends=(escaped(cell.backend),),
        axes=tuple(map(escaped, spelled(cell.variant))),
    )


def build_job(config: Config, selection: Selection) -> BuildJob:
    cells = select_cells(config, selection)
    target = config.target(cells[0].target)
    if not (target.build and target.bundle):
        raise UsageError(
            f"{config.path} does not say how to build for {target.name}. Give it `build` and "
            "`bundle`, or search builds that exist already with --bundles."
        )
    if not (jobs := plan_builds(config, cells)):
        raise UsageError(f"{config.path} skips everything on {_places(cells)}.")
    return jobs[0]


def choose_ends(
    repository: Repository,
    good: str | None,
    bad: str | None,
    breakage: Breakage | None,
    progress: Callable[[str], None],
) -> tuple[str, str]:
    """The full ids of the good and the bad commit."""

    def end(which: str, typed: str | None, seen: Sequence[PastResult]) -> str:
        if typed is None:
            return _stored_end(repository, which, seen, progress)
        if commit := repository.resolve(typed):
            return commit
        raise UsageError(
            f"--{which} {typed}: {repository.folder} has no such commit.{_to_fetch(repository)}"
        )

    if not (breakage or (good and bad)):
        raise UsageError(
            "No stored run shows that a selected case has gone bad, so give --good and --bad. "
            "`farm history PATTERN` shows what is stored."
        )
    are_typed = good and bad
    good = end("good", good, breakage.goods if breakage else ())
    bad = end("bad", bad, breakage.bads if breakage else ())
    bases = repository.merge_bases(good, bad)
    if good == bad:
        why = " The cause is an uncommitted change, the device, the config or chance."
        raise UsageError(
            f"The good and the bad end are the same commit, {short(bad)}."
            f"{'' if are_typed else why} Give --good an earlier one."
        )
    if bad in bases:
        raise UsageError(
            f"The bad end, {short(bad)}, is an ancestor of the good end, {short(good)}. "
            "farm finds what broke a case, so --good must be the earlier. Are they swapped?"
        )
    if not bases:
        raise UsageError(
            f"{short(good)} and {short(bad)} have no history in common.{_to_fetch(repository)}"
        )
    return good, bad


def _stored_end(
    repository: Repository, which: str, seen: Sequence[PastResult], progress: Callable[[str], None]
) -> str:
    """A run whose commit is not known gives way to one further from the change."""
    for visit in (each.visit for each in seen):
        revision = visit.revision
        if (name := commit_in(revision)) and (commit := repository.resolve(name)):
            label = f" of {visit.label}" if visit.label else ""
            progress(f"Taking the {which} end from run {visit.run}{label}, at {revision}.")
            if name != revision:
                progress("  Those changes were not committed, so the search is without them.")
            return commit
    if not seen:
        raise UsageError(f"No stored run shows this case {which}. Give --{which}.")
    visit = seen[0].visit
    why = "does not say what was built, as it would after `farm build` or with --revision."
    if visit.revision:
        why = f"is at {visit.revision!r}, which is no commit of {repository.folder}."
        why += _to_fetch(repository)
    raise UsageError(f"The {which} run, {visit.run}, {why} Give --{which}.")


def _to_fetch(repository: Repository) -> str:
    is_shallow = repository.path_of("shallow").exists()
    return " It is a shallow clone: `git fetch --unshallow` gets the rest." if is_shallow else ""


def _by_series(pasts: Mapping[Cell, Past]) -> Iterator[dict[Cell, Past]]:
    """A pull request's pass says nothing about when the nightly broke."""

    def only(label: str | None, past: Past) -> Past:
        cases = {
            case: [each for each in past_results if each.visit.label == label]
            for case, past_results in past.cases.items()
        }
        return Past([visit for visit in past.visits if visit.label == label], cases)

    for label in dict.fromkeys(visit.label for past in pasts.values() for visit in past.visits):
        yield {cell: only(label, past) for cell, past in pasts.items()}


def _breakage(history: History, slower: bool) -> Breakage | None:
    def is_bad(seen: PastResult) -> bool:
        return Flag.SLOWER in seen.flags if slower else seen.outcome.is_failure

    verdicts = [each for each in history.past_results if each.outcome.is_verdict]
    if slower:  # Only the runs just after a slowdown have the flag.
        verdicts = list(dropwhile(lambda seen: not is_bad(seen), verdicts))
    bads = list(takewhile(is_bad, verdicts))
    goods = [each for each in verdicts[len(bads) :] if each.outcome is Outcome.PASSED]
    return Breakage(history.cell, history.case, goods, bads[::-1]) if bads else None


def _places(cells: Sequence[Cell]) -> str:
    return some_places(cells, _PLACES_SHOWN)
