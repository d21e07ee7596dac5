"""Running models on a device through a runner, so that whatever one does costs no other."""

import secrets
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from farm.core.errors import DeviceLost, RuntimeFault
from farm.core.output import Ending, it_printed
from farm.models.execution import Execution, Stalled, Trial
from farm.models.running.protocol import Report, Transcript
from farm.models.running.tflite_settings import encode_settings
from farm.models.running.trial_folder import TrialFolder, remove_folders, send_folders
from farm.targets.conditions import conditions_of, reading_script
from farm.targets.jobs import Job
from farm.targets.launch import Site
from farm.targets.shell import Shell
from farm.targets.watching import watch

PYTHON_RUNNER = Path(__file__).parents[1] / "runners/runner.py"

_START_UP = 120.0
"""Seconds that a runner may always take to load TFLite, however short the config's `timeout` is."""
_TURN = 10.0
"""Seconds after which a process starts no more trials, so that the caller can mind its budget."""
_TRIALS_AT_ONCE = 128
"""Their arguments must fit on a command line."""
_TRIES_TO_TIME = 3
"""For a process that may have outlasted its limit in a stall."""
_EXIT = 2.0
"""Seconds that a process may take to exit, where a reading or another process waits for that."""

_NO_DELEGATE = ("none", "0")

Pairs = Sequence[tuple[str, str]]


class PreparedTrial(Struct, frozen=True):
    command: Sequence[str]
    folder: str
    transcript: Transcript
    timeout: float

    def limit(self) -> float:
        return _step_limit(self.transcript, self.timeout)


class Process(Struct, frozen=True):
    """One start of a runner, yet to be made."""

    folder: TrialFolder
    positions: range
    budget: float | None
    """Set for a measurement."""
    transcript: Transcript
    script: str
    functions: str = ""
    """Those of sh that `script` calls."""


