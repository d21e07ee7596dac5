"""The parts of the Markdown report. Each keeps to its `room`, or is empty."""

from collections.abc import Sequence

from farm.core.words import at_most, plural
from farm.reports.content import ReportContent
from farm.reports.content.answers import Matrix, Row
from farm.reports.content.causes import CauseEntry, ProblemEntry
from farm.reports.content.changes import VersionChange
from farm.reports.content.gate import GateContent
from farm.reports.content.grids import NOTHING, Entry, Grid, version_heading
from farm.reports.content.known import Excuse, Known
from farm.reports.content.overview import Flagged
from farm.reports.content.variants import TITLE
from farm.reports.markdown.room import fitted, fitted_table, size_of
from farm.reports.markdown.syntax import code, fenced, folded, paragraphs, prose, stressed, text
from farm.reports.stacks import stack_lines
from farm.reports.text import one_line, shortened
from farm.reports.wording import blame_note, blamed

_NAMES_SHOWN = 3
_PLACES_SHOWN = 6
_ROWS_UNFOLDED = 8
_STACK_LINES = 6
_LONGEST_EVIDENCE = 400

_ROOM_FOR_A_GATE = 7000
_LEAST_FOR_A_LIST = 400


def variants(matrix: Matrix, room: int) -> str:
    rows = [[*([Entry(label)] for label in row.labels), *row.answers] for row in matrix.variants]
    headings = [*matrix.axes, *map(version_heading, matrix.versions)]
    return _section(TITLE, fitted_table(headings, rows, room))


def answer(matrix: Matrix, room: int) -> str:
    rows = [
        [
            *_labels(row),
            [Entry(", ".join(each.versions))],
            [each.verdict],
            [*map(Entry, each.reasons)],
        ]
        for row in matrix.answers
        for each in row.answer
    ]
    headings = ["Target", "Backend", *matrix.axes, "TFLite", "Answer", "Why"]
    table = fitted_table(headings, rows, room)
    return _section("Which TFLite versions are usable", table)


def warnings(matrix: Matrix, room: int) -> str:
    return fitted(matrix.warnings, lambda w: f"> **Warning:** {text(w)}", room, "warning", "\n\n")


def matrix(matrix: Matrix, room: int) -> str:
    rows = [
        _labels(row) + [[*cell.counts] if cell else [NOTHING] for cell in row.cells]
        for row in matrix.rows
    ]
    headings = ["Target", "Backend", *matrix.axes, *map(version_heading, matrix.versions)]
    table = fitted_table(headings, rows, room)
    return _section("Matrix", table, *map(text, matrix.notes))


def causes(entries: Sequence[CauseEntry], room: int) -> str:
    def write(cause: CauseEntry) -> str:
        evidence = shortened(one_line(cause.evidence), _LONGEST_EVIDENCE)
        facts = {
            "Stack": prose(cause.stack_note),
            "Blame": blamed(cause.blame),
            "Remedy": prose(cause.remedy),
            "Where": f"{_places(cause.places)}. {cause.spread}".rstrip(),
        }
        return paragraphs(
            f"### {text(cause.heading)}",
            prose(cause.explanation),
            fenced([evidence]) if evidence else "",
            fenced(stack_lines(cause.stack, _STACK_LINES)) if cause.stack else "",
            "\n".join(f"- **{name}:** {words}" for name, words in facts.items() if words),
        )

    return _section("Causes", fitted(entries, write, room, "cause", "\n\n"))


def problems(entries: Sequence[ProblemEntry], room: int) -> str:
    def write(problem: ProblemEntry) -> str:
        return f"- {code(problem.heading)}{blame_note(problem.blame)}. {prose(problem.message)}"

    return _section("Problems", fitted(entries, write, room, "problem"))


def flagged(entries: Sequence[Flagged], room: int) -> str:
    def write(each: Flagged) -> str:
        words = stressed(Entry(each.words, each.tone))
        notes = "".join(
            f"\n  - {text(shortened(note, _LONGEST_EVIDENCE))}"
            for note in at_most(each.notes, _NAMES_SHOWN)
        )
        return f"- {words}: {_names(each.cases)}. On {_places(each.places)}.{notes}"

    return _section("Flagged results", fitted(entries, write, room, "flag"))


def changes(entries: Sequence[VersionChange], room: int) -> str:
    def write(change: VersionChange) -> str:
        lines = [f"- {text(change.heading)}"]
        for each in change.movements:
            words = stressed(Entry(each.words, each.tone))
            lines.append(f"  - {words}: {_names(each.cases)}" if each.cases else f"  - {words}")
        return "\n".join(lines)

    ordered = sorted(entries, key=lambda change: not change.changed)
    return _section("From version to version", fitted(ordered, write, room, "step"))


def grid(grid: Grid, room: int) -> str:
    return _section(grid.title, _table(grid, room))


def known(known: Known, room: int) -> str:
    def write(each: Excuse) -> str:
        cases = f"{_names(each.cases)}. On {_places(each.places)}."
        return f"- **{each.count}:** {prose(each.reason)}\n  - {cases}"

    lists = [
        fitted(known.failures, write, room // 2, "reason"),
        fitted(known.unexpected_passes, write, room // 4, "reason"),
        fitted(known.stale, lambda stale: f"- {prose(stale)}", room // 4, "stale item"),
    ]
    return _section("Known failures", paragraphs(*lists))


def tested(content: ReportContent, room: int) -> str:
    facts = fitted(content.facts, lambda f: f"- {f[0]}: {text(f[1])}", room // 4, "fact")
    return _section(content.tested.title, facts, _table(content.tested, room - room // 4))


def _labels(row: Row) -> list[list[Entry]]:
    return [[Entry(label)] for label in (row.target, row.backend, *row.labels)]


def _table(grid: Grid, room: int) -> str:
    if not grid:
        return ""
    rows = [[[entry] for entry in row] for row in grid.rows]
    table = paragraphs(fitted_table(grid.headings, rows, room), text(grid.note))
    return folded(plural(len(rows), "row"), table) if len(rows) > _ROWS_UNFOLDED else table


def _names(names: Sequence[str]) -> str:
    shown = at_most(names, _NAMES_SHOWN)
    return ", ".join([*map(code, shown[:_NAMES_SHOWN]), *shown[_NAMES_SHOWN:]])


def _places(places: Sequence[str]) -> str:
    return text("; ".join(at_most(places, _PLACES_SHOWN)))


def _section(title: str, body: str, *notes: str) -> str:
    return paragraphs(f"## {title}", body, *notes) if body else ""


def gate_answer(gate: GateContent) -> str:
    heading = f"# {gate.verdict.text}: {text(gate.reason)}"
    return paragraphs(heading, " ".join(map(prose, gate.notes)))


def gate_cases(gate: GateContent) -> str:
    """Each list may take half of the room that is left, so a long one hides no other."""
    blocks, room = [], _ROOM_FOR_A_GATE
    for each in gate.lists:
        share = room if each is gate.lists[-1] else max(room // 2, _LEAST_FOR_A_LIST)
        lines = fitted(each.lines, lambda line: f"- {text(line)}", share, "line")
        blocks.append(f"### {each.title.text}\n\n{lines}")
        room -= size_of(blocks[-1])
    if gate.offer:
        blocks += [gate.offer.lead, fenced([gate.offer.command], "sh")]
    return "\n\n".join(blocks)
