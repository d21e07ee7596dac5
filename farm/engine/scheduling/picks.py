"""The single cases that a request is narrowed to, and which of them have turned up."""

from collections.abc import Iterable

from farm.core.backends import has_left_common
from farm.core.cells import Case, Cell, Kind
from farm.core.results import Outcome
from farm.engine.request import Pick, Request

_Key = tuple[Cell, Case | str]
"""With a binary's name, it stands for all of that binary's cases."""


class Picks:
    def __init__(self, request: Request) -> None:
        self._takes_all = request.picks is None
        self._picks = {_key_of(pick): pick for pick in request.picks or ()}
        self._missing = {key: pick for key, pick in self._picks.items() if pick.required}
        for result in request.earlier:
            if result.outcome is not Outcome.NOT_RUN:
                self.found(result.cell, [result.case])

    def missing_in(self, cell: Cell) -> list[Case]:
        return [pick.case for pick in self._missing.values() if pick.cell == cell]

    def includes(self, cell: Cell, case: Case) -> bool:
        return self._takes_all or any(key in self._picks for key in _keys_for(cell, case))

    def found(self, cell: Cell, cases: Iterable[Case]) -> None:
        if self._missing:
            for key in (key for case in cases for key in _keys_for(cell, case)):
                self._missing.pop(key, None)


def _key_of(pick: Pick) -> _Key:
    return pick.cell, pick.case.binary if pick.case.kind is Kind.PROCESS else pick.case


def _keys_for(cell: Cell, case: Case) -> list[_Key]:
    """A pick in `common` follows its case to the backends that it moves to."""
    cells = [cell, cell.common] if has_left_common(cell, case) else [cell]
    return [(each, what) for each in cells for what in (case, case.binary)]
