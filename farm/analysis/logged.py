"""One process in a log, as cells of the matrix."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from farm.analysis.causes import Causes
from farm.analysis.lead_in import with_lead_in
from farm.core.cells import ARMNN_BACKENDS, COMMON, Case, Cell, Kind, Variant, backend_of
from farm.core.criteria import NO_CRITERIA, Criteria
from farm.core.errors import Fault
from farm.core.results import LOG_INCOMPLETE, Outcome, Problem, Result, Verdict
from farm.core.runs import CellRecord
from farm.suites.logs import LoggedRun
from farm.suites.sanitizers import failed_if_reported, from_first_report

_OUT_OF_STEP = (
    "doctest's report was buffered, so most of what the libraries printed cannot be tied to a "
    "case. `farm explain LOG` reads those lines. With `-r=xml 2>&1` they stay in place."
)


class Origin(Struct, frozen=True):
    """What a log does not say about itself."""

    target: str
    tflite: str
    binary: str = "DelegateUnitTests"
    backend: str | None = None
    """For the passes of a console log that does not show whose they are."""
    known_backends: Sequence[str] = ARMNN_BACKENDS
    criteria: Criteria = NO_CRITERIA
    variant: Variant = ()

    def cell(self, backend: str) -> Cell:
        return Cell(self.target, self.tflite, backend, self.variant)


class Imported(Struct):
    cells: list[CellRecord] = []
    problems: list[Problem] = []
    warnings: list[str] = []
    filters: dict[str, list[str]] = {}
    lost_a_failure: bool = False
    """Whether a case failed, and the log does not show for sure which."""


def cells_of(run: LoggedRun, origin: Origin) -> Imported:
    """Its results are not yet diagnosed."""
    results, loose = _results(run, origin)
    unnamed = _unnamed(run, results)
    gap = _gap(run, results, unnamed)
    home, doubt = _home_of_passes(run, results, origin)
    by_cell: defaultdict[Cell, list[Result]] = defaultdict(list)
    for result in results:
        by_cell[result.cell].append(_with_report_counted(result))
    at_exit = run.process or _loose_report(loose)
    if unnamed:
        by_cell.setdefault(home, [])
    elif home not in by_cell:
        home = next(iter(by_cell), home)
    if at_exit:
        process = Case.process_of(origin.binary)
        by_cell[home].append(_result(home, process, at_exit))

    lost_a_failure = run.garbles_a_name or bool(unnamed[Outcome.FAILED])
    imported = Imported(filters=run.filters, lost_a_failure=lost_a_failure)
    partial = bool(gap or unnamed) or not run.names_passes
    for cell, its_results in by_cell.items():
        imported.cells.append(
            CellRecord(
                cell,
                listed=not gap,
                results=its_results,
                unnamed=(dict(unnamed) if cell == home else {}) if partial else None,
                loose_output="\n".join(loose) if cell == home else "",
            )
        )
    if gap:
        imported.problems.append(Problem.of(home, Fault(LOG_INCOMPLETE, gap)))
    if unnamed and doubt:
        imported.warnings.append(doubt)
    if run.out_of_step and any(result.outcome is Outcome.FAILED for result in results):
        imported.warnings.append(_OUT_OF_STEP)
    return imported


def _results(run: LoggedRun, origin: Origin) -> tuple[list[Result], list[str]]:
    causes = Causes(origin.criteria.causes)
    results, loose = [], dict.fromkeys(run.loose)
    for each in run.cases:
        case = Case.named(
            Kind.TEST, each.name, binary=origin.binary, suite=each.suite, repeat=each.repeat
        )
        cell = origin.cell(backend_of(case, origin.known_backends))
        result, taken = with_lead_in(_result(cell, case, each.verdict), each.lead_in, causes)
        results.append(result)
        loose.update(dict.fromkeys(each.lead_in[: len(each.lead_in) - taken]))
    return results, list(loose)


def _result(cell: Cell, case: Case, verdict: Verdict) -> Result:
    outcome, seconds, output = verdict.outcome, verdict.seconds, verdict.output
    return Result(cell, case, outcome, seconds, output, verdict.cause, details=verdict.details)


def _with_report_counted(result: Result) -> Result:
    """A sanitizer's report fails a case, though the log's totals count it as passed."""
    return replace(
        result, outcome=failed_if_reported(Verdict(result.outcome, 0, result.output)).outcome
    )


def _loose_report(loose: Sequence[str]) -> Verdict | None:
    """A sanitizer's report that the log ties to no case."""
    report = from_first_report("\n".join(loose))
    return Verdict(Outcome.FAILED, output=report) if report else None


def _as_doctest_counts(results: Sequence[Result]) -> Counter[Outcome]:
    return Counter(Outcome.FAILED if each.outcome.is_failure else each.outcome for each in results)


def _unnamed(run: LoggedRun, results: Sequence[Result]) -> Counter[Outcome]:
    return (run.totals or Counter()) - _as_doctest_counts(results)


def _gap(run: LoggedRun, results: Sequence[Result], unnamed: Counter[Outcome]) -> str:
    for result in results:
        if result.outcome is Outcome.CRASHED:
            return (
                f"The process died in {result.case}, so the cases after it never ran. "
                "`farm run` goes on after a crash."
            )
    if run.gap or run.totals is None:
        return run.gap
    named = _as_doctest_counts(results)
    if unnamed[Outcome.FAILED] or named - run.totals or (unnamed and run.names_passes):
        return (
            f"The summary counts {run.totals[Outcome.PASSED]} passed and "
            f"{run.totals[Outcome.FAILED]} failed, but the log names {named[Outcome.PASSED]} and "
            f"{named[Outcome.FAILED]}. Part of it is missing or garbled."
        )
    return ""


def _home_of_passes(run: LoggedRun, results: Sequence[Result], origin: Origin) -> tuple[Cell, str]:
    """The cell for the cases that are only counted, and a warning where that is a guess."""
    globs = [glob for globs in run.filters.values() for glob in globs]
    selected = {backend_of(Case.named(Kind.TEST, glob), origin.known_backends) for glob in globs}
    filtered = list(selected - {COMMON})
    named = list({result.cell.backend for result in results} - {COMMON})
    if len(filtered) == 1:
        return origin.cell(filtered[0]), ""
    sole = named[0] if len(named) == 1 and not filtered else None
    if backend := (None if run.ran_all else sole) or origin.backend:
        return origin.cell(backend), ""
    return origin.cell(sole or COMMON), (
        "The log does not show which backend its passes are for, so they count under "
        f"{sole or COMMON}. Name it with --backend, or import the output of `-r=xml`."
    )
