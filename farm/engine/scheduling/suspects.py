"""Whether a case that was in flight when its device was lost is to blame for that.

A link can drop, and a neighbour can crash the machine. So a case is blamed only if the machine
itself restarted, again and again, and the last time with nothing else running on it.
"""

from collections.abc import Sequence

from msgspec import Struct

from farm.core.cells import Case, Cell
from farm.core.results import Blame, Outcome, Verdict
from farm.engine.messages import Machine, Stage
from farm.engine.work import Batch

TAKES_DEVICE_DOWN = "takes-device-down"
LOST_IN_CASE = "lost-in-case"

_RESTARTS_IN_THE_CASE = 2
# A kernel that panics at once takes along the news that the case had started. Loading the binary
# is not what does it, since the binary has listed its cases after each restart.
_RESTARTS_ALONE = 3
_MOST_LOSSES = 4
_MOST_DEVICES_GONE = 2


class Loss(Struct):
    """One loss of a device, as it bears on the case that was to run there."""

    device: str
    machine: Machine
    stage: Stage
    alone: bool
    """Whether it is sure that nothing else of the run's was on the machine."""
    restarted: bool = False
    never_came_back: bool = False


class Suspect(Struct):
    batch: Batch
    """Of this case alone."""
    losses: list[Loss] = []
    entered_backend: bool = False

    @property
    def restarts(self) -> list[Loss]:
        return [
            loss for loss in self.losses if loss.restarted and loss.stage is not Stage.ELSEWHERE
        ]


class Suspects:
    def __init__(self) -> None:
        self._suspects: dict[tuple[Cell, Case], Suspect] = {}
        self._unanswered: list[Loss] = []
        self._held: list[Suspect] = []

    @property
    def awaits_answer(self) -> bool:
        return bool(self._held)

    def add(self, batch: Batch, loss: Loss, entered_backend: bool, *, held: bool) -> None:
        """One that is `held` comes back from `answer`."""
        suspect = self._suspects.setdefault((batch.cell, batch.cases[0]), Suspect(batch))
        suspect.batch = batch
        suspect.losses.append(loss)
        suspect.entered_backend |= entered_backend
        self._unanswered.append(loss)
        if held:
            self._held.append(suspect)

    def forget(self, cell: Cell, case: Case) -> None:
        """It has run to a verdict."""
        if self._suspects:
            self._suspects.pop((cell, case), None)

    def answer(self, device: str, machine: Machine | None) -> list[tuple[Suspect, Verdict | None]]:
        """Gives those that waited for this device. Any without a verdict is to be tried again."""
        for loss in self._unanswered:
            if loss.device == device:
                loss.never_came_back = machine is None
                loss.restarted = bool(machine and machine.has_restarted_since(loss.machine))
        self._unanswered = [loss for loss in self._unanswered if loss.device != device]
        freed = [each for each in self._held if each.losses[-1].device == device]
        self._held = [each for each in self._held if each.losses[-1].device != device]
        return [(suspect, _verdict_on(suspect)) for suspect in freed]


def _verdict_on(suspect: Suspect) -> Verdict | None:
    losses, restarts = suspect.losses, suspect.restarts
    in_case = [loss for loss in restarts if loss.stage is Stage.IN_CASE]
    alone = [loss for loss in restarts if loss.alone]
    seen_often = len(in_case) >= _RESTARTS_IN_THE_CASE and any(loss.alone for loss in in_case)
    if seen_often or len(alone) >= _RESTARTS_ALONE:
        output = f"{_names(restarts)} restarted {_times(restarts)} in this case."
        return Verdict(Outcome.CRASHED, 0, output, TAKES_DEVICE_DOWN, Blame.TEST)
    gone = sum(loss.never_came_back for loss in losses)
    if len(losses) >= _MOST_LOSSES or gone >= _MOST_DEVICES_GONE:
        output = (
            f"{_names(losses)} was lost {_times(losses)} while this case was to run, with no proof "
            "that the case made it restart. Check the link, and watch the device's console while "
            "the case runs alone."
        )
        return Verdict(Outcome.NOT_RUN, 0, output, LOST_IN_CASE)
    return None


def _names(losses: Sequence[Loss]) -> str:
    return " and then ".join(dict.fromkeys(loss.device for loss in losses))


def _times(losses: Sequence[Loss]) -> str:
    return "twice" if len(losses) == 2 else f"{len(losses)} times"
