"""What became of each case, and what kept cases from running."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec import Struct

from farm.core.availability import OUT_ON_PURPOSE
from farm.core.cells import Case, Cell, Variant
from farm.core.errors import Fault

EXIT_UNSEEN = "exit-unseen"
"""The cause of a `process` result that is `not_run`. Its details have the ids of its `cases`."""
DEVICE_SICK = "device-sick"
"""The cause of a problem whose device fails what its siblings pass."""
INTERRUPTED = "interrupted"
"""The cause of a case that did not run, where no problem accounts for it."""

LOG_INCOMPLETE = "log-incomplete"
"""The cause of whatever an imported log should have shown, and does not."""

NOTHING_COMPARED = "nothing-compared"
"""The cause of a model that only its delegate can run, and that has no expected outputs."""

SIBLING_TRIES = "sibling_tries"
"""A key of `details`: the `device` and `outcome` of each try that was made to diagnose it."""
ONLY_ON = "only_on"
"""A key of `details`: the one device on which the case fails, while a sibling passes it."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"
    NOT_RUN = "not_run"

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.FAILED, Outcome.CRASHED, Outcome.TIMEOUT)

    @property
    def is_verdict(self) -> bool:
        """Whether the case really ran."""
        return self is not Outcome.SKIPPED and self is not Outcome.NOT_RUN

    @property
    def ends_its_process(self) -> bool:
        return self is Outcome.CRASHED or self is Outcome.TIMEOUT


class Flag(StrEnum):
    EXPECTED = "expected"
    UNEXPECTED_PASS = "unexpected_pass"
    FLAKY = "flaky"
    ORDER_DEPENDENT = "order_dependent"
    FALLBACK = "fallback"
    DRIFT = "drift"
    SLOWER = "slower"
    LESS_DELEGATED = "less_delegated"


SETBACKS = (Flag.SLOWER, Flag.LESS_DELEGATED)
"""The flags that say how a model compares with an earlier run."""


class Blame(StrEnum):
    DELEGATE = "delegate"
    TFLITE = "tflite"
    BUNDLE = "bundle"
    DEVICE = "device"
    TEST = "test"


class Attempt(Struct, frozen=True):
    """One execution of a case."""

    device: str
    outcome: Outcome
    seconds: float


class Subcases(Struct, frozen=True):
    """What one execution did about the subcases that are named after backends."""

    entered: bool = False
    refused: bool = False
    """Arm NN was given no backend, outside any such subcase."""
    ended_in: tuple[str, ...] = ()
    """The case's own subcases, outermost first, in which it ended badly with no backend."""
    failed_checks: bool = False
    checked_nothing: bool = False
    """It passed with no assertion, as it would if all of them were in subcases that it missed."""


class Verdict(Struct, frozen=True):
    """What one execution showed, as the code that watched it saw it."""

    outcome: Outcome
    seconds: float = 0.0
    output: str = ""
    cause: str | None = None
    blame: Blame | None = None
    flags: tuple[Flag, ...] = ()
    details: Mapping[str, Any] = {}
    subcases: Subcases = Subcases()

    @classmethod
    def kept_by(cls, fault: Fault) -> "Verdict":
        """On a case that this fault keeps from running."""
        return cls(Outcome.NOT_RUN, 0, str(fault), fault.cause, blame_for(fault.cause))


class Result(Struct, frozen=True):
    """The one verdict on a case in a cell, drawn from its attempts."""

    cell: Cell
    case: Case
    outcome: Outcome
    seconds: float = 0.0
    output: str = ""
    cause: str | None = None
    blame: Blame | None = None
    flags: tuple[Flag, ...] = ()
    details: Mapping[str, Any] = {}
    attempts: tuple[Attempt, ...] = ()

    @property
    def is_unexpected_failure(self) -> bool:
        return self.outcome.is_failure and Flag.EXPECTED not in self.flags


class Problem(Struct, frozen=True):
    """Something that is no test's fault and kept work from running."""

    target: str
    tflite: str | None
    """None where it concerns every version."""
    cause: str
    message: str
    device: str | None = None
    variant: Variant = ()
    """Empty where it concerns every variant."""

    @classmethod
    def of(cls, place: Cell | str, fault: Fault, device: str | None = None) -> "Problem":
        """It concerns the cells that share a bundle with this one, or a whole target."""
        if isinstance(place, str):
            return cls(place, None, fault.cause, str(fault), device)
        return cls(place.target, place.tflite, fault.cause, str(fault), device, place.variant)

    def concerns(self, cell: Cell) -> bool:
        in_column = self.target == cell.target and self.tflite in (None, cell.tflite)
        return in_column and set(self.variant) <= set(cell.variant)


_PROBLEM_BLAMES = {
    Blame.BUNDLE: (
        *("bundle-", "cannot-start", "no-runner", "wrong-cpu", "glibc-too-old"),
        *("missing-", "library-shadowed", "backend-missing", "build-failed"),
        *("runner-too-old", "settings-ignored"),
        *("bad-library", "page-size", "library-refused"),
    ),
    Blame.TFLITE: ("no-runtime", "runner-cannot-start", "opaque-unsupported"),
    Blame.TEST: ("model-invalid",),
    Blame.DEVICE: (
        *("unreachable", "unauthorized", "offline", "device-", "auth-failed", "host-key-"),
        *("login-", "runtime-misfit"),
        *("ssh-config", "disk-full", "tool-missing", "workdir-", "no-opencl"),
        *("no-engine", "image-missing", "container-failed"),
        *("no-accelerator", "cannot-map-library"),
    ),
}


def blame_for(problem_cause: str) -> Blame | None:
    if problem_cause in OUT_ON_PURPOSE:
        return None
    return next(
        (blame for blame, starts in _PROBLEM_BLAMES.items() if problem_cause.startswith(starts)),
        None,
    )
