"""The one stream that a run emits. It feeds the store and the live display."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from farm.core.cells import Case, Cell
from farm.core.results import Problem, Result


class _Event(Struct, frozen=True, tag=True, tag_field="event"):
    """In JSON, each has its class's name under `event`."""


class CasesPlanned(_Event, frozen=True):
    """These cases join a cell, in order. Each is `not_run` until it has a result."""

    cell: Cell
    cases: tuple[Case, ...]
    provisional: bool = False
    """Set where they may turn out to have backends as subcases, and so belong to other cells."""


class CaseRemoved(_Event, frozen=True):
    """A case leaves this cell, with any result: it was provisional, or a `process` that is well."""

    cell: Cell
    case: Case


class CellListed(_Event, frozen=True):
    """Every case of this cell has been planned. A cell without this event is never complete."""

    cell: Cell


class CellObserved(_Event, frozen=True):
    """What a cell is being tested with. Later events add to earlier ones."""

    cell: Cell
    bundle: str | None = None
    observed: Mapping[str, str] = {}


class DeviceBusy(_Event, frozen=True):
    """What a device is doing now, for the live display: "sending 2.7", or a case's name."""

    target: str
    device: str
    activity: str
    notable: bool = False
    """Worth a line in a log too, as waiting for another controller is."""


class CaseFinished(_Event, frozen=True):
    """A case's result. It replaces any earlier one, and a `process` result needs no planning."""

    result: Result


class ProblemFound(_Event, frozen=True):
    problem: Problem


class IncidentNoted(_Event, frozen=True):
    """Trouble that the run goes on from, such as a link that dropped."""

    problem: Problem


class ModelsRead(_Event, frozen=True):
    fingerprint: str
    """The delegate and a hash of the models, by which a resumed run knows them again."""


class Heartbeat(_Event, frozen=True):
    """It comes many times a second, so that a listener can act when nothing else happens."""


Event = (
    CasesPlanned
    | CaseRemoved
    | CellListed
    | CellObserved
    | DeviceBusy
    | CaseFinished
    | ProblemFound
    | IncidentNoted
    | ModelsRead
    | Heartbeat
)
Listener = Callable[[Event], None]
