"""The JUnit report: a test suite for each cell."""

# junitparser calls itself typed, but leaves many methods without annotations.
# mypy: disable-error-code="no-untyped-call"

from collections import Counter
from xml.etree import ElementTree

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from farm.analysis.setbacks import setback_summary
from farm.analysis.warnings import cell_warnings, given_up_in, pattern_warnings
from farm.core.cells import Cell
from farm.core.results import SETBACKS, Outcome, Result
from farm.core.runs import CellRecord, Run
from farm.core.words import plural
from farm.reports.ci_commands import inert_xml
from farm.reports.commands import with_whole_commands
from farm.reports.excerpts import telling_lines
from farm.reports.stacks import stack_or_reason
from farm.reports.text import one_line, printable
from farm.reports.wording import blamed, how_it_ended, problem_heading

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_ELEMENTS: dict[Outcome, type[Error | Skipped]] = {
    Outcome.CRASHED: Error,
    Outcome.TIMEOUT: Error,
    Outcome.NOT_RUN: Error,
    Outcome.SKIPPED: Skipped,
}


def render(run: Run) -> str:
    run = with_whole_commands(run)
    report = JUnitXml(f"farm {run.id}")
    cases = [_cases(run, record) for record in run.cells]
    _make_names_unique([case for its in cases for case in its])
    report.extend(_suite(run, record, its) for record, its in zip(run.cells, cases, strict=True))
    report.update_statistics()
    # Indented here because junitparser's pretty printer builds a whole DOM, which is slow.
    root = ElementTree.fromstring(report.tostring())
    ElementTree.indent(root)
    # Character references keep the file right in whatever locale it is written.
    return inert_xml(f"{_DECLARATION}{ElementTree.tostring(root, encoding='us-ascii').decode()}\n")


def _suite(run: Run, record: CellRecord, cases: list[TestCase]) -> TestSuite:
    cell = record.cell
    suite = TestSuite(one_line(str(cell)))
    suite.timestamp = f"{run.started:%Y-%m-%dT%H:%M:%S}"
    properties = {
        "target": cell.target,
        "tflite": cell.tflite,
        "backend": cell.backend,
        **{f"variant.{axis}": value for axis, value in cell.variant},
        "status": record.status,
        "partial": "true" if record.partial else None,
        "bundle": record.bundle,
        "label": run.label,
        "revision": run.revision,
    } | {f"observed.{key}": value for key, value in record.observed.items()}
    for name, value in properties.items():
        if value is not None:
            suite.add_property(one_line(name), one_line(value))

    for outcome, count in (record.unnamed or {}).items():
        suite.add_property(f"unnamed.{outcome}", str(count))
    for warning in cell_warnings(record) + pattern_warnings(given_up_in(record)):
        suite.add_property("warning", one_line(warning))
    suite.extend(cases)
    return suite


def _cases(run: Run, record: CellRecord) -> list[TestCase]:
    cell = record.cell
    problems = _problems_of(run, cell)
    cases = [_case(result, run, problems) for result in record.results]
    cases += [_unnamed(cell, outcome, n) for outcome, n in (record.unnamed or {}).items() if n]
    if not record.listed:
        cases.append(_missing_listing(cell, problems))
    return cases


def _case(result: Result, run: Run, problems: str) -> TestCase:
    group = result.case.suite or result.case.binary or result.case.kind
    case = TestCase(
        one_line(result.case.name), _class_name(result.cell, group), round(result.seconds, 6)
    )
    output = printable(result.output)
    if result.outcome is Outcome.PASSED and not run.is_failed_by(result):
        notes = [
            f"{flag}: {setback_summary(result, flag)}\n"
            for flag in SETBACKS
            if flag in result.flags
        ]
        if output := printable("".join(notes)) + output:
            case.system_out = output
        return case

    element = _element_for(result, run)(one_line(_message(result, run)), result.outcome.value)
    element.text = output or (problems if result.outcome is Outcome.NOT_RUN else "")
    if stack := stack_or_reason(result):
        element.text = "\n".join([element.text.rstrip(), "", *map(one_line, stack)]).lstrip("\n")
    case.append(element)
    return case


def _message(result: Result, run: Run) -> str:
    parts = [how_it_ended(result)]
    if flags := [flag for flag in result.flags if flag in run.criteria.fail_on]:
        parts.append(f"fails the run by --fail-on {','.join(flags)}")
    parts += filter(None, (setback_summary(result, flag) for flag in SETBACKS))
    if result.blame:
        parts.append(f"blame: {blamed(result.blame)}")
    if reason := result.details.get("known"):
        parts.append(f"known: {reason}")
    lines = [] if result.outcome is Outcome.PASSED else telling_lines(result, limit=1)
    return ": ".join(["; ".join(parts), *lines])


def _element_for(result: Result, run: Run) -> type[Failure | Error | Skipped]:
    if result.outcome.is_failure and not run.is_failed_by(result):
        # As pytest reports an xfail: seen, but no reason to turn a build red.
        return Skipped
    return _ELEMENTS.get(result.outcome, Failure)


def _unnamed(cell: Cell, outcome: Outcome, count: int) -> TestCase:
    """Stands for the cases that a log only counts. Its name stays the same from log to log."""
    case = TestCase(f"{outcome} cases that the log does not name", _class_name(cell, "farm"), 0)
    case.system_out = plural(count, "case")
    if outcome is not Outcome.PASSED:
        case.append(_ELEMENTS.get(outcome, Failure)(plural(count, "case"), outcome.value))
    return case


def _missing_listing(cell: Cell, problems: str) -> TestCase:
    """Stands for the cases that nobody knows of, lest a cell without results look green."""
    error = Error("the cases of this cell could not be listed", Outcome.NOT_RUN.value)
    error.text = problems or "The run did not get this far."
    case = TestCase("list the cases", _class_name(cell, "farm"), 0)
    case.append(error)
    return case


def _problems_of(run: Run, cell: Cell) -> str:
    return "\n\n".join(
        printable(f"{problem_heading(problem)}\n{problem.message}")
        for problem in run.problems
        if problem.concerns(cell)
    )


def _class_name(cell: Cell, group: str) -> str:
    # CI servers tell cases apart by class and name alone, and read each dot as a package.
    variant = (f"{axis}-{value}" for axis, value in cell.variant)
    parts = (cell.target, f"tflite-{cell.tflite}", cell.backend, *variant, group)
    return ".".join(one_line(part).replace(".", "_") for part in parts)


def _make_names_unique(cases: list[TestCase]) -> None:
    """Number the repeats of a name, without taking a name that another case really has."""
    taken = {(case.classname, case.name) for case in cases}
    seen: Counter[tuple[str, str]] = Counter()
    for case in cases:
        key = (case.classname, case.name)
        seen[key] += 1
        if seen[key] > 1:
            while (case.classname, f"{case.name} #{seen[key]}") in taken:
                seen[key] += 1
            case.name = f"{case.name} #{seen[key]}"
