"""What each item shows of a run, and what is left that no item has shown."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from farm.core.cells import Case, Cell
from farm.core.results import INTERRUPTED, Outcome, Problem, Result
from farm.core.runs import Run
from farm.plugin.naming import Key
from farm.reports.ci_commands import inert
from farm.reports.stacks import stack_or_reason
from farm.reports.text import printable
from farm.reports.wording import blame_note, how_it_ended

Chosen = Mapping[Key, Sequence[Cell]]
"""The selected items, each with the cells whose results it shows."""

_GONE = "Its binary did not run it in this cell, although it was listed there."


class ItemAnswer(Struct, frozen=True):
    results: Sequence[Result] = ()
    """The gravest first. There are several where an item stands for several backends."""
    not_run: str | None = None
    skipped: str | None = None


def final_answers(run: Run, chosen: Chosen, optional: Iterable[Key]) -> dict[Key, ItemAnswer]:
    """`optional` items are for a cell that their case may turn out not to enter."""
    optional = set(optional)
    listed = {record.cell for record in run.cells if record.listed}
    by_case: dict[tuple[Cell, Case], list[Result]] = {}
    for result in run.results:
        by_case.setdefault((result.cell.common, result.case), []).append(result)

    def answer(cell: Cell, case: Case | None, cells: Sequence[Cell]) -> ItemAnswer:
        everywhere = by_case.get((cell.common, case), []) if case else []
        results = [result for result in everywhere if result.cell in cells]
        results.sort(key=_gravity, reverse=True)
        if results and results[0].is_unexpected_failure:
            return ItemAnswer(results)
        if results and results[0].outcome is Outcome.NOT_RUN:
            return ItemAnswer(results, not_run=why_not(cell, run.problems, results[0].cause))
        if len(results) < len(cells) and not listed.issuperset(cells):
            return ItemAnswer(results, not_run=why_not(cell, run.problems))
        if results or case is None:
            return ItemAnswer(results)
        if everywhere or (cell, case) in optional:
            return ItemAnswer(skipped=f"It has no result in {cell.backend}.")
        return ItemAnswer(not_run=f"not run: {_GONE}")

    return {key: answer(*key, cells) for key, cells in chosen.items()}


def unshown(run: Run, shown: Iterable[ItemAnswer]) -> list[Result]:
    """What fails the run, and has no item or came after its item had shown something better."""
    results = [result for answer in shown for result in answer.results]
    red = {(each.cell, each.case) for each in results if _is_red(each)}
    return [
        result
        for result in run.results
        if (_is_red(result) or run.is_failed_by(result)) and (result.cell, result.case) not in red
    ]


def harmless(text: str) -> str:
    """It can act neither on a terminal nor on a CI job."""
    return inert(printable(text))


def failure_text(result: Result) -> str:
    heading = f"{how_it_ended(result)}{blame_note(result.blame)}"
    return harmless("\n".join([heading, result.output.rstrip(), *stack_or_reason(result)])).rstrip()


def why_not(cell: Cell, problems: Sequence[Problem], cause: str | None = None) -> str:
    reasons = [
        f"{each.cause}: {each.message}"
        for each in problems
        if each.concerns(cell) and cause in (None, each.cause)
    ]
    return harmless("not run: " + ("\n".join(reasons) or cause or INTERRUPTED))


def _is_red(result: Result) -> bool:
    return result.is_unexpected_failure or result.outcome is Outcome.NOT_RUN


def _gravity(result: Result) -> tuple[bool, ...]:
    outcome = result.outcome
    return (result.is_unexpected_failure, _is_red(result), outcome.is_failure, outcome.is_verdict)
