"""The matrix as a tree of pytest's nodes, and a result as one of its reports."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from farm.core.cells import Case, Cell, Kind
from farm.core.errors import FarmError
from farm.core.results import Flag, Outcome, Problem, Result
from farm.plugin.background import ENDED, Key, name_of
from farm.plugin.exchange import Exchange
from farm.reports.text import one_line, printable
from farm.reports.wording import blame_note, how_it_ended
from farm.runs.survey import Survey

Tree = dict[str, "Tree | Key"]


def names_of(cell: Cell, case: Case | None, with_binary: bool = False) -> list[str]:
    """The parts of an item's id after the file's name."""
    if case is None:
        own = ["listing"]
    elif case.kind is Kind.TEST:
        own = [case.binary * with_binary, case.suite, case.name]
    else:
        own = ["models" if case.kind is Kind.MODEL else case.kind, case.name]
    parts = filter(None, [*cell.names.values(), *own])
    return [one_line(part).replace("::", ":") for part in parts]


def tree_of(found: Survey) -> Tree:
    binaries = {case.binary for cases in found.cases.values() for case in cases} - {""}
    tree: Tree = {}
    for cell, cases in found.cases.items():
        seen: Counter[tuple[str, ...]] = Counter()
        keys = [*cases, *[None] * (cell in found.unlisted)]
        paths = [tuple(names_of(cell, case, len(binaries) > 1)) for case in keys]
        # A case with no suite may have a suite's name.
        seen.update({path[:end] for path in paths for end in range(len(path))})
        for case, path in zip(keys, paths, strict=True):
            branch: Any = tree
            for name in path[:-1]:
                branch = branch.setdefault(name, {})
            seen[path] += 1
            branch[path[-1] + f" #{seen[path]}" * (seen[path] > 1)] = (cell, case)
    return tree


def children(parent: pytest.Collector, tree: Tree) -> Iterator["Branch | CaseItem"]:
    for name, below in tree.items():
        if isinstance(below, dict):
            yield Branch.from_parent(parent, name=name, tree=below)
        else:
            yield CaseItem.from_parent(parent, name=name, key=below)


class LabFile(pytest.File):
    def __init__(self, *, exchange: Exchange, survey: Callable[[], Survey], **node: Any) -> None:
        super().__init__(**node)
        self.exchange = exchange
        self._survey = survey

    def collect(self) -> Iterator["Branch | CaseItem"]:
        try:
            self.found = self._survey()
        except FarmError as error:
            raise self.CollectError(printable(str(error))) from None
        return children(self, tree_of(self.found))


class Branch(pytest.Collector):
    def __init__(self, *, tree: Tree, **node: Any) -> None:
        super().__init__(**node)
        self._tree = tree

    def collect(self) -> Iterator["Branch | CaseItem"]:
        return children(self, self._tree)


class CaseItem(pytest.Item):
    """It only waits for its result. What did not run is an error, so the wait is in its set-up."""

    def __init__(self, *, key: Key, **node: Any) -> None:
        super().__init__(**node)
        self.key = key
        self.result: Result | None = None

    def setup(self) -> None:
        if self.config.option.setuponly:
            return
        file = self.getparent(LabFile)
        assert file
        cell, case = self.key
        if case is None:
            pytest.fail(_why_not(cell, file.found.problems, None), pytrace=False)
        name = name_of(cell, case)
        file.exchange.wait_for(name, ENDED)
        if not file.exchange.has(name):
            why = file.exchange.get(ENDED) or "Its binary could not be asked for it again."
            pytest.fail(f"not run: {printable(why)}", pytrace=False)
        self.result, problems = file.exchange.get(name)
        if self.result.outcome is Outcome.NOT_RUN:
            pytest.fail(_why_not(cell, problems, self.result.cause), pytrace=False)

    def runtest(self) -> None:
        result = self.result
        assert result
        notes = {"cause": result.cause, "blame": result.blame, "flags": " ".join(result.flags)}
        self.user_properties += [(name, str(value)) for name, value in notes.items() if value]
        if result.outcome is Outcome.SKIPPED:
            raise pytest.skip.Exception(printable(result.output), _use_item_location=True)
        if {Flag.EXPECTED, Flag.UNEXPECTED_PASS}.intersection(result.flags):
            self.add_marker(pytest.mark.xfail(reason=one_line(str(result.details.get("known")))))
        if result.outcome.is_failure:
            backend = "" if result.cell == self.key[0] else f"on {result.cell.backend}: "
            pytest.fail(backend + failure_text(result), pytrace=False)
        self.add_report_section("call", "output", printable(result.output))

    def reportinfo(self) -> tuple[Path, int, str]:
        cell, case = self.key
        return self.path, 0, one_line(f"{cell}: {case or 'listing'}")


def failure_text(result: Result) -> str:
    return printable(f"{how_it_ended(result)}{blame_note(result.blame)}\n{result.output}").rstrip()


def _why_not(cell: Cell, problems: Sequence[Problem], cause: str | None) -> str:
    reasons = [
        f"{each.cause}: {each.message}"
        for each in problems
        if each.concerns(cell) and cause in (None, each.cause)
    ]
    return printable("not run: " + ("\n".join(reasons) or cause or "interrupted"))
