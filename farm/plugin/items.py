"""The matrix as a tree of pytest's nodes, and an answer as one of its reports."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from farm.core.errors import FarmError
from farm.core.results import Flag, Outcome
from farm.plugin.answers import ItemAnswer, failure_text, harmless
from farm.plugin.background import ENDED, name_of
from farm.plugin.exchange import Exchange
from farm.plugin.naming import Key, Names, Naming
from farm.reports.ci_commands import inert_inside
from farm.reports.commands import Commands
from farm.reports.text import one_line
from farm.runs.survey import Survey

Leaves = Sequence[tuple[Key, Names]]
"""The items below a node, each with the rest of its id."""


def children(parent: pytest.Collector, leaves: Leaves) -> Iterator["Branch | CaseItem"]:
    branches: dict[str, list[tuple[Key, Names]]] = {}
    for key, names in leaves:
        if len(names) > 1:
            branches.setdefault(names[0], []).append((key, names[1:]))
    for key, names in leaves:
        if len(names) == 1:
            yield CaseItem.from_parent(parent, name=names[0], key=key)
        elif below := branches.pop(names[0], None):
            yield Branch.from_parent(parent, name=names[0], leaves=below)


class LabFile(pytest.File):
    def __init__(
        self, *, exchange: Exchange, survey: Callable[[], Survey], commands: Commands, **node: Any
    ) -> None:
        super().__init__(**node)
        self.exchange = exchange
        self.commands = commands
        self._survey = survey

    def collect(self) -> Iterator["Branch | CaseItem"]:
        try:
            found = self._survey()
        except FarmError as error:
            raise self.CollectError(harmless(self.commands.completed(str(error)))) from None
        return children(self, list(Naming(found).names.items()))


class Branch(pytest.Collector):
    def __init__(self, *, leaves: Leaves, **node: Any) -> None:
        super().__init__(**node)
        self._leaves = leaves

    def collect(self) -> Iterator["Branch | CaseItem"]:
        return children(self, self._leaves)


class CaseItem(pytest.Item):
    """It only waits for its answer. What did not run is an error, so the wait is in its set-up."""

    def __init__(self, *, key: Key, **node: Any) -> None:
        super().__init__(**node)
        self.key = key
        self.cells = [key[0]]
        """Those whose results it shows."""
        self._answer = ItemAnswer()

    def setup(self) -> None:
        if self.config.option.setuponly:
            return
        file = self.getparent(LabFile)
        assert file
        name = name_of(self.key)
        file.exchange.wait_for(name, ENDED)
        if not file.exchange.has(name):
            pytest.fail(harmless(f"not run: {file.exchange.get(ENDED)}"), pytrace=False)
        answer: ItemAnswer = file.exchange.get(name)
        self._answer = replace(answer, results=[*map(file.commands.in_result, answer.results)])
        if answer.not_run:
            pytest.fail(file.commands.completed(answer.not_run), pytrace=False)

    def runtest(self) -> None:
        if self._answer.skipped:
            raise pytest.skip.Exception(self._answer.skipped, _use_item_location=True)
        if not self._answer.results:
            return  # Its cell could be listed after all.
        result = self._answer.results[0]
        notes = {"cause": result.cause, "blame": result.blame, "flags": " ".join(result.flags)}
        self.user_properties += [(name, str(value)) for name, value in notes.items() if value]
        if result.outcome is Outcome.SKIPPED:
            raise pytest.skip.Exception(harmless(result.output), _use_item_location=True)
        if {Flag.EXPECTED, Flag.UNEXPECTED_PASS}.intersection(result.flags):
            reason = harmless(one_line(str(result.details.get("known"))))
            self.add_marker(pytest.mark.xfail(reason=reason, strict=False))
        if result.outcome.is_failure:
            pytest.fail("\n\n".join(self._failures()), pytrace=False)
        self.add_report_section("call", "output", harmless(result.output))

    def reportinfo(self) -> tuple[Path, int, str]:
        cell, case = self.key
        return self.path, 0, inert_inside(one_line(f"{cell}: {case or 'listing'}"))

    def _failures(self) -> Iterator[str]:
        for result in self._answer.results:
            if result.outcome.is_failure or result.outcome is Outcome.NOT_RUN:
                backend = "" if result.cell == self.key[0] else f"on {result.cell.backend}: "
                yield backend + failure_text(result)