class DeviceExecutor(Struct, frozen=True):
    """No process runs while the caller has an execution in hand, so the shell is then free."""

    shell: Shell
    site: Site
    command: Sequence[str]
    scratch: str
    delegate: str
    """`none`, `xnnpack`, or a library's path on the device."""
    options: Pairs
    env: Pairs
    timeout: float
    """Seconds for one invocation, with the loading before a trial's first."""
    on_device: Mapping[str, str]
    """Where models are already, by their SHA-256."""
    opaque: bool = False
    """Whether the delegate takes its options as a flatbuffer."""
    sysfs: str = "/sys"

    def reference(self, trials: Sequence[Trial]) -> Generator[Execution]:
        return self._run(trials, _NO_DELEGATE)

    def delegated(self, trials: Sequence[Trial]) -> Generator[Execution]:
        return self._run(trials, self._delegate_setup())

    @contextmanager
    def prepared(self, trial: Trial, *, delegated: bool) -> Iterator[PreparedTrial]:
        """For a caller that starts and watches the process itself."""
        folder = TrialFolder(self.shell, self.scratch, [trial], self.on_device)
        mark, setup = secrets.token_hex(12), self._delegate_setup() if delegated else _NO_DELEGATE
        command = [*self.command, mark, *setup, *folder.arguments(0)]
        try:
            send_folders([folder])
            yield PreparedTrial(command, folder.path, Transcript(mark), self.timeout)
        finally:
            with suppress(DeviceLost):
                remove_folders([folder])

    def process(self, trial: Trial, *, delegated: bool) -> Process:
        """For a caller that sends its folder and starts it, and then calls `report_on`."""
        folder = TrialFolder(self.shell, self.scratch, [trial], self.on_device)
        setup = self._delegate_setup() if delegated else _NO_DELEGATE
        return self._process(folder, range(1), setup, trial.budget)

    def report_on(self, process: Process, job: Job) -> Report:
        """Watch it to its exit. Raises Stalled where only another try can tell."""
        if process.budget is not None:
            return self._watch_measurement(process, job)
        reports, in_doubt = self._watch_trials(process, job, may_exit=True)
        if in_doubt or not reports or self._overran(reports):
            raise Stalled
        return reports[0]

    def _delegate_setup(self) -> list[str]:
        options = [(key, self.site.expand(value)) for key, value in self.options]
        if self.opaque:
            options = [("tflite-settings", encode_settings(options).hex())]
        words = [word for option in options for word in option]
        return [self.delegate, str(len(options)), *words]

    def _run(self, trials: Sequence[Trial], setup: Sequence[str]) -> Generator[Execution]:
        for start in range(0, len(trials), _TRIALS_AT_ONCE):
            group = trials[start : start + _TRIALS_AT_ONCE]
            folder = TrialFolder(self.shell, self.scratch, group, self.on_device)
            try:
                yield from self._run_in(folder, group, setup)
            except DeviceLost:
                raise  # Without waiting for it a second time.
            except BaseException:
                with suppress(DeviceLost):
                    remove_folders([folder])
                raise

    def _run_in(
        self, folder: TrialFolder, trials: Sequence[Trial], setup: Sequence[str]
    ) -> Iterator[Execution]:
        send_folders([folder])
        left = range(len(trials))
        while left:
            if (budget := trials[left[0]].budget) is None:
                reports = dict(zip(left, self._run_timed(folder, left, setup), strict=False))
            else:
                process = self._process(folder, left[:1], setup, budget)
                reports = {left[0]: self._watch_measurement(process, self._start(process))}
            outputs = folder.outputs({at: report.output_size for at, report in reports.items()})
            left = left[len(reports) :]
            if not left:
                remove_folders([folder])
            for position, report in reports.items():
                trial = trials[position]
                yield report.execution(outputs[position], trial.timed, bool(trial.later))

    def _process(
        self, folder: TrialFolder, positions: range, setup: Sequence[str], budget: float | None
    ) -> Process:
        mark = secrets.token_hex(12)
        transcript = Transcript(mark)
        arguments = [word for position in positions for word in folder.arguments(position)]
        script = self.site.script([*self.command, mark, *setup, *arguments], folder.path, self.env)
        if budget is None:
            return Process(folder, positions, budget, transcript, script)
        # A measurement stands between two readings of the device's conditions.
        reading = reading_script('"$1"', self.sysfs)
        functions = f"read_conditions() {{\n{reading}\n}}\n"
        before, after = (f'read_conditions "@{mark} {at}"' for at in transcript.readings)
        script = f"{before}\n( {script}\n)\nstatus=$?\n{after}\nexit $status"
        return Process(folder, positions, budget, transcript, script, functions)

    def _start(self, process: Process) -> Job:
        return self.shell.start(process.functions + process.script)

    def _watch_measurement(self, process: Process, job: Job) -> Report:
        transcript, budget = process.transcript, process.budget or 0

        def limit() -> float:
            if transcript.finished:
                return _EXIT
            # The runner is silent while it repeats.
            return self.timeout + budget if transcript.step else max(self.timeout, _START_UP)

        ending = watch(job, transcript.feed, limit, lambda: transcript.step)
        self._check_runner(process, ending)
        if transcript.finished:
            report = transcript.finished[0]
            report.conditions = conditions_of(**transcript.readings)
            report.layouts.clear()  # Its outputs are of no use, so they need not travel.
            return report
        if ending is None:
            raise Stalled
        transcript.current.ending = ending
        return transcript.current

    def _check_runner(self, process: Process, ending: Ending | None) -> None:
        """It has ended. Raises whatever was no trial's doing."""
        transcript = process.transcript
        transcript.end()
        if transcript.version is None:
            raise _cannot_start(self.shell, self.command, ending, transcript)
        if transcript.fault is not None:
            raise process.folder.unusable(transcript.fault)

    def _run_timed(self, folder: TrialFolder, left: range, setup: Sequence[str]) -> list[Report]:
        """Reports on as many of the first trials as one process settles."""
        for _ in range(_TRIES_TO_TIME):
            process = self._process(folder, left, setup, None)
            reports, in_doubt = self._watch_trials(process, self._start(process), may_exit=False)
            overran = self._overran(reports)
            if not (in_doubt or overran):
                break
        if in_doubt and (overran or not reports or self._was_killed_late(reports[-1])):
            raise Stalled
        for report in overran:
            report.ending = report.ending or Ending(0, max(report.times), self.timeout)
        return reports

    def _overran(self, reports: Sequence[Report]) -> list[Report]:
        return [each for each in reports if max(each.times, default=0) > self.timeout]

    def _was_killed_late(self, report: Report) -> bool:
        """Much output alone makes a kill doubtful. Where the link kept up, it came on time."""
        return bool(report.ending and report.ending.seconds > 2 * self.timeout)

    def _watch_trials(
        self, process: Process, job: Job, *, may_exit: bool
    ) -> tuple[list[Report], bool]:
        """Also whether a stall may have caused a timeout, or hidden one."""
        transcript = process.transcript
        loaded = last_step = time.monotonic()
        stopped, longest_step = False, 0.0

        def consume(data: bytes) -> None:
            nonlocal loaded, stopped, last_step, longest_step
            if not transcript.step:
                loaded = time.monotonic()
            before, step = len(transcript.finished), transcript.step
            transcript.feed(data)
            if transcript.step != step:
                now = time.monotonic()
                last_step, longest_step = now, max(longest_step, now - last_step)
            finished = len(transcript.finished)
            # How it exits after the last is no trial's fault.
            is_last = finished == len(process.positions)
            if is_last or (finished > before and time.monotonic() - loaded > _TURN):
                stopped = True
                if not may_exit:
                    job.stop()

        def limit() -> float:
            if stopped and may_exit:
                return _EXIT
            return _step_limit(transcript, self.timeout)

        ending = watch(job, consume, limit, lambda: transcript.step)
        self._check_runner(process, ending)
        if stopped and may_exit:  # A stall in its exit may hide a step of the next process.
            longest_step = max(longest_step, time.monotonic() - last_step)
        if ending and ending.timeout is not None and not stopped:
            in_doubt = ending.in_doubt
        else:
            in_doubt = longest_step > self.timeout and (ending is None or ending.was_held_up)
        if stopped or ending is None:
            return transcript.finished, in_doubt
        if transcript.finished and ending.timeout is None:
            # An earlier trial may have spoilt the process, so this one starts the next.
            return transcript.finished, in_doubt
        transcript.current.ending = ending
        return [*transcript.finished, transcript.current], in_doubt


