"""One failure in full, and the command that runs it again."""

from msgspec import Struct

from farm.core.results import Result
from farm.reports.commands import Commands
from farm.reports.excerpts import assertions_in, lines_of
from farm.reports.wording import how_it_ended, places_of


class Failure(Struct, frozen=True):
    """Its words are made on demand, since a report may show only a few of 50,000."""

    result: Result
    commands: Commands | None
    """None for an imported log, whose lab farm does not know."""

    @property
    def name(self) -> str:
        return str(self.result.case)

    @property
    def place(self) -> str:
        return places_of([self.result.cell])[0]

    @property
    def ending(self) -> str:
        return how_it_ended(self.result)

    @property
    def reason(self) -> str:
        """Why it is a known failure, or empty."""
        return str(self.result.details.get("known", ""))

    @property
    def output(self) -> list[str]:
        return lines_of(self.result.output)

    @property
    def assertions(self) -> list[str]:
        """The lines of `output` that are failed assertions and their values."""
        return assertions_in(self.output)

    @property
    def rerun(self) -> str:
        return self.commands.rerun(self.result) if self.commands else ""
