"""The run itself, in a thread of pytest's main process. It posts an answer for each item."""

import hashlib
import threading

from msgspec.structs import replace

from farm.core.backends import has_left_common
from farm.core.cells import Case, Cell
from farm.core.events import CaseFinished, Event
from farm.core.results import Outcome
from farm.core.runs import ExitStatus, Run
from farm.engine import Request
from farm.engine.request import Pick
from farm.engine.scheduling.attempts import is_due_a_retry
from farm.engine.scheduling.publisher import is_due_a_stack
from farm.engine.scheduling.sibling_tries import may_follow_its_device
from farm.engine.workloads.binaries import binary_names
from farm.plugin.answers import Chosen, ItemAnswer, final_answers
from farm.plugin.exchange import Exchange
from farm.plugin.naming import Key
from farm.runs.recording import RecordedRun
from farm.runs.survey import Survey

ENDED = "ended"
"""Posted last, with the error that ended the run, or None."""


def name_of(key: Key) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()


class BackgroundRun:
    def __init__(self, request: Request, found: Survey, chosen: Chosen, exchange: Exchange) -> None:
        self.run: Run | None = None
        self.error: str | None = None
        self.posted: dict[Key, ItemAnswer] = {}
        self._chosen = chosen
        self._unplaced: set[Key] = {*found.provisional, *found.possible}
        self._config = request.config
        self._exchange = exchange
        self._recorded = RecordedRun(narrowed(request, found, chosen))
        self._thread = threading.Thread(target=self._drive, name="farm")
        self._thread.start()

    def finish(self, stopped_with: ExitStatus | None) -> None:
        if stopped_with is not None:
            self._recorded.stop(stopped_with)
        self._thread.join()

    def _drive(self) -> None:
        try:
            self.run = self._recorded.run(self._hear)
            for key, answer in final_answers(self.run, self._chosen, self._unplaced).items():
                self._post(key, answer)
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}"
        finally:
            self._exchange.put(ENDED, self.error)

    def _hear(self, event: Event) -> None:
        """An item whose case may still move to another cell has to wait for the end."""
        if isinstance(event, CaseFinished):
            result, key = event.result, (event.result.cell, event.result.case)
            config = self._config
            comes_again = is_due_a_retry(result, config) or is_due_a_stack(result, config)
            may_be_sick = len(config.target(result.cell.target).devices) > 1
            comes_again |= may_be_sick and may_follow_its_device(result)
            is_final = not comes_again and key not in self._unplaced
            if key in self._chosen and is_final and result.outcome is not Outcome.NOT_RUN:
                self._post(key, ItemAnswer([result]))

    def _post(self, key: Key, answer: ItemAnswer) -> None:
        if key not in self.posted:
            self.posted[key] = answer
            self._exchange.put(name_of(key), answer)


def narrowed(request: Request, found: Survey, chosen: Chosen) -> Request:
    """To the chosen items.

    A listed case is asked for by name, so that the run is incomplete if it has vanished. Where a
    bundle's cases are all chosen, or could not be listed, those that have appeared since run too.
    """
    covered = {(cell, case) for (_, case), cells in chosen.items() for cell in cells}
    possible = set(found.possible)
    listed = {(cell, case) for cell, cases in found.cases.items() for case in cases}
    everything: set[Key] = {*listed, *possible, *((cell, None) for cell in found.unlisted)}
    partly = {cell.common for cell, _ in everything - covered}
    used = {cell for cell, _ in covered}
    whole = {cell.common for cell in (used if partly else request.cells)} - partly
    cells = tuple(cell for cell in request.cells if cell in used or cell.common in whole)

    picks = []
    for cell, case in covered:
        if case:
            may_move = cell.common in whole and has_left_common(cell, case)
            required = may_move or (cell, case) not in possible
            picks.append(Pick(cell.common if may_move else cell, case, required))
    known = {(cell.common, case.binary) for cell, case in listed}
    for cell in cells:
        for binary in _binaries(request, cell):
            is_unknown = (cell, None) in covered and (cell.common, binary) not in known
            if is_unknown or cell.common in whole:
                process = Case.process_of(binary)
                picks.append(Pick(cell, process, required=False))
    selection = replace(request.selection, picked=("pytest",) if partly else ())
    return replace(request, selection=selection, cells=cells, picks=tuple(picks))


def _binaries(request: Request, cell: Cell) -> list[str]:
    """The empty name is that of the models, which have no binary."""
    bundle = request.config.target(cell.target).bundle
    return ["", *binary_names(bundle.tests).values()] if bundle else [""]
