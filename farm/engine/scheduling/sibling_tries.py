"""Whether failures follow a device, learned by trying cases on it and on its siblings in turn.

A try only diagnoses: it is never an attempt, and changes no outcome. One pass on a sibling proves
nothing, since the case may be flaky. A case *follows* a device if it fails there, passes on a
sibling, and then does both again. A device is *doubted* if three cases follow it, and it passes
none of those that it is given meanwhile. These are chosen for having passed. One real bug could
still explain that, so it is *sick* only if it fails on every backend and in every workload too,
in a run that is wide enough to tell. The failures of any other device stand.
"""

from collections import deque
from collections.abc import Generator, Sequence
from enum import Enum, auto
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case, Cell
from farm.core.errors import Fault
from farm.core.results import DEVICE_SICK, ONLY_ON, SIBLING_TRIES, Flag, Outcome, Result
from farm.engine.scheduling.device_state import DeviceState
from farm.engine.scheduling.publisher import Publisher
from farm.engine.scheduling.running_batch import RunningBatch
from farm.engine.scheduling.samples import Group, Sample, failed_exit_in
from farm.engine.work import Predecessors

_CASES_FOR_PROOF = 3
_FAMILIES_IN_A_NARROWED_RUN = 3
_MOST_CASES_IN_A_CHECK = 12
_MOST_COMPARED = 10
"""Of each device's failures. Thousands of real ones must not double the length of a run."""
_ALARMING_STREAK = 3
_MOST_SENDINGS = 3


class Scope(Enum):
    """How much of a target's work a run has. The less, the likelier that one bug fails it all."""

    WHOLE = auto()
    NARROWED = auto()
    PICKED = auto()
    """Its cases may have been chosen for failing, as by --failed."""


class _Try(Struct, eq=False):
    device: DeviceState
    sample: Sample
    outcome: Outcome = Outcome.NOT_RUN
    running: RunningBatch | None = None
    sendings: int = 0


_Inquiry = Generator[_Try, None, None]
"""It goes on when the try that it has yielded has its outcome."""


class _Record(Struct):
    """What one device has shown."""

    to_compare: deque[Sample]
    compared: int = 0
    doubts: dict[Group, dict[tuple[Cell, Case], Sample]] = {}
    """Its latest failures, less those that its siblings turned out to share."""
    last_pass: dict[Group, Sample] = {}
    failed_exits: dict[tuple[Cell, Case], Sample] = {}
    """Those still to be compared. They wait for the end, as a later one replaces their result."""
    first_failures: dict[str, Sample] = {}
    """One of each family."""
    streak: int = 0
    """Failures since its last pass."""
    failures: int = 0
    next_check: int = _ALARMING_STREAK
    """The count of failures at which it is due an early check. It doubles each time."""
    inquiry: _Inquiry | None = None
    waits_for: _Try | None = None
    proof: dict[Sample, str] = {}
    """The cases for which it is doubted, each with the sibling that passed it."""
    is_decided: bool = False
    """Whether it is doubted, and has had its last chance to pass."""
    sickness: Fault | None = None


