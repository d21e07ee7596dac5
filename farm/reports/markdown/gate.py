"""A gate's answer, which opens the report and a strict diff."""

from farm.reports.content.gate import GateContent
from farm.reports.markdown.room import fitted, size_of
from farm.reports.markdown.syntax import fenced, prose, text

_ROOM = 7000
_LEAST_ROOM = 400


def gate_answer(gate: GateContent) -> str:
    heading = f"# {gate.verdict.text}: {text(gate.reason)}"
    return "\n\n".join(filter(None, [heading, " ".join(map(prose, gate.notes))]))


def gate_cases(gate: GateContent) -> str:
    """Each list may take half of the room that is left, so a long one hides no other."""
    blocks, room = [], _ROOM
    for each in gate.lists:
        share = room if each is gate.lists[-1] else max(room // 2, _LEAST_ROOM)
        lines = fitted(each.lines, lambda line: f"- {text(line)}", share, "line")
        blocks.append(f"### {each.title.text}\n\n{lines}")
        room -= size_of(blocks[-1])
    if gate.offer:
        blocks += [gate.offer.lead, fenced([gate.offer.command], "sh")]
    return "\n\n".join(blocks)
