"""Finding out the cases of a plan, without running or storing any."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.core.events import CellListed, Event, Listener, ProblemFound
from farm.core.results import Problem
from farm.engine.controller import Controller
from farm.engine.crews.station import DEFAULT_WAIT
from farm.engine.plan import Plan


class Survey(Struct):
    cases: dict[Cell, list[Case]]
    unlisted: list[Cell]
    """Cells that may have more."""
    problems: list[Problem] = []


def survey(
    plan: Plan, state_dir: Path, listener: Listener = lambda event: None, wait: float = DEFAULT_WAIT
) -> Survey:
    """A binary lists its cases on a device, so this deploys."""
    found = Survey({cell: [] for cell in plan.cells}, list(plan.cells))

    def note(cell: Cell, case: Case) -> bool:
        found.cases[cell].append(case)
        return False

    def hear(event: Event) -> None:
        if isinstance(event, CellListed):
            found.unlisted.remove(event.cell)
        elif isinstance(event, ProblemFound):
            found.problems.append(event.problem)
        listener(event)

    Controller(replace(plan, picks=note), state_dir, wait=wait).run_unrecorded(hear)
    # Binaries and models become known in no set order.
    for cases in found.cases.values():
        cases.sort(key=lambda case: (not case.binary, case.binary))
    return found
