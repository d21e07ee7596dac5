"""What pytest is told once the run has ended, so that the two agree."""

from collections.abc import Iterator

import pytest

from farm.analysis.warnings import cell_warnings
from farm.core.results import Outcome
from farm.core.runs import ExitStatus, Run
from farm.plugin.answers import failure_text, harmless, unshown, why_not
from farm.plugin.background import BackgroundRun
from farm.plugin.naming import Names, Naming
from farm.reports.content.overview import closing_of
from farm.reports.text import one_line
from farm.reports.wording import problem_heading
from farm.runs.survey import Survey


def late_failures(
    background: BackgroundRun, found: Survey, has_failed: bool
) -> Iterator[tuple[Names, str]]:
    """What no item has shown, such as a crash at exit. `has_failed` is whether any item did."""
    run = background.run
    if run is None:
        if not has_failed:
            yield ("run",), harmless(str(background.error))
        return
    results, naming = unshown(run, background.posted.values()), Naming(found)
    naming.add([(result.cell, result.case) for result in results])
    for result in results:
        text = failure_text(result)
        if result.outcome is Outcome.NOT_RUN:
            text = why_not(result.cell, run.problems, result.cause)
        yield naming.names[result.cell, result.case], text
    if run.exit_code is not ExitStatus.OK and not (results or has_failed):
        yield ("run",), "\n".join(summary(None, run))


def report_failure(config: pytest.Config, file: str, names: Names, text: str) -> None:
    """As if an item of this name had failed."""
    nodeid, place = "::".join((file, *names)), (file, 0, " ".join(names))
    for report in (
        pytest.TestReport(nodeid, place, {}, "failed", text, "call"),
        pytest.TestReport(nodeid, place, {}, "passed", None, "teardown"),
    ):
        config.hook.pytest_runtest_logreport(report=report)


def summary(found: Survey | None, run: Run | None) -> list[str]:
    """It has the listing's problems too, although their items may not be selected."""
    problems = [*(found.problems if found else ()), *(run.problems if run else ())]
    lines = [one_line(f"{problem_heading(each)}: {each.message}") for each in problems]
    if run:
        for record in run.cells:
            lines += [one_line(f"{record.cell}: {each}") for each in cell_warnings(record)]
        lines.append(closing_of(run).text)
    return [harmless(line) for line in dict.fromkeys(lines)]
