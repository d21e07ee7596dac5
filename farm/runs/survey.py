"""Finding out the cases of a plan, without running or storing any."""

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.core.events import CasesPlanned, CellListed, CellObserved, Event, Listener, ProblemFound
from farm.core.results import Problem
from farm.engine import Request, execute
from farm.store import Store


class Survey(Struct):
    cases: dict[Cell, list[Case]]
    unlisted: list[Cell]
    """Cells that may have more."""
    problems: list[Problem] = []
    provisional: set[tuple[Cell, Case]] = set()
    """Shown once, though each may have several backends as subcases."""

    @property
    def possible(self) -> list[tuple[Cell, Case]]:
        """The provisional cases, in each other cell that they may turn out to enter."""
        return [
            (other, case)
            for cell, cases in self.cases.items()
            for other in self.cases
            if other != cell and other.common == cell.common
            for case in cases
            if (cell, case) in self.provisional
        ]


def survey(request: Request, listener: Listener = lambda event: None) -> Survey:
    """A binary lists its cases on a device, so this deploys."""
    found = Survey({cell: [] for cell in request.cells}, list(request.cells))
    bundles: dict[Cell, str] = {}
    unplaced: dict[Cell, list[Case]] = {}

    def hear(event: Event) -> None:
        match event:
            case CasesPlanned(cell, cases, provisional):
                (unplaced if provisional else found.cases).setdefault(cell, []).extend(cases)
            case CellListed(cell):
                found.unlisted.remove(cell)
            case CellObserved(cell, bundle) if bundle:
                bundles[cell] = bundle
            case ProblemFound(problem):
                found.problems.append(problem)
        listener(event)

    execute(replace(request, only_lists=True), hear)
    with Store(request.state_dir) as store:
        for cell, cases in unplaced.items():
            known = store.placements(cell.common, bundles[cell])
            for case in cases:
                if case.id not in known:
                    found.cases[cell].append(case)
                    found.provisional.add((cell, case))
                for home in map(cell.with_backend, known.get(case.id, ())):
                    if home in found.cases and request.selection.includes_in(home, case):
                        found.cases[home].append(case)
    # Binaries and models become known in no set order.
    for cases in found.cases.values():
        cases.sort(key=lambda case: (not case.binary, case.binary))
    return found