def runtime_version(
    shell: Shell, site: Site, command: Sequence[str], env: Pairs, timeout: float = 0
) -> str:
    """As the runtime reports it. Raises RuntimeFault if the runner cannot start."""
    mark = secrets.token_hex(12)
    transcript = Transcript(mark)

    def consume(data: bytes) -> None:
        transcript.feed(data)
        if transcript.version is not None:
            job.stop()

    job = shell.start(site.script([*command, mark], site.root, env))
    ending = watch(job, consume, lambda: max(timeout, _START_UP))
    transcript.end()
    if transcript.version is None:
        raise _cannot_start(shell, command, ending, transcript)
    return transcript.version


def _step_limit(transcript: Transcript, timeout: float) -> float:
    return timeout if transcript.step else max(timeout, _START_UP)


def _cannot_start(
    shell: Shell, command: Sequence[str], ending: Ending | None, transcript: Transcript
) -> RuntimeFault:
    remedy = "Check the target's `platform`, `launcher` and `runtime`."
    if ending and ending.timeout:
        remedy = f"If the device is that slow, raise `timeout`. {remedy}"
    return RuntimeFault(
        "runner-cannot-start",
        f"the model runner cannot start on {shell.device.name}: {command[0]} "
        f"{ending or 'was stopped'} before it loaded TFLite. {remedy}"
        + it_printed(transcript.current.printed.text),
    )
