"""The `farm bisect` that the report of a regression offers."""

from msgspec import Struct

from farm.core.builds import commit_in
from farm.core.cells import Case, Cell
from farm.core.history import visit_of
from farm.core.runs import Run
from farm.reports.commands import Option, case_options, cell_options, commands_of


class Offer(Struct, frozen=True):
    lead: str
    command: str


def bisect_offer(
    run: Run, cell: Cell, case: Case, good_revision: str | None, slower: bool = False
) -> Offer | None:
    """It names both ends, so later runs do not change it. None where there is nothing to search."""
    record = next(each for each in run.cells if each.cell == cell)
    good, bad = commit_in(good_revision), commit_in(visit_of(run, record).revision)
    if not (good and bad) or good == bad or run.imported:
        return None
    options: list[Option] = [("good", good), ("bad", bad), *cell_options(cell), *case_options(case)]
    if slower:
        options.append("--slower")
    image = record.observed.get("image")
    if image and image.startswith("none, "):  # As `farm build --no-docker` notes it.
        options.append("--no-docker")
    commands = commands_of(run)
    lead = f"To find the commit{commands.where}{'' if image else ', if the config has a build'}:"
    return Offer(lead, commands.line("bisect", *options))
