"""What `farm check` prints: what was tried, a row for each result, and whose fault a failure is."""

from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec.structs import replace

from farm.analysis.causes import Causes
from farm.analysis.groups import group_failures
from farm.config.arguments import BUNDLED, FoundLab
from farm.core.cells import COMMON
from farm.core.results import NOTHING_COMPARED, Blame, Outcome, Result
from farm.core.runs import Run
from farm.core.words import at_most, listed
from farm.reports.content.causes import problems_of
from farm.reports.content.models import figures_of
from farm.reports.content.overview import closing_of
from farm.reports.page import Page
from farm.reports.rewording import reworded
from farm.reports.terminal.parts import print_problem
from farm.reports.text import shortened
from farm.reports.wording import STYLES, blame_note, category_of, how_it_ended

_HEADINGS = ("Model", "Backend", "Result", "Delegated", "Error", "At fault", "Latency")
_IN_THE_TABLE = ("The delegate took ", "`farm repro` ")
_LINES_SHOWN = 5
_LONGEST_LINE = 300


def print_answer(run: Run, lab: FoundLab, command_for: Callable[[Result], str], page: Page) -> None:
    """`command_for` gives the command that writes a failure's reproducer."""
    models = [model.name for model in lab.config.models]
    cells = [record.cell for record in run.cells]
    results = sorted(run.results, key=lambda r: (models.index(r.case.name), cells.index(r.cell)))
    _print_setting(lab, page)
    _print_table(results, page)
    held_up = {NOTHING_COMPARED, *(problem.cause for problem in run.problems)}
    explained = [each for each in results if each.outcome.is_verdict or each.cause not in held_up]
    for _, its in groupby(explained, lambda result: result.case):
        _print_findings(list(its), command_for, page)
    for problem in problems_of(run):
        print_problem(replace(problem, message=reworded(problem.message)), page)
    closing = closing_of(run)
    # The run's id leads nowhere, since it is not kept.
    page.line(closing.text.replace(f"run {run.id}, ", ""), f"bold {STYLES[closing.tone]}")


def _print_setting(lab: FoundLab, page: Page) -> None:
    [target], [label] = lab.config.targets, lab.config.tflite
    page.line(f"{lab.config.delegate} on {target.name} ({target.platform})", "bold")
    runtime = lab.version if lab.version.startswith("LiteRT") else f"TFLite {lab.version}"
    if label == BUNDLED:
        source = "the bundle's own"
    elif lab.chose_tflite:
        source = "the newest that farm can provide for this device"
    else:
        source = "which farm provides"
    page.paragraph(f"With {runtime}, {source}.")
    for other, why in lab.passed_over.items():
        name = "the bundle's TFLite" if other == BUNDLED else other
        page.paragraph(f"Not {name}: {shortened(why.splitlines()[0].partition('. ')[0], 150)}")
    for backend, why in lab.left_out.items():
        page.paragraph(f"{backend} is left out: {reworded(why).removesuffix('.')}.")
    page.line()


def _print_table(results: Sequence[Result], page: Page) -> None:
    rows = [
        [each.case.name, _backend(each), category_of(each).words, *figures_of(each)]
        for each in results
    ]
    if rows:
        columns = [column for column in zip(_HEADINGS, *rows, strict=True) if any(column[1:])]
        styles = [STYLES[category_of(each).tone] for each in results]
        page.columns([*zip(*columns, strict=True)], styles)
        page.line()


def _print_findings(
    results: Sequence[Result], command_for: Callable[[Result], str], page: Page
) -> None:
    """Of one model. Backends on which it fails in the same way are told together."""
    alike: dict[object, list[Result]] = {}
    for each in results:
        operator = str(each.details.get("first_bad_op"))
        notes = () if each.outcome.is_failure else tuple(_said(each))
        alike.setdefault((how_it_ended(each), each.blame, operator, notes), []).append(each)
    reproducible = []
    for first, *others in alike.values():
        if first.outcome is Outcome.PASSED and not _said(first):
            continue
        backends = listed([_backend(each) for each in (first, *others)])
        where = f"{first.case.name} on {backends}" if backends else first.case.name
        heading = f"{where}: {how_it_ended(first)}{blame_note(first.blame)}"
        page.line(heading, STYLES[category_of(first).tone])
        for line in at_most(_said(first), _LINES_SHOWN):
            page.paragraph(shortened(line, _LONGEST_LINE), hanging=2)
        _print_cause(first, page)
        page.line()
        if _has_reproducer(first):
            reproducible.append(first)
    if reproducible:
        page.line("For a small reproducer that you can share, with random weights and no names:")
        page.items([command_for(reproducible[0])])
        page.line()


def _print_cause(result: Result, page: Page) -> None:
    for group in group_failures([result], Causes(())):
        evidence = result.details.get("evidence")
        if evidence and not any(evidence in line for line in _said(result)):
            page.quote([evidence])
        if group.cause and "because" in result.details:
            page.paragraph(group.cause.explanation)
        if group.cause:
            page.field("Remedy", reworded(group.cause.remedy))


def _said(result: Result) -> list[str]:
    """farm's own lines, which stand above what the model's runs printed."""
    lines = result.output.partition("\n\n")[0].splitlines()
    lines += [each for each in result.details.get("unchecked", ()) if each not in lines]
    return [reworded(line) for line in lines if line and not line.startswith(_IN_THE_TABLE)]


def _has_reproducer(result: Result) -> bool:
    """Whether the fault lies in running some of this model's operators."""
    if not result.outcome.is_failure or "no_reference" in result.details:
        return False
    if result.cause == "not-delegated" or result.details.get("stage") in ("load", "create"):
        return False
    if result.blame is Blame.TFLITE:
        return result.cause == "reference-failed" or "first_bad_op" in result.details
    return result.blame is Blame.DELEGATE


def _backend(result: Result) -> str:
    return "" if result.cell.backend == COMMON else result.cell.backend
