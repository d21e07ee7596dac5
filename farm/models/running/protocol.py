"""Reading what a runner sends, as ../runners/PROTOCOL.md describes. No I/O."""

import math
import re
import statistics
from typing import Any

import numpy as np
from msgspec import Struct, field

from farm.core.errors import RuntimeFault
from farm.core.output import Capture, Ending
from farm.core.timing import Conditions
from farm.models.execution import Array, Execution, Failure, Partition, Stage
from farm.models.tensors import NUMERIC_TYPES

_LONGEST_MESSAGE = 1_000_000
_MOST_DIMENSIONS = 32  # NumPy's limit.
_LARGEST_OUTPUT = 2**48
_REASON_LINES = 32
_LONGEST_LINE = 1000
# TFLite adds this to every refusal.
_AFTERWORD = "Restored original execution plan after delegate application failure."
# TFLite's Python wrapper joins errors with nothing between them.
_BETWEEN_ERRORS = re.compile(r"\n|(?=Node number \d+ \()")


class Layout(Struct, frozen=True):
    """Of one output."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Report(Struct):
    """What a runner has said of one trial."""

    stage: Stage = Stage.LOAD
    partitions: list[Partition] = []
    settings: set[str] = set()
    """Those of the trial that the runner knows."""
    invocations: int = 0
    """How many have begun."""
    layouts: dict[int, list[Layout]] = {}
    """By invocation."""
    times: list[float] = []
    peak_memory: int | None = None
    conditions: Conditions | None = None
    printed: Capture = field(default_factory=Capture)
    errors: list[str] = []
    failed_in: Stage | None = None
    printed_before_stage: str = ""
    printed_before_error: str = ""
    """Only in the stage that failed, since it went on from whatever it said earlier."""
    ending: Ending | None = None
    """Set where the process ended inside this trial."""

    def hear(self, kind: str, text: str) -> None:
        """Raises ValueError at what is no message."""
        match kind:
            case "stage":
                self.stage, self.printed_before_stage = Stage(text), self.printed.text
                if self.stage is Stage.INVOKE:
                    self.invocations += 1
            case "knows":
                self.settings.update(text.split())
            case "partition":
                inputs, outputs = map(_numbers, text.split(":"))
                self.partitions.append(Partition(tuple(t for t in inputs if t >= 0), outputs))
            case "time":
                self.times.append(_seconds(text))
            case "memory":
                [kibibytes] = _numbers(text)
                self.peak_memory = kibibytes * 1024
            case "output":
                name, _, shape = text.partition(" ")
                if name in NUMERIC_TYPES:
                    layout = Layout(np.dtype(name), _shape(shape))
                    self.layouts.setdefault(self.invocations, []).append(layout)
                else:
                    self.hear("error", "farm compares only outputs that are numbers or booleans")
            case "error":
                if not self.failed_in:
                    self.failed_in, printed = self.stage, self.printed.text
                    self.printed_before_error = printed.removeprefix(self.printed_before_stage)
                if self.failed_in is self.stage and len(self.errors) < _REASON_LINES:
                    self.errors.append(text)
            case _:
                raise ValueError(kind)

    @property
    def failure(self) -> Failure | None:
        invocation = max(self.invocations, 1)
        if self.failed_in:
            return Failure(self.failed_in, self._reason(), None, invocation)
        if self.ending:
            return Failure(self.stage, f"the process {self.ending}", self.ending, invocation)
        return None

    @property
    def output_size(self) -> int:
        if self.failure:
            return 0
        return sum(layout.size for layouts in self.layouts.values() for layout in layouts)

    def execution(self, outputs: memoryview, timed: bool, sequence: bool = False) -> Execution:
        """`timed` and `sequence` say what the trial asked for."""
        partitions, printed = tuple(self.partitions), self.printed.text
        single = sequence and "sequence" not in self.settings
        if failure := self.failure:
            return Execution((), failure, partitions, None, printed, (), single, self.times)
        invocations: list[list[Array]] = []
        for layouts in self.layouts.values():
            invocations.append([])
            for layout in layouts:
                raw, outputs = outputs[: layout.size], outputs[layout.size :]
                array = np.frombuffer(raw, layout.dtype).reshape(layout.shape)
                invocations[-1].append(array.copy())
        first, *later = invocations or [[]]
        # The first invocation also packs weights and warms caches.
        latency = statistics.median(self.times[1:] or self.times) if timed else None
        return Execution(
            outputs=first,
            partitions=partitions,
            latency=latency,
            printed=printed,
            later=later,
            single=single,
            times=self.times,
            kept_budget="budget" in self.settings,
            peak_memory=self.peak_memory,
            conditions=self.conditions,
        )

    def _reason(self) -> str:
        """A delegate may print its reason, and report none."""
        lines = _lines("\n".join(self.errors)) or _lines(self.printed_before_error)[-1:]
        return "\n".join(lines) or "no reason was given"


class Transcript:
    """The output of one process."""

    def __init__(self, mark: str) -> None:
        self._opening = f"@{mark} ".encode()
        self._unread = b""
        self.version: str | None = None
        self.fault: str | None = None
        self.readings: dict[str, dict[str, str]] = {"before": {}, "after": {}}
        """Of sysfs. The shell that starts a measurement sends them, in a runner's manner."""
        self.step = 0
        """It grows with the start, and with the end of each invocation and each trial."""
        self.finished: list[Report] = []
        self.current = Report()
        """Until there is a version, it has what the runner printed as it started."""

    def feed(self, data: bytes) -> None:
        """Raises RuntimeFault if the runner breaks the protocol."""
        self._unread += data
        while True:
            printed, opening, rest = self._unread.partition(self._opening)
            if not opening:
                printed = printed[: -len(self._opening)]  # One may have arrived in part.
            self.current.printed.add(printed)
            message, whole, rest = rest.partition(b"\n")
            if len(message) > _LONGEST_MESSAGE:
                raise _broken(message)
            if not whole:
                self._unread = self._unread[len(printed) :]
                return
            self._unread = rest
            self._hear(message)

    def end(self) -> None:
        self.current.printed.add(self._unread.partition(self._opening)[0])
        self._unread = b""

    def _hear(self, message: bytes) -> None:
        kind, _, text = message.decode(errors="replace").partition(" ")
        self.step += kind in ("version", "time", "done")
        if kind == "version":
            self.version, self.current = text, Report()
        elif kind == "fault":
            self.fault = text
        elif kind in self.readings:
            path, _, value = text.partition(" ")
            self.readings[kind][path] = value
        elif kind == "done" and (self.current.times or self.current.failure):
            self.finished.append(self.current)
            self.current = Report()
        else:
            try:
                self.current.hear(kind, text)
            except ValueError:
                raise _broken(message) from None


def _lines(text: str) -> list[str]:
    lines = _BETWEEN_ERRORS.split(text.replace(_AFTERWORD, "\n"))
    return [line.strip()[:_LONGEST_LINE] for line in lines if line.strip()]


def _numbers(text: str) -> tuple[int, ...]:
    numbers = tuple(map(int, text.split()))
    if any(abs(number) >= 2**31 for number in numbers):  # TFLite's are C ints.
        raise ValueError(text)
    return numbers


def _shape(text: str) -> tuple[int, ...]:
    shape = _numbers(text)
    if len(shape) > _MOST_DIMENSIONS or min(shape, default=0) < 0:
        raise ValueError(text)
    if math.prod(filter(None, shape)) > _LARGEST_OUTPUT:
        raise ValueError(text)
    return shape


def _seconds(nanoseconds: str) -> float:
    if not 0 <= int(nanoseconds) < 2**63:
        raise ValueError(nanoseconds)
    return int(nanoseconds) / 1e9


def _broken(message: bytes) -> RuntimeFault:
    return RuntimeFault(
        "runner-broken",
        f"the model runner sent {message[:100].decode(errors='replace')!r}, which farm does not "
        "understand. If the bundle brings its own runner, build it again from this farm's source.",
    )
