"""The one stream that a run emits. It feeds the store and the live display."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from farm.core.cells import Case, Cell
from farm.core.results import Problem, Result


class CasesPlanned(Struct, frozen=True):
    """These cases join a cell, in order. Each is `not_run` until it has a result."""

    cell: Cell
    cases: tuple[Case, ...]
    provisional: bool = False
    """Set where they may turn out to have backends as subcases, and so belong to other cells."""


class CaseMoved(Struct, frozen=True):
    """A provisional case leaves this cell, with any result that it had there."""

    cell: Cell
    case: Case


class CellListed(Struct, frozen=True):
    """Every case of this cell has been planned. A cell without this event is never complete."""

    cell: Cell


class CellObserved(Struct, frozen=True):
    """What a cell is being tested with. Later events add to earlier ones."""

    cell: Cell
    bundle: str | None = None
    observed: Mapping[str, str] = {}


class DeviceBusy(Struct, frozen=True):
    """What a device is doing now, for the live display: "sending 2.7", or a case's name."""

    target: str
    device: str
    activity: str
    notable: bool = False
    """Worth a line in a log too, as waiting for another controller is."""


class CaseFinished(Struct, frozen=True):
    """A case's result. It replaces any earlier one, and a `process` result needs no planning."""

    result: Result


class ProblemFound(Struct, frozen=True):
    problem: Problem


class IncidentNoted(Struct, frozen=True):
    """Trouble that the run goes on from, such as a link that dropped."""

    problem: Problem


Event = (
    CasesPlanned
    | CaseMoved
    | CellListed
    | CellObserved
    | DeviceBusy
    | CaseFinished
    | ProblemFound
    | IncidentNoted
)
Listener = Callable[[Event], None]
