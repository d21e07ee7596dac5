"""The probes of one binary's cases, and moving each case to the cells that they show."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import COMMON, Case, Cell
from farm.core.errors import Fault
from farm.core.events import CaseRemoved, CellObserved
from farm.core.results import Outcome, Result, Subcases, Verdict
from farm.core.runs import ENDED_EARLY
from farm.engine.scheduling.attempts import Attempts, result_of
from farm.engine.scheduling.placement import Miss, Placement
from farm.engine.scheduling.publisher import Publisher
from farm.engine.work import Candidate, Predecessors, WorkloadInfo


class FollowUp(Struct):
    """What is left to do when some probes have ended."""

    probes: list[tuple[Cell, Case]] = []
    in_common: list[tuple[Case, Miss]] = []
    """Attempts that turned out to be `common`'s. They may be due a retry."""


class Probes:
    def __init__(self, info: WorkloadInfo, publisher: Publisher, attempts: Attempts) -> None:
        self.common = info.cells[0].common
        self.barred: Mapping[str, Fault] = {}
        self._backends = info.target.backends
        self._publisher = publisher
        self._attempts = attempts
        self._placements: dict[Case, Placement] = {}
        self._ended_early: Counter[Cell] = Counter()

    def list_once(self, case: Case, candidate: Candidate) -> None:
        """For a request that only lists."""
        if wanted := self._wanted(case, candidate):
            cell = self.common.with_backend(COMMON if COMMON in wanted else wanted[0])
            self._publisher.planned(cell, [case], provisional=True)

    def begin(
        self,
        case: Case,
        candidate: Candidate,
        earlier: Mapping[tuple[Cell, Case], Result],
        follow_up: FollowUp,
    ) -> None:
        common, wanted = self.common, self._wanted(case, candidate)
        cells = map(common.with_backend, (*self._backends, COMMON))
        found = {cell.backend: earlier[cell, case] for cell in cells if (cell, case) in earlier}
        entered = {b for b, result in found.items() if result.outcome is not Outcome.NOT_RUN}
        failed_in_common = COMMON in found and found[COMMON].outcome.is_failure
        if COMMON in entered:
            entered.remove(COMMON)
            wanted = [b for b in wanted if b in found and b != COMMON and b not in entered]
        if not wanted:
            return
        withheld = {backend: Verdict.kept_by(fault) for backend, fault in self.barred.items()}
        withheld |= candidate.withheld
        usable = [backend for backend in self._backends if backend not in withheld]
        due = [backend for backend in usable if backend in wanted and backend not in entered]
        spare = [backend for backend in usable if backend not in wanted]
        guessed = [backend for backend in due if backend in found]
        self._placements[case] = Placement(
            common, wanted, spare, withheld, candidate.like_common, set(due), entered, guessed
        )
        self._placements[case].failed_in_common = failed_in_common
        if COMMON in wanted and not entered:
            self._publisher.planned(common, [case], provisional=True)
        self._publisher.await_listing(common.with_backend(b) for b in wanted if b != COMMON)
        follow_up.probes += [(common.with_backend(backend), case) for backend in due]
        self._go_on(case, follow_up)

    def is_wanted(self, cell: Cell, case: Case) -> bool:
        return cell.backend in self._placements[case].wanted

    def judged(self, cell: Cell, case: Case, device: str, verdict: Verdict) -> bool:
        """Whether the verdict is one for this cell. It may yet be replaced."""
        placement = self._placements[case]
        placement.misses.pop(cell.backend, None)
        if verdict.subcases.entered and cell.backend not in placement.entered:
            placement.entered.add(cell.backend)
            placement.shown = None
            if COMMON in placement.wanted:
                self._publisher.emit(CaseRemoved(self.common, case))
        if cell.backend in placement.entered:
            return cell.backend in placement.wanted
        if verdict.outcome is not Outcome.NOT_RUN or verdict.cause:
            placement.misses[cell.backend] = Miss(device, verdict)
        if placement.is_learned and (miss := placement.in_common()):
            self._show(case, placement, miss)
        return False

    def cut_off(
        self, cell: Cell, case: Case, device: str, verdict: Verdict, *, was_seen_in: bool
    ) -> None:
        """The news that it entered may have gone down with the device, and it must show up."""
        shows_in_common = verdict.outcome.is_failure and self._placements[case].is_shown_in_common
        shows_here = cell != self.common and self.is_wanted(cell, case)
        entered = was_seen_in or (shows_here and not shows_in_common)
        self.judged(cell, case, device, replace(verdict, subcases=Subcases(entered)))

    def ended(self, cell: Cell, case: Case, after: Predecessors, follow_up: FollowUp) -> bool:
        """Its last verdict stands. Gives whether that is one for this cell."""
        placement, backend = self._placements[case], cell.backend
        placement.due.remove(backend)
        if miss := placement.misses.get(backend):
            placement.misses[backend] = replace(miss, after=after)
        self._go_on(case, follow_up)
        return not miss and backend in placement.wanted

    def withhold(self, cell: Cell, case: Case, fault: Fault, follow_up: FollowUp) -> None:
        """A probe that is due cannot be made, since no device has its backend."""
        placement = self._placements[case]
        placement.withheld = {**placement.withheld, cell.backend: Verdict.kept_by(fault)}
        placement.due.remove(cell.backend)
        self._go_on(case, follow_up)

    def _wanted(self, case: Case, candidate: Candidate) -> list[str]:
        includes = self._publisher.picks.includes
        return [b for b in candidate.selected if includes(self.common.with_backend(b), case)]

    def _go_on(self, case: Case, follow_up: FollowUp) -> None:
        placement = self._placements[case]
        if placement.due:
            return
        if backend := placement.next_probe():
            placement.due.add(backend)
            placement.spare = [each for each in placement.spare if each != backend]
            follow_up.probes.append((self.common.with_backend(backend), case))
            return
        self._settle(case, self._placements.pop(case), follow_up)

    def _settle(self, case: Case, placement: Placement, follow_up: FollowUp) -> None:
        common, publisher = self.common, self._publisher
        for backend, verdict in placement.stand_ins().items():
            publisher.finished(result_of(common.with_backend(backend), case, verdict))
            if fault := self.barred.get(backend):
                publisher.problem(common, fault)
        miss = placement.in_common()
        if miss and miss.device:
            follow_up.in_common.append((case, miss))
        if miss:
            self._show(case, placement, miss)
        elif COMMON in placement.wanted:
            publisher.emit(CaseRemoved(common, case))
        for backend in placement.guessed:
            if backend not in placement.entered and backend not in placement.stand_ins():
                publisher.emit(CaseRemoved(common.with_backend(backend), case))
        for cell in map(common.with_backend, placement.unreported_endings()):
            self._ended_early[cell] += 1
            observed = {ENDED_EARLY + case.binary: str(self._ended_early[cell])}
            publisher.emit(CellObserved(cell, None, observed))
        for backend in placement.wanted:
            if backend != COMMON:
                publisher.listed(common.with_backend(backend))

    def _show(self, case: Case, placement: Placement, miss: Miss) -> None:
        if placement.shown is miss.verdict:
            return
        placement.shown = miss.verdict
        result = result_of(self.common, case, miss.verdict)
        if miss.device:
            result = self._attempts.result(self.common, case, miss.device, miss.verdict)
        self._publisher.finished(result)
