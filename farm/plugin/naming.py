"""The ids of items. Each is unique, whatever the cases are called."""

from collections import Counter
from collections.abc import Iterable, Sequence

from farm.core.cells import Case, Cell, Kind
from farm.reports.ci_commands import inert_inside
from farm.reports.text import one_line
from farm.runs.survey import Survey

Key = tuple[Cell, Case | None]
"""What an item is for. Without a case it stands for those of the cell that could not be listed."""

Names = tuple[str, ...]
"""The parts of an id after the file's name."""

LISTING = "listing"


def place_names(cell: Cell) -> Names:
    """An axis is written as `release-23.08`, since `-k` takes no `=`."""
    return (*cell.names.values(), *(f"{axis}-{value}" for axis, value in cell.variant))


def cell_names(cell: Cell) -> Names:
    return _cleaned(place_names(cell))


class Naming:
    def __init__(self, found: Survey) -> None:
        binaries = {case.binary for cases in found.cases.values() for case in cases} - {""}
        self._with_binary = len(binaries) > 1
        self._taken: set[str] = set()
        self.names: dict[Key, Names] = {}
        keys: list[Key] = []
        for cell, cases in found.cases.items():
            keys += [(cell, case) for case in cases]
            if cell in found.unlisted:
                keys.append((cell, None))
        self.add(keys)
        self.add(found.possible)

    def add(self, keys: Sequence[Key]) -> None:
        """Name those that have no name yet. No other name changes."""
        plain = {key: self._plain(*key) for key in keys if key not in self.names}
        # A case with no suite may have a suite's name.
        seen = Counter({names[:end] for names in plain.values() for end in range(len(names))})
        self._taken.update(map("::".join, seen))
        numbers = {}
        for key, names in plain.items():
            seen[names] += 1
            numbers[key] = seen[names]
        # A case that is really called `a #2` has that name before the second `a` does.
        given = {}
        for key in sorted(plain, key=lambda key: numbers[key] > 1):
            if self._take(names := _numbered(plain[key], numbers[key])):
                given[key] = names
        for key in plain:
            while key not in given:
                numbers[key] += 1
                if self._take(names := _numbered(plain[key], numbers[key])):
                    given[key] = names
            self.names[key] = given[key]

    def _take(self, names: Names) -> bool:
        joined = "::".join(names)
        is_free = joined not in self._taken
        self._taken.add(joined)
        return is_free

    def _plain(self, cell: Cell, case: Case | None) -> Names:
        if case is None:
            own = [LISTING]
        elif case.kind is Kind.TEST:
            own = [case.binary if self._with_binary else "", case.suite, case.name]
        else:
            own = ["models" if case.kind is Kind.MODEL else case.kind, case.name]
        return cell_names(cell) + _cleaned(own)


def _cleaned(parts: Iterable[str]) -> Names:
    return tuple(inert_inside(one_line(part)).replace("::", ":") for part in parts if part)


def _numbered(names: Names, number: int) -> Names:
    return names if number == 1 else (*names[:-1], f"{names[-1]} #{number}")
