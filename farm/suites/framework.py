"""What farm needs to know of a test framework."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from msgspec import Struct

from farm.core.cells import Case
from farm.core.output import Ending
from farm.core.results import Verdict

Variables = tuple[tuple[str, str], ...]

MOST_FILTER_BYTES = 32_000
"""For the names of the cases on one command line."""


class Place(NamedTuple):
    """All that a report says of which case it means."""

    suite: str
    name: str
    file: str = ""
    line: str = ""


class Listing(Struct, frozen=True, dict=True):
    cases: Mapping[Case, Place]
    runnable: tuple[Case, ...]
    """Those that the binary does not skip, in the order that it runs them."""
    ignores_filter: bool = False
    """Whether its `main` selects cases itself, whatever the command line says."""

    @cached_property
    def positions(self) -> dict[Case, int]:
        return {case: position for position, case in enumerate(self.runnable, start=1)}


class Query(NamedTuple):
    """A process that lists cases."""

    arguments: Sequence[str]
    variables: Variables = ()
    writes_file: bool = False
    """If it does, the file's content stands for its output."""


class SubcaseFilter(Struct, frozen=True):
    """Which of the subcases that are named after backends a process may enter."""

    allowed: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


NO_FILTER = SubcaseFilter()


class Numbering(Struct, frozen=True):
    """How a device can go on after a crash by itself, where cases are selected by number."""

    first: int
    last: int
    option: str
    """With a number behind it, it replaces `first` in the process's arguments."""
    last_started: str
    """A script that prints the number of the case that crashed. `$1` is the end of the output."""


class Conclusion(Struct):
    """What is left to say when a process has ended. Other cases did not start."""

    verdicts: list[tuple[Case, Verdict]] = []
    in_doubt: tuple[Case, ...] = ()
    """Any verdicts that these were given are withdrawn."""
    process: Verdict | None = None
    """Set where the process failed after its last case."""
    unless_muted: Verdict | None = None
    """Where the report just stops in the one case in doubt: its verdict, unless it stopped it."""


class Report(Protocol):
    """The report on one case, from a file that only the framework writes."""

    @property
    def is_whole(self) -> bool: ...

    @property
    def stranger(self) -> Place | None:
        """A case that ran where the listing has another."""

    def feed(self, data: bytes) -> object: ...

    def finish(self, ending: Ending | None) -> Conclusion: ...


class Stream(Protocol):
    """The output of one process, which runs as many as it can of some cases."""

    @property
    def cases(self) -> Sequence[Case]:
        """Those that it runs."""

    @property
    def arguments(self) -> Sequence[str]: ...

    @property
    def numbering(self) -> Numbering | None:
        """None where the report does not prove which case a crash was in."""

    def going_on_at(self, first: int) -> "Stream | None":
        """That of the next process, if this is the number of the first case that did not start."""

    @property
    def current(self) -> Case | None: ...

    @property
    def output(self) -> str:
        """What the current case has printed."""

    @property
    def outside_output(self) -> str:
        """What was printed outside the cases."""

    @property
    def step(self) -> int:
        """Grows as each case starts, and with the totals. Each step has its own time limit."""

    @property
    def confused(self) -> bool:
        """Whether the rest cannot be believed, so the process may as well end."""

    @property
    def inside_case(self) -> bool: ...

    @property
    def is_exiting(self) -> bool:
        """Whether the last case has run to its end, and only the process's exit is left."""

    @property
    def entered_backend(self) -> bool:
        """Whether the current case has entered a subcase that its filter allows."""

    def wants_to_ask(self) -> bool:
        """The current step is overdue. True if a signal that can be answered should come first."""

    def feed(self, data: bytes) -> list[tuple[Case, Verdict]]: ...

    def finish(self, ending: Ending | None) -> Conclusion:
        """`ending` is None where farm stopped the process through no fault of its current step."""


class Framework(Protocol):
    @property
    def marks(self) -> Sequence[bytes]:
        """Every binary of its has one of these, or else one of its libraries does."""

    def next_listing(self, outputs: Sequence[bytes], file: str) -> Query | None:
        """A further process to list the cases, unless these outputs are enough."""

    @property
    def listing_end(self) -> bytes | None: ...

    def read_listing(self, binary: str, outputs: Sequence[bytes]) -> Listing | None: ...

    def variables(self, listing: Listing, first: Case) -> Variables:
        """What the process of a stream that starts with this case needs in its environment."""

    def stream(
        self, listing: Listing, cases: Sequence[Case], subcases: SubcaseFilter = NO_FILTER
    ) -> Stream: ...

    def report(
        self, listing: Listing, case: Case, file: str, subcases: SubcaseFilter = NO_FILTER
    ) -> tuple[str, Report]:
        """The argument that sends the report to a file, and the reader of that."""
