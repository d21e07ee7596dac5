"""Keeping a cell from being green until its binary has been seen to exit after every case.

Where a process is cut off, its cases keep their verdicts but run once more, for the exit alone.
Meanwhile the cell has a `process` result that is `not_run`, which also tells a resumed run.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.core.errors import Fault
from farm.core.events import CaseRemoved
from farm.core.results import EXIT_UNSEEN, Outcome, Result
from farm.engine.scheduling.attempts import fails_the_run
from farm.engine.scheduling.backlog import Backlog
from farm.engine.scheduling.batching import BatchMaker
from farm.engine.scheduling.publisher import Publisher
from farm.engine.work import Batch

Unseen = Mapping[Case, Cell]
"""Cases that no exit has been seen after, each with the cell that has to wait for one."""

_MOST_SETBACKS = 4
_WHY = "The binary was not seen to exit after some cases, so a crash there cannot be ruled out."


class ExitChecks:
    def __init__(self, publisher: Publisher, maker: BatchMaker, backlog: Backlog) -> None:
        self._publisher = publisher
        self._maker = maker
        self._backlog = backlog
        self._owed: dict[Cell, set[Case]] = {}
        self._unpublished: dict[Cell, None] = {}
        self._published: set[Cell] = set()
        self._failed: set[Cell] = set()
        """A cell has one `process` result, so a second failure at exit would tell nothing."""
        self._spared: dict[tuple[Cell, Case], None] = {}
        """Exits that were not checked, because of a failure that may yet be withdrawn."""
        self._behind_crash: dict[tuple[Cell, Case], dict[Case, Cell]] = {}

    def restore(self, earlier: Result, cases: Sequence[Case]) -> None:
        """From a `process` result of the run that is resumed."""
        if earlier.outcome.is_failure:
            self.failed(earlier.cell, cases)
            return
        owed = set(earlier.details.get("cases", ()))
        self._published.add(earlier.cell)
        self.check({case: earlier.cell for case in cases if case.id in owed})

    def owe(self, unseen: Unseen) -> None:
        for case, cell in unseen.items():
            if cell not in self._failed:
                self._owed.setdefault(cell, set()).add(case)
                self._unpublished[cell] = None
            else:
                self._spared[cell, case] = None

    def check(self, unseen: Unseen) -> None:
        self.owe(unseen)
        places = [(cell, case) for case, cell in unseen.items() if cell not in self._failed]
        self._backlog.extend(self._maker.exit_checks(places))

    def clear(self, unseen: Unseen) -> None:
        for case, cell in unseen.items():
            if cell in self._owed:
                self._owed[cell].discard(case)
                if not self._owed[cell]:
                    self._forget(cell, case)

    def spare(self, unseen: Unseen) -> None:
        """The run fails anyway."""
        self._spared |= {(cell, case): None for case, cell in unseen.items()}
        self.clear(unseen)

    def withdraw(self, process: Result) -> None:
        """A failure at exit was a sick device's."""
        self._failed.discard(process.cell)
        self._published.discard(process.cell)
        self._publisher.crashes.pop((process.cell, process.case), None)
        self._publisher.emit(CaseRemoved(process.cell, process.case))

    def check_spared(self) -> None:
        spared, self._spared = self._spared, {}
        for cell in dict.fromkeys(cell for cell, _ in spared):
            self.check({case: cell for its, case in spared if its == cell})

    def failed(self, cell: Cell, after: Iterable[Case]) -> None:
        self._failed.add(cell)
        self._spared |= {
            (cell, case): None for case in (*after, *sorted(self._owed.pop(cell, ()), key=str))
        }
        self._unpublished.pop(cell, None)

    def put_off(self, crash: Result, unseen: Unseen) -> None:
        """These ran before a crash. They need no check if its retries fail the run anyway."""
        if unseen:
            self.owe(unseen)
            self._behind_crash.setdefault((crash.cell, crash.case), {}).update(unseen)

    def retries_ended(self, result: Result) -> None:
        if unseen := self._behind_crash.pop((result.cell, result.case), None):
            if fails_the_run(result, self._maker.config):
                self.spare(unseen)
            else:
                self.check(unseen)

    def check_again(self, batch: Batch, left: Sequence[Case], *, was_tried: bool) -> None:
        """An exit check has ended, and left these cases."""
        if not left or batch.cell in self._failed:
            return
        setbacks = batch.setbacks + 1 if was_tried else batch.setbacks
        if setbacks < _MOST_SETBACKS:
            # A link that keeps dropping may still last for half of them.
            for half in (left[: len(left) // 2], left[len(left) // 2 :]):
                self._backlog.add(replace(batch, cases=tuple(half), setbacks=setbacks))
            return
        message = (
            f"{left[0].binary} was cut off {setbacks} times before it could be seen to exit. "
            "Check the device's link."
        )
        self._publisher.problem(batch.cell, Fault(EXIT_UNSEEN, message))

    def publish(self) -> None:
        """Once a heartbeat, since each such result lists all the cases that are owed."""
        for cell in self._unpublished:
            cases = self._owed[cell]
            process = Case.process_of(next(iter(cases)).binary)
            details = {"cases": sorted(case.id for case in cases)}
            self._publisher.finished(
                Result(cell, process, Outcome.NOT_RUN, 0, _WHY, EXIT_UNSEEN, details=details)
            )
            self._published.add(cell)
        self._unpublished.clear()

    def _forget(self, cell: Cell, last: Case) -> None:
        del self._owed[cell]
        self._unpublished.pop(cell, None)
        if cell in self._published:
            self._published.remove(cell)
            self._publisher.emit(CaseRemoved(cell, Case.process_of(last.binary)))
