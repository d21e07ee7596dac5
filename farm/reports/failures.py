"""The failures for a terminal, each case once with the cells in which it failed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from farm.core.cells import Case
from farm.core.results import Result
from farm.core.runs import Run
from farm.reports.excerpts import output_lines, telling_lines
from farm.reports.page import Page
from farm.reports.wording import STYLES, category_of, how_it_ended, plural

CASES_SHOWN = 10
_LINES_SHOWN = 4
_PLACES_SHOWN = 6


def print_failures(run: Run, page: Page, full: bool) -> None:
    """Unless `full`, only the first unexpected failures, with an excerpt of their output."""
    by_case: defaultdict[Case, list[Result]] = defaultdict(list)
    for result in run.results:
        if result.outcome.is_failure if full else result.is_unexpected_failure:
            by_case[result.case].append(result)
    if not by_case:
        return

    page.heading("Failures")
    cases = list(by_case) if full else _most_varied(by_case)
    for case in cases:
        page.line(str(case), "bold")
        for alike in _alike(by_case[case], full):
            first = alike[0]
            style = STYLES[category_of(first).tone]
            page.paragraph(f"{how_it_ended(first)} on {_places(alike, full)}", style)
            page.quote(output_lines(first) if full else telling_lines(first, _LINES_SHOWN))
        page.line()
    if hidden := len(by_case) - len(cases):
        page.line(f"... and {plural(hidden, 'more failing case')}.")
    if not full:
        page.line(f"For every failure with all its output: farm report {run.id}", "dim")
        page.line()


def _most_varied(by_case: dict[Case, list[Result]]) -> list[Case]:
    """The cases to show, chosen so that a wall of one kind of failure hides no other kind."""
    earlier: defaultdict[frozenset[str], int] = defaultdict(int)
    rank = {}
    for case, results in by_case.items():
        kind = frozenset(map(how_it_ended, results))
        rank[case] = earlier[kind]
        earlier[kind] += 1
    chosen = set(sorted(by_case, key=rank.__getitem__)[:CASES_SHOWN])
    return [case for case in by_case if case in chosen]


def _alike(results: Sequence[Result], full: bool) -> Iterator[list[Result]]:
    """Group one case's results by how they ended, and in a full report by their output too."""
    groups: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        groups[how_it_ended(result), result.output if full else ""].append(result)
    yield from groups.values()


def _places(results: Sequence[Result], full: bool) -> str:
    """Such as "rpi4 CpuAcc 2.5, 2.7; phone CpuAcc 2.7"."""
    versions: defaultdict[str, list[str]] = defaultdict(list)
    for result in results:
        versions[f"{result.cell.target} {result.cell.backend}"].append(result.cell.tflite)
    places = [f"{row} {', '.join(its_versions)}" for row, its_versions in versions.items()]
    if not full and len(places) > _PLACES_SHOWN:
        places[_PLACES_SHOWN:] = [f"and {len(places) - _PLACES_SHOWN} more"]
    return "; ".join(places)
