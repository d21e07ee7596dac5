"""Mending pytest's choice of items where the cases are not all known.

pytest chooses by names. A cell that could not be listed has none to offer, so its `listing` item is
put back if an unknown case could have been chosen. A provisional case is collected once for each
backend, so that pytest can choose among those, and its item in `common` then stands for them.
"""

from collections.abc import Callable, Iterable, Sequence

import pytest
from _pytest.mark import KeywordMatcher
from _pytest.mark.expression import Expression

from farm.core.cells import Cell
from farm.plugin.items import CaseItem
from farm.plugin.naming import LISTING, Key, Naming, cell_names, place_names
from farm.runs.survey import Survey

LAST_FAILED = "cache/lastfailed"


def could_hold(expression: str, truth_of: Callable[[str], bool | None]) -> bool:
    """Whether some values of the unknown words, whose truth is None, make it true."""
    compiled = Expression.compile(expression)
    untried: list[dict[str, bool]] = [{}]

    def guess(word: str, /, **_: object) -> bool:
        if (truth := truth_of(word)) is not None:
            return truth
        if word not in guesses:
            untried.append(guesses | {word: False})
            guesses[word] = True
        return guesses[word]

    while untried:
        guesses = untried.pop()
        if compiled.evaluate(guess):
            return True
    return False


def truth_in_unlisted(word: str, above: Iterable[str], places: Iterable[str]) -> bool | None:
    """Whether `-k word` matches the unknown cases below these nodes, or None if it may.

    The whole name of another target, version, backend or axis's value is taken to mean that one.
    """
    word = word.lower()
    if word == LISTING or any(word in name.lower() for name in above):
        return True
    return False if word in map(str.lower, places) else None


def lost_failures(config: pytest.Config, file: str, found: Survey) -> dict[str, Cell]:
    """The ids that failed last time and have no item, such as a `process`, with their cells."""
    cache = getattr(config, "cache", None)
    failed = cache.get(LAST_FAILED, {}) if cache else {}
    if not failed:
        return {}
    ids = {"::".join((file, *names)) for names in Naming(found).names.values()}
    return {
        nodeid: cell
        for cell in found.cases
        for nodeid in failed.keys() - ids
        if nodeid.startswith("::".join((file, *cell_names(cell), "")))
    }


class Selector:
    def __init__(
        self, config: pytest.Config, file: str, found: Survey, cells: Sequence[Cell]
    ) -> None:
        self._config = config
        self._file = file
        self._found = found
        self._places = {
            name for cell in cells for name in (*place_names(cell), *dict(cell.variant).values())
        }
        self._deselected = tuple(config.getoption("deselect") or ())
        self._marks: set[str] = set()

    def mend(self, collected: Sequence[pytest.Item], items: list[pytest.Item]) -> None:
        """`items` is what pytest has left of those that it `collected`."""
        ours = [item for item in collected if isinstance(item, CaseItem)]
        self._marks = {mark.name for item in ours for mark in item.iter_markers()}
        kept = set(items)
        items += [item for item in self._due_back(ours) if item not in kept]
        folded = self._fold({item.key: item for item in ours}, set(items))
        items[:] = [item for item in items if item not in folded]
        self._correct_counts(items)

    def _due_back(self, ours: Sequence[CaseItem]) -> list[CaseItem]:
        option = self._config.option
        if getattr(option, "lf", False) and self._config.cache.get(LAST_FAILED, {}):
            lost = set(lost_failures(self._config, self._file, self._found).values())
            failed = self._config.cache.get(LAST_FAILED, {})
            # What failed in `common` may have moved to a backend.
            due = [i for i in ours if {i.key[0], i.key[0].common} & lost or i.nodeid in failed]
            if any(item.nodeid in failed for item in ours) or lost:
                return [item for item in due if self._could_match(item)]
        if option.keyword or option.markexpr:
            return [item for item in ours if item.key[1] is None and self._could_match(item)]
        return []

    def _fold(self, ours: dict[Key, CaseItem], kept: set[pytest.Item]) -> set[CaseItem]:
        """Gives the backends' items that are not to be shown."""
        folded = set()
        for cell, case in self._found.possible:
            common, own = ours.get((cell.common, case)), ours.get((cell, case))
            if common is None:
                continue
            if common in kept and (own is None or own in kept or self._could_match(own)):
                common.cells.append(cell)
            if own and (common in kept or self._is_deselected_by_name(common)):
                folded.add(own)
        return folded

    def _is_deselected_by_name(self, item: CaseItem) -> bool:
        """Rather than with its whole cell."""
        cell = "::".join((self._file, *cell_names(item.key[0]), ""))
        return item.nodeid.startswith(self._deselected) and not cell.startswith(self._deselected)

    def _could_match(self, item: CaseItem) -> bool:
        """By --deselect, -k and -m."""
        option, is_listing = self._config.option, item.key[1] is None
        marks = {mark.name for mark in item.iter_markers()}

        def keyword(word: str) -> bool | None:
            if is_listing:
                above = [self._file, *cell_names(item.key[0]), *marks]
                return truth_in_unlisted(word, above, self._places)
            return KeywordMatcher.from_item(item)(word)

        def mark(word: str) -> bool | None:
            # A conftest.py that marks other cases by their names might have marked these.
            return None if is_listing and word in self._marks - marks else word in marks

        filters = ((option.keyword.strip(), keyword), (option.markexpr, mark))
        return not item.nodeid.startswith(self._deselected) and all(
            could_hold(expression, truth_of) for expression, truth_of in filters if expression
        )

    def _correct_counts(self, items: Sequence[pytest.Item]) -> None:
        """pytest has no hook by which to take back what it has counted."""
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            kept, possible = set(items), set(self._found.possible)
            deselected = [
                item
                for item in reporter.stats.pop("deselected", ())
                if item not in kept and not (isinstance(item, CaseItem) and item.key in possible)
            ]
            if deselected:
                reporter.stats["deselected"] = deselected
            reporter._numcollected = len(items) + len(deselected)
