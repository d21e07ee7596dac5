"""The run itself, in a thread of pytest's main process. It posts each result for its item."""

import hashlib
import threading
from collections.abc import Collection

from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.core.events import CaseFinished, Event
from farm.core.results import Outcome, Result
from farm.core.runs import ExitStatus, Run
from farm.engine import Request
from farm.engine.planning import with_backends
from farm.engine.request import Pick
from farm.engine.scheduling.attempts import is_due_a_retry
from farm.plugin.exchange import Exchange
from farm.runs.recording import RecordedRun

ENDED = "ended"
"""Posted last, with the error that ended the run, or None."""

Key = tuple[Cell, Case | None]
"""Without a case it stands for those of the cell that could not be listed."""


def name_of(cell: Cell, case: Case) -> str:
    return hashlib.sha256(f"{cell!r} {case.id}".encode()).hexdigest()


class BackgroundRun:
    def __init__(self, request: Request, exchange: Exchange, provisional: Collection[Key]) -> None:
        self._provisional = provisional
        self.run: Run | None = None
        self.posted: dict[Key, Result] = {}
        self._config = request.config
        self._exchange = exchange
        self._recorded = RecordedRun(request)
        self._thread = threading.Thread(target=self._drive, name="farm")
        self._thread.start()

    def finish(self, stopped_with: ExitStatus | None) -> None:
        if stopped_with is not None:
            self._recorded.stop(stopped_with)
        self._thread.join()

    def _drive(self) -> None:
        failure = None
        try:
            self.run = self._recorded.run(self._hear)
            for result in self.run.results:
                self._post(result)
            self._post_provisional(self.run)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
        finally:
            self._exchange.put(ENDED, failure)

    def _post_provisional(self, run: Run) -> None:
        """An item for a case whose backends were not known shows the worst of their results."""
        found: dict[Key, list[Result]] = {}
        for result in run.results:
            found.setdefault((result.cell.common, result.case), []).append(result)
        unlisted = {each.cell.common for each in run.cells if not each.listed}
        for cell, case in self._provisional:
            if case and (cell, case) in found and (cell, case) not in self.posted:
                worst = max(found[cell, case], key=_gravity)
                if cell in unlisted and not worst.is_unexpected_failure:
                    worst = Result(cell, case, Outcome.NOT_RUN)
                self.posted[cell, case] = worst
                self._exchange.put(name_of(cell, case), (worst, run.problems))

    def _hear(self, event: Event) -> None:
        if isinstance(event, CaseFinished):
            result = event.result
            if result.outcome is not Outcome.NOT_RUN and not is_due_a_retry(result, self._config):
                self._post(result)

    def _post(self, result: Result) -> None:
        if (result.cell, result.case) not in self.posted:
            self.posted[result.cell, result.case] = result
            problems = self.run.problems if self.run else ()
            self._exchange.put(name_of(result.cell, result.case), (result, problems))


def _gravity(result: Result) -> tuple[bool, ...]:
    outcome = result.outcome
    return (
        result.is_unexpected_failure,
        outcome is Outcome.NOT_RUN,
        outcome.is_failure,
        outcome.is_verdict,
    )


def narrowed(request: Request, keys: Collection[Key]) -> Request:
    """To the items that pytest has selected."""
    cells = with_backends(request.config, (cell for cell, _ in keys))
    return replace(
        request,
        selection=replace(request.selection, picked=("pytest",)),
        cells=tuple(cell for cell in request.cells if cell in cells),
        picks=tuple(Pick(cell, case) for cell, case in keys if case),
    )
