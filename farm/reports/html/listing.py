"""Every result as compact data, from which the page's script draws the rows that are asked for."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from msgspec import Struct

from farm.analysis.variants import Axes, axes_of
from farm.analysis.versions import versions_of
from farm.core.results import SIBLING_TRIES, Flag, Outcome, Result
from farm.core.runs import CellRecord, Run
from farm.core.stacks import stack_of
from farm.reports.commands import commands_of
from farm.reports.content.causes import CauseEntry, ProblemEntry
from farm.reports.content.failures import Failure
from farm.reports.html.links import (
    ProblemLinks,
    anchor_of,
    cause_keys,
    filters_of,
    place_words,
    view,
)
from farm.reports.html.outputs import Outputs
from farm.reports.stacks import no_stack_sentence, stack_lines
from farm.reports.text import one_line
from farm.reports.wording import Tone, category_of, duration, how_it_ended

CAUSES_SHOWN = 50
"""In detail. Further ones are rows."""
ROWS_SHOWN = 500
_WORST_FIRST = (Tone.BAD, Tone.KNOWN, Tone.DOUBTFUL, Tone.GOOD, Tone.QUIET)
_NO_RERUN = (
    "There is no command, because this run was imported from a log. "
    "farm does not know the lab and the bundle that it ran with."
)


class Listing(Struct, frozen=True):
    data: dict[str, Any]
    targets: Sequence[str]
    versions: Sequence[str]
    backends: Sequence[str]
    axes: Axes
    causes: Sequence[str]
    """The key of each in an address."""
    problems: ProblemLinks
    outcomes: Sequence[tuple[Outcome, int]]
    flags: Sequence[tuple[Flag, int]]
    cut: int
    """How many results have only a part of their output here."""
    unnamed: int
    """How many cases an imported log counts and does not name."""


class _Table(dict[Hashable, int]):
    """Numbers each value the first time that it is looked up."""

    def __missing__(self, value: Hashable) -> int:
        return self.setdefault(value, len(self))


def listing_of(run: Run, causes: Sequence[CauseEntry], problems: Sequence[ProblemEntry]) -> Listing:
    results = sorted(run.results, key=lambda r: (_rank(r), not r.flags))
    cells = [record.cell for record in run.cells]
    targets = list(dict.fromkeys(cell.target for cell in cells))
    backends = list(dict.fromkeys(cell.backend for cell in cells))
    versions, axes = versions_of(run), axes_of(cells)
    keys, links = cause_keys(causes), ProblemLinks(run, problems)
    outputs = Outputs(results, causes[:CAUSES_SHOWN])
    outcomes = Counter(result.outcome for result in results)
    data = {
        "places": [_place(record, links) for record in run.cells],
        "causes": [_cause(each, keys[at], at < ROWS_SHOWN) for at, each in enumerate(causes)],
        "noRerun": _NO_RERUN if run.imported else "",
        **_rows(run, results, causes, outputs),
    }
    return Listing(
        data,
        targets,
        versions,
        backends,
        axes,
        keys,
        links,
        [(outcome, outcomes[outcome]) for outcome in Outcome if outcomes[outcome]],
        sorted(Counter(flag for result in results for flag in result.flags).items()),
        sum(outputs.of(result).cut for result in results),
        sum(sum((record.unnamed or {}).values()) for record in run.cells),
    )


def _place(record: CellRecord, links: ProblemLinks) -> dict[str, Any]:
    cell = record.cell
    return {
        "words": place_words(cell),
        "filters": filters_of(cell.variant, **cell.names),
        "problems": [_link(*each) for each in links.of(record)],
    }


def _cause(cause: CauseEntry, key: str, is_shown: bool) -> dict[str, str]:
    """One that the page has no room for leads to its failures."""
    anchor = anchor_of("cause", key) if is_shown else f"results?{view(cause=key)}"
    return {"key": key, **_link(cause.id or "", cause.heading, anchor)}


def _link(cause_id: str, heading: str, anchor: str) -> dict[str, str]:
    return {"id": one_line(cause_id), "heading": one_line(heading), "href": f"#{anchor}"}


def _rank(result: Result) -> int:
    return _WORST_FIRST.index(category_of(result).tone)


def _rows(
    run: Run, results: Sequence[Result], causes: Sequence[CauseEntry], outputs: Outputs
) -> dict[str, Any]:
    """A row is numbers alone, in the order in which results.js names them."""
    places = {record.cell: number for number, record in enumerate(run.cells)}
    cause_of = {id(each.result): n for n, cause in enumerate(causes) for each in cause.failures}
    commands = None if run.imported else commands_of(run)
    namesakes = _namesakes(run)
    texts, endings, rows = _Table({"": 0}), _Table(), []
    for result in results:
        words, shown = Failure(result, commands), outputs.of(result)
        failed, category = result.outcome.is_failure, category_of(result)
        stack = stack_of(result.details) if failed else ()
        ending = (
            one_line(how_it_ended(result)),
            category.tone,
            (result.outcome, "failure") if failed else (result.outcome,),
            result.flags,
            cause_of.get(id(result)),
        )
        its_texts = (
            one_line(words.name),
            duration(result.seconds) if result.seconds else "",
            one_line(_attempts(result)),
            one_line(words.reason),
            one_line(words.rerun) if failed else "",
            shown.assertions if failed else "",
            shown.output,
            "\n".join(stack_lines(stack)) if stack else "",
            one_line(no_stack_sentence(result)) if failed else "",
        )
        numbers = map(texts.__getitem__, its_texts)
        namesake = namesakes.get(id(result), 0)
        rows.append([places[result.cell], endings[ending], namesake, int(shown.cut), *numbers])
    return {"endings": [*endings], "texts": [*texts], "rows": rows}


def _namesakes(run: Run) -> dict[int, int]:
    """By a result's `id`, how many before it in its cell have the same name, if any has."""
    found = {}
    for record in run.cells:
        seen: Counter[str] = Counter()
        for result in record.results:
            if earlier := seen[name := str(result.case)]:
                found[id(result)] = earlier
            seen[name] += 1
    return found


def _attempts(result: Result) -> str:
    tries = result.details.get(SIBLING_TRIES, ())
    if len(result.attempts) == 1 and not tries:
        return result.attempts[0].device
    own = ", then ".join(f"{each.device} ({each.outcome})" for each in result.attempts)
    others = ", ".join(f"{each['device']} ({each['outcome']})" for each in tries)
    return f"{own}. Tried for comparison on {others}." if tries else own
