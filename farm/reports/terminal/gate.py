"""A gate's answer, which is the last thing that a run or a strict diff prints."""

from farm.reports.content.gate import GateContent
from farm.reports.page import Page
from farm.reports.wording import STYLES, at_most

_LINES_SHOWN = 10


def print_gate(gate: GateContent, page: Page, full: bool) -> None:
    page.line()
    for each in gate.lists:
        page.line(each.title.text, f"bold {STYLES[each.title.tone]}")
        page.items(each.lines if full else at_most(each.lines, _LINES_SHOWN))
    if gate.offer:
        page.line(gate.offer.lead)
        page.items([gate.offer.command])
    page.lines(gate.notes)
    page.line(gate.headline, f"bold {STYLES[gate.verdict.tone]}")