class SiblingTries:
    """For the devices of one target."""

    def __init__(self, devices: Sequence[DeviceState], publisher: Publisher, scope: Scope) -> None:
        self._scope = scope
        self._records = {device: _Record(deque()) for device in devices}
        self._publisher = publisher
        self._passes: dict[Group, dict[str, list[Sample]]] = {}
        """A few of each family."""
        self._pass_in_part: dict[Group | int, Sample] = {}
        """One for each group, and one for each workload."""
        self._failures: deque[Sample] = deque(maxlen=_MOST_CASES_IN_A_CHECK)
        """The latest, on any device."""
        self._shared_exits: set[tuple[Cell, Case]] = set()
        """Those that have failed on several devices."""

    def add(self, running: RunningBatch) -> None:
        """The verdicts of a batch that has ended."""
        if len(self._records) == 1:
            return
        record = self._records[running.device]
        if failed_exit := failed_exit_in(running):
            self._exit_failed(record, failed_exit)
        if running.batch.is_exit_check:
            return
        for case, verdict, _ in running.judged():
            batch = replace(running.batch, cases=(case,), after=Predecessors())
            sample, result = Sample(running.workload, batch), running.results.get(case)
            if verdict.outcome is Outcome.PASSED and not (result and len(result.attempts) > 1):
                self._passed(record, sample)
            elif verdict.outcome.is_failure and (result or not verdict.subcases.refused):
                result = self._result_of(sample)
                if not (result and Flag.EXPECTED in result.flags):
                    self._failed(record, sample)
                    if result and record.compared + len(record.to_compare) < _MOST_COMPARED:
                        record.to_compare.append(sample)

    def restore(self, result: Result, sample: Sample) -> None:
        """From the run that is resumed. Its failures may be a sick device's too."""
        for device, record in self._records.items():
            for attempt in (each for each in result.attempts if each.device == device.name):
                if attempt.outcome.is_failure:
                    self._failed(record, sample)
                elif len(result.attempts) == 1:
                    self._passed(record, sample)

    @property
    def is_open(self) -> bool:
        return any(record.inquiry for record in self._records.values())

    def holds_back(self, device: DeviceState) -> bool:
        """Whether it is to get no more work until more is known, as it could hang in each case."""
        record = self._records[device]
        return record.inquiry is not None and record.streak >= _ALARMING_STREAK

    def go_on(self, *, has_all_verdicts: bool) -> tuple[DeviceState, Fault] | None:
        """It stops at a device that has turned out to be sick, which is to be set aside."""
        for device, record in self._records.items():
            while not (record.waits_for and self._is_pending(record.waits_for)):
                record.inquiry = record.inquiry or self._next_inquiry(device, has_all_verdicts)
                if not record.inquiry:
                    break
                record.waits_for = next(record.inquiry, None)
                if not record.waits_for:
                    record.inquiry = None
                if record.sickness and not device.is_sick:
                    return device, record.sickness
        return None

    def take(self, device: DeviceState) -> RunningBatch | None:
        for each in self._tries():
            if each.device is device and not each.running and each.sample.workload in device.ready:
                each.sendings += 1
                each.running = RunningBatch(
                    device, each.sample.workload, each.sample.batch, alone=False, is_try=True
                )
                return each.running
        return None

    def ended(self, running: RunningBatch, *, was_cut_off: bool) -> None:
        [its] = [each for each in self._tries() if each.running is running]
        its.running = None
        if outcome := its.sample.outcome_in(running, was_cut_off=was_cut_off):
            its.outcome, its.sendings = outcome, _MOST_SENDINGS

    def _tries(self) -> list[_Try]:
        return [record.waits_for for record in self._records.values() if record.waits_for]

    def _is_pending(self, its: _Try) -> bool:
        may_go_out = its.sendings < _MOST_SENDINGS and _can_try(its.device, its.sample)
        return its.running is not None or may_go_out

    def _passed(self, record: _Record, sample: Sample) -> None:
        record.streak, record.last_pass[sample.group] = 0, sample
        self._pass_in_part |= dict.fromkeys(sample.parts, sample)
        kept = self._passes.setdefault(sample.group, {}).setdefault(sample.family, [])
        if len(kept) < _CASES_FOR_PROOF:
            kept.append(sample)

    def _failed(self, record: _Record, sample: Sample) -> None:
        record.streak += 1
        record.failures += 1
        record.first_failures.setdefault(sample.family, sample)
        self._failures.append(sample)
        doubts = record.doubts[sample.group] = record.doubts.pop(sample.group, {})
        doubts[sample.place] = sample
        if len(doubts) > _MOST_CASES_IN_A_CHECK:
            del doubts[next(iter(doubts))]

    def _exit_failed(self, record: _Record, sample: Sample) -> None:
        result = self._result_of(sample)
        if result and Flag.EXPECTED not in result.flags:
            record.failed_exits[result.cell, result.case] = sample

    def _result_of(self, sample: Sample) -> Result | None:
        """A probe's may be `common`'s."""
        (cell, case), results = sample.place, self._publisher.with_failures
        in_common = results.get((cell.common, case)) if sample.batch.is_probe else None
        return results.get(sample.place) or in_common

    def _siblings(self, device: DeviceState, sample: Sample) -> list[DeviceState]:
        """Those that have been passing come first."""
        able = [each for each in self._records if each is not device and _can_try(each, sample)]
        return sorted(able, key=lambda each: self._records[each].streak)

    def _next_inquiry(self, device: DeviceState, has_all_verdicts: bool) -> _Inquiry | None:
        record = self._records[device]
        if device.is_sick:
            return None
        groups = [
            group
            for group, doubts in reversed(record.doubts.items())
            if any(self._siblings(device, each) for each in doubts.values())
        ]
        if device.is_doubted:
            if has_all_verdicts and self._scope is not Scope.PICKED and not record.is_decided:
                record.is_decided = True
                return self._decide(device)
            groups = []
        is_due = record.streak >= _ALARMING_STREAK and record.failures >= record.next_check
        if is_due and groups and len(self._passes.get(groups[0], ())) >= _CASES_FOR_PROOF:
            record.next_check = 2 * record.failures
            return self._check(device, self._good_cases(record, groups[0]))
        if record.to_compare and self._siblings(device, record.to_compare[0]):
            record.compared += 1
            return self._compare(device, record.to_compare.popleft())
        if has_all_verdicts and groups:
            return self._check(device, self._last_cases(record, groups[0]))
        return self._compare_an_exit(device) if has_all_verdicts else None

    def _compare_an_exit(self, device: DeviceState) -> _Inquiry | None:
        record = self._records[device]
        while record.failed_exits and record.compared < _MOST_COMPARED:
            place, sample = record.failed_exits.popitem()
            if any(place in each.failed_exits for each in self._records.values()):
                self._shared_exits.add(place)
            if place not in self._shared_exits and self._siblings(device, sample):
                record.compared += 1
                return self._compare(device, sample)
        return None

    def _good_cases(self, record: _Record, group: Group) -> list[Sample]:
        """Those that the device is likeliest to pass: its own last, then one of each family."""
        own = [record.last_pass[group]] if group in record.last_pass else []
        families = self._passes.get(group, {}).values()
        failing = {each.family for each in record.doubts.get(group, {}).values()}
        ranked = [(n, each) for family in families for n, each in enumerate(family)]
        ranked.sort(key=lambda pair: (pair[0], pair[1].family in failing))
        return [*own, *(each for _, each in ranked)]

    def _last_cases(self, record: _Record, group: Group) -> list[Sample]:
        """No more passes will come, so other groups and the failures make up for them."""
        its, others = self._good_cases(record, group), []
        for other in (each for each in self._passes if each != group):
            others += self._good_cases(record, other)[:_CASES_FOR_PROOF]
        # One real bug could fail all that a backend has, if that is only a family or two.
        is_varied = len(self._passes.get(group, ())) >= _CASES_FOR_PROOF
        cases = [*its, *others] if is_varied else [*others, *its]
        doubts = [*record.doubts.pop(group).values()]
        doubts += [each for rest in record.doubts.values() for each in rest.values()]
        return [*cases, *doubts, *self._failures]

    def _compare(self, device: DeviceState, sample: Sample) -> _Inquiry:
        """Whether one failure is this device's alone. Its result gains the evidence."""
        tries: list[_Try] = []
        follows = yield from self._follows(device, sample, tries)
        made = [each for each in tries if each.outcome.is_verdict]
        if not (made and (result := self._result_of(sample))):
            return
        if len(made) == len(tries) and all(each.outcome is result.outcome for each in made):
            self._records[device].doubts.get(sample.group, {}).pop(sample.place, None)
        evidence = [{"device": each.device.name, "outcome": each.outcome.value} for each in made]
        failed_on = {each.device for each in result.attempts if each.outcome.is_failure}
        failed_on |= {each.device.name for each in made if each.outcome.is_failure}
        only_on = {ONLY_ON: device.name} if follows and failed_on == {device.name} else {}
        if not device.is_sick:
            self._publisher.annotate(result, {SIBLING_TRIES: evidence, **only_on})

    def _check(self, device: DeviceState, samples: list[Sample]) -> _Inquiry:
        """Whether the device is to be doubted. For one that is well, this takes a single try."""
        distinct: dict[Case, Sample] = {}
        for sample in samples:
            if _can_try(device, sample) and self._siblings(device, sample):
                distinct.setdefault(sample.case, sample)
        if len(distinct) < _CASES_FOR_PROOF:
            return
        proof: dict[Sample, str] = {}
        for sample in islice(distinct.values(), _MOST_CASES_IN_A_CHECK):
            yield (first := _Try(device, sample))
            if not first.outcome.is_failure:
                return
            tries: list[_Try] = []
            if (yield from self._follows(device, sample, tries)):
                proof[sample] = tries[-1].device.name
            elif any(each.outcome is Outcome.PASSED for each in tries):
                return
            if len(proof) == _CASES_FOR_PROOF:
                device.is_doubted, self._records[device].proof = True, proof
                return

    def _decide(self, device: DeviceState) -> _Inquiry:
        """A doubted device is sick unless it passes one more case."""
        record = self._records[device]
        failed = {each.family for each in record.proof}
        for sample in self._last_chances(record):
            if sample.batch.cell.backend not in device.barred.get(sample.workload, ()):
                yield (its := _Try(device, sample))
                if not its.outcome.is_failure:
                    return
                failed.add(sample.family)
        needed = _FAMILIES_IN_A_NARROWED_RUN if self._scope is Scope.NARROWED else 1
        # A family that ran on this device alone has no case that passed.
        for sample in list(record.first_failures.values())[:_MOST_CASES_IN_A_CHECK]:
            is_wanted = len(failed) < needed and sample.family not in failed
            if is_wanted and (yield from self._follows(device, sample, [])):
                failed.add(sample.family)
        if len(failed) >= needed:
            record.sickness = _sickness(device, record.proof)

    def _last_chances(self, record: _Record) -> list[Sample]:
        """Cases that have passed: of some more families, and of each part that is still untried."""
        families = {each.family: each for each in record.proof}
        others = (kept[0] for group in self._passes.values() for kept in group.values())
        for sample in (*record.last_pass.values(), *others):
            families.setdefault(sample.family, sample)
        samples = [each for each in families.values() if each not in record.proof]
        samples = samples[:_MOST_CASES_IN_A_CHECK]
        for part, sample in self._pass_in_part.items():
            if not any(part in each.parts for each in (*record.proof, *samples)):
                samples.append(sample)
        return samples

    def _follows(
        self, device: DeviceState, sample: Sample, tries: list[_Try]
    ) -> Generator[_Try, None, bool]:
        """The case has just failed on the device. `tries` gains each try that is made."""
        for sibling in self._siblings(device, sample):
            tries.append(_Try(sibling, sample))
            yield tries[-1]
            if tries[-1].outcome is Outcome.PASSED:
                break
        else:
            return False
        tries.append(_Try(device, sample))
        yield tries[-1]
        if not tries[-1].outcome.is_failure:
            return False
        tries.append(_Try(sibling, sample))
        yield tries[-1]
        return tries[-1].outcome is Outcome.PASSED


def may_follow_its_device(result: Result) -> bool:
    """Whether it has a failure that no sibling has been seen to share, and may be withdrawn."""
    tries = result.details.get(SIBLING_TRIES, ())
    is_shared = tries and all(each["outcome"] == result.outcome for each in tries)
    has_failed = any(each.outcome.is_failure for each in result.attempts)
    return has_failed and not (result.outcome.is_failure and is_shared)


def _can_try(device: DeviceState, sample: Sample) -> bool:
    return device.can_run(sample.workload, sample.batch.cell.backend)


def _sickness(device: DeviceState, proof: dict[Sample, str]) -> Fault:
    cases = "; ".join(f"{each.case} (passed on {sibling})" for each, sibling in proof.items())
    return Fault(
        DEVICE_SICK,
        f"{device.name} fails cases that its siblings pass, and is set aside for this run. "
        f"Each of these failed twice there, and passed twice on a sibling in between and after: "
        f"{cases}. Its failures do not count, and those cases go to its siblings. "
        "Check its power, cooling, storage and drivers.",
    )
