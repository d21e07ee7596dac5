"""One failure in full, and the command that runs it again."""

import re
import shlex

from msgspec import Struct

from farm.core.cells import Kind, spelled
from farm.core.results import Result
from farm.reports.ci_commands import INSIDE_A_LINE
from farm.reports.excerpts import assertions_in, lines_of
from farm.reports.wording import how_it_ended, places_of

# A glob has no escapes, an option is split at commas, and its ends are stripped.
_NEEDS_WILDCARD = re.compile(rf"[,*]|\A\s|\s\Z|{INSIDE_A_LINE.pattern}")


class Failure(Struct, frozen=True):
    """Its words are made on demand, since a report may show only a few of 50,000."""

    result: Result
    imported: bool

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
        """Empty for an imported log, whose lab farm does not know."""
        return "" if self.imported else rerun_command(self.result)


def rerun_command(result: Result) -> str:
    cell, case = result.cell, result.case
    options = [*cell.names.items(), *(("axis", each) for each in spelled(cell.variant))]
    if case.kind is Kind.MODEL:
        options.append(("model", case.name))
    elif case.kind is Kind.PROCESS:  # No one case is at fault, so it takes them all.
        options.append(("case", ""))
    else:
        options += [("suite", case.suite)] if case.suite else []
        options.append(("case", case.name))
    return " ".join(["farm run", *(_option(flag, name) for flag, name in options)])


def _option(flag: str, name: str) -> str:
    glob = "".join(each if each.isprintable() else "?" for each in _NEEDS_WILDCARD.sub("?", name))
    return f"--{flag}{'=' if glob.startswith('-') else ' '}{shlex.quote(glob or '*')}"
