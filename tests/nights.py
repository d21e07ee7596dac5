"""A real store, filled a night at a time with the results that a test names."""

from datetime import timedelta

from farm.analysis.diff import diff_runs
from farm.analysis.history import histories
from farm.core.cells import Case, Kind
from farm.core.criteria import NO_CRITERIA
from farm.core.events import CaseFinished, CellListed, CellObserved
from farm.core.results import Outcome
from farm.core.runs import CellRecord
from farm.core.selection import Selection
from farm.store import Store
from tests.builders import CELL, STARTED, a_result

EVERYTHING = Selection()
BINARY = Case.named(Kind.PROCESS, "DelegateUnitTests", binary="DelegateUnitTests")


def passed(case="Add", **fields):
    return a_result(case, **fields)


def failed(case="Add", **fields):
    return a_result(case, Outcome.FAILED, **fields)


def crashed(case="Add", **fields):
    return a_result(case, Outcome.CRASHED, **fields)


def skipped(case="Add", **fields):
    return a_result(case, Outcome.SKIPPED, **fields)


def not_run(case="Add", **fields):
    return a_result(case, Outcome.NOT_RUN, **fields)


class Nights:
    """The first run is 20250114-031500, and each further one comes a day later."""

    def __init__(self, folder):
        self.folder = folder
        self._count = 0
        self.store = Store(folder, self._now)

    def _now(self):
        return STARTED + timedelta(days=self._count)

    def next_day(self):
        self._count += 1

    def use_config(self, name):
        with self.store:
            self.store = Store(self.folder, self._now, config=name)

    def run(
        self,
        *results,
        selection=EVERYTHING,
        listed=True,
        bundle="b1",
        criteria=NO_CRITERIA,
        label=None,
        observed=None,
        revision=None,
    ):
        cells = list(dict.fromkeys(result.cell for result in results)) or [CELL]
        recorder = self.store.begin(selection, cells, criteria, label, revision=revision)
        for cell in cells:
            recorder(CellObserved(cell, bundle, observed or {}))
            if listed:
                recorder(CellListed(cell))
        for result in results:
            recorder(CaseFinished(result))
        recorder.finish()
        self.next_day()
        return self.store.load()

    def log(self, *results, unnamed=None, name=None):
        record = CellRecord(CELL, True, results, unnamed=unnamed)
        self.store.add_import(name, None, NO_CRITERIA, lambda _: ([record], []))
        self.next_day()
        return self.store.load()

    def diff(self, against=None):
        run = self.store.load()
        return diff_runs(run, against or self.store.past_of(run))

    def news(self, against=None):
        """The latest run's diff, as each case's name and what became of it."""
        changes = [each for its in self.diff(against).changes.values() for each in its]
        return {change.case.name: change.kind.value for change in changes}

    def history(self, pattern="Add", where=EVERYTHING):
        return histories(self.store.past_of_cases([pattern], where), where)


def open_nights(folder):
    """The body of a fixture."""
    nights = Nights(folder)
    yield nights
    nights.store.__exit__(None)
