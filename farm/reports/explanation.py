"""The causes in a log, for a terminal."""

from rich.console import Console

from farm.analysis.explanation import Delegation, Explanation
from farm.analysis.groups import Group
from farm.core.criteria import Cause
from farm.core.words import first_few, plural
from farm.reports.commands import Commands
from farm.reports.page import Page

_CASES_NAMED = 3
_GROUPS_SHOWN = 30
_LONGEST_LINE = 400


def print_explanation(explanation: Explanation, console: Console) -> None:
    page = Page(console)
    for group in explanation.groups[:_GROUPS_SHOWN]:
        _print_group(group, page)
    if hidden := explanation.groups[_GROUPS_SHOWN:]:
        more = plural(len(hidden), "more kind")
        page.line(f"... and {more} of failure: `farm import LOG` has all.")
        page.line()
    for finding in explanation.findings:
        where = ", tied to no failed case" if explanation.groups else ""
        _print_cause(finding.cause, where, finding.evidence, page)
        page.line()
    if not explanation.groups and not explanation.findings:
        page.line("No cause that farm knows is in this log. That does not mean the run was good.")
    if explanation.context:
        page.line("Context, which did not end the run:", "bold")
        page.quote([line[:_LONGEST_LINE] for line in explanation.context])
    if explanation.refused:
        page.line("Operators that the delegate left to TFLite:", "bold")
        page.paragraph(", ".join(explanation.refused))
    if explanation.delegations:
        page.line("Delegated:", "bold")
    for delegation, times in explanation.delegations.items():
        page.paragraph(_in_words(delegation) + (f" ({times} times)" if times > 1 else ""))
    for warning in explanation.warnings:
        page.line(f"warning: {warning}", "yellow")


def _print_group(group: Group, page: Page) -> None:
    size = f", {plural(len(group.results), 'failure')}"
    if group.cause:
        _print_cause(group.cause, size, group.message, page)
    else:
        page.line(f"No known cause{size}", "bold")
        page.quote([group.message])
    names = [result.case.name for result in group.results]
    page.paragraph(f"In: {first_few(names, _CASES_NAMED)}", "dim")
    page.line()


def _print_cause(cause: Cause, note: str, evidence: str, page: Page) -> None:
    page.line(f"{cause.id} (blame: {cause.blame or 'unknown'}){note}", "bold")
    page.quote([evidence] if evidence else [])
    page.paragraph(cause.explanation)
    if cause.remedy:
        page.paragraph(f"Remedy: {Commands().completed(cause.remedy)}")


def _in_words(each: Delegation) -> str:
    nodes = f"{each.nodes} of {each.out_of} nodes" if each.out_of else plural(each.nodes, "node")
    return f"{nodes} to {each.delegate}, which leaves {plural(each.partitions, 'partition')}"
