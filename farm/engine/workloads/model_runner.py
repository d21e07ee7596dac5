"""The models of a workload, once they are on a device: judging, timing and repeating them."""

import hashlib
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from farm.core.cells import COMMON, Case, Cell
from farm.core.errors import DeviceLost, Fault
from farm.engine.leasing import LeasedDevice
from farm.engine.work import Batch, Contents
from farm.engine.workloads.interpreters import Interpreter
from farm.engine.workloads.model_tasks import Lacking, Replay, Task, work_through
from farm.engine.workloads.roles import Observer, Repetition, TimingObserver
from farm.engine.workloads.slowdowns import SpeedCheck
from farm.models.judging import first_trial, judge
from farm.models.running.ahead import Order
from farm.models.running.executor import DeviceExecutor
from farm.models.subject import Subject
from farm.models.timing import timing_details, timing_trial
from farm.targets.shell import Shell

if TYPE_CHECKING:
    from farm.engine.workloads.models import ModelWorkload


class ModelRunner(Struct, frozen=True):
    workload: "ModelWorkload"
    device: LeasedDevice
    delegate: str
    interpreters: Mapping[str | None, Interpreter]
    on_device: Mapping[str, str]
    contents: Contents

    def run(self, shell: Shell, batch: Batch, observer: Observer) -> None:
        work_through(_Judging(self, shell, batch.cell, case, observer) for case in batch.cases)

    def time(self, shell: Shell, batch: Batch, observer: TimingObserver) -> None:
        """The scheduler keeps the machine free of other work meanwhile."""
        tasks = (_Timing(self, shell, batch.cell, case, observer) for case in batch.cases)
        work_through(tasks, renewing=self.device.session)

    def repetitions(self, shell: Shell, batch: Batch) -> Generator[Repetition]:
        assert batch.crash
        workload, crash = self.workload, batch.crash
        subject = Subject.of(workload.selected.models[crash.case], None)
        trial = first_trial(subject, workload.config.delegate)
        if last := crash.details.get("first_bad_invocation"):  # However slow those before it are.
            trial = replace(trial, later=trial.later[: last - 1], least=None)
        executor = self.executor(shell, batch.cell, crash.case)
        # Where it is the reference that crashes, the model has only failed.
        with executor.prepared(trial, delegated=crash.outcome.ends_its_process) as prepared:
            transcript = prepared.transcript
            yield Repetition(
                site=executor.site,
                bundle=workload.bundle() if workload.bundle else None,
                program=prepared.command[0],
                folder=prepared.folder,
                script=lambda site: site.script(prepared.command, prepared.folder, executor.env),
                consume=transcript.feed,
                limit=prepared.limit,
                step=lambda: transcript.step,
                is_at_the_place=lambda: (
                    transcript.version is not None
                    and not transcript.finished
                    and transcript.current.stage == crash.details.get("stage")
                ),
                delegate=workload.config.delegate_file,
            )

    def executor(self, shell: Shell, cell: Cell, case: Case) -> DeviceExecutor:
        settings = self.workload.config.settings(cell, case)
        # Arm NN drops some options that come before `backends`.
        backend = [] if cell.backend == COMMON else [("backends", cell.backend)]
        interpreter = self.interpreters[settings.runtime]
        return DeviceExecutor(
            shell,
            interpreter.site,
            interpreter.command,
            self.device.session.scratch,
            self.delegate,
            [*backend, *self.options(cell, case)],
            settings.env,
            settings.timeout,
            self.on_device,
            opaque=bool(self.workload.opaque_delegate),
        )

    def options(self, cell: Cell, case: Case) -> tuple[tuple[str, str], ...]:
        """A model's own options win over the config's."""
        configured = self.workload.config.settings(cell, case).delegate_options
        own = self.workload.selected.models[case].delegate_options
        return tuple((dict(configured) | dict(own)).items())

    def speed_check(self, executor: DeviceExecutor, cell: Cell, case: Case) -> SpeedCheck:
        selected = self.workload.selected
        return SpeedCheck(
            run=selected.run_id,
            model=selected.models[case],
            setup=self._setup(cell, case),
            bundle=self.workload.timed_bundle(),
            earlier=selected.earlier.get((cell, case.id)),
            load_earlier=selected.load_earlier,
            device=self.device,
            executor=executor,
            budget=self.workload.config.settings(cell, case).timing,
            progress=self.progress(case),
        )

    def _setup(self, cell: Cell, case: Case) -> str:
        """Latencies are compared only where this is equal."""
        workload, model = self.workload, self.workload.selected.models[case]
        settings = workload.config.settings(cell, case)
        terms = (
            workload.config.delegate,
            sorted(self.options(cell, case)),
            settings.env,
            workload.target.launcher,
            workload.interpreter_kind(settings.runtime),
            settings.runtime and (settings.runtime, self.interpreters[settings.runtime].version),
        )
        digest = hashlib.sha256(repr(terms).encode())
        for part in (model.graph.data, *(each.tobytes() for each in model.inputs)):
            digest.update(part)
        return digest.hexdigest()[:16]

    def progress(self, case: Case) -> Callable[[str], None]:
        column = self.workload.cells[0].column
        return lambda step: self.device.tell(f"{column}  {case.name}: {step}")


class _Judging(Task):
    def __init__(
        self, runner: ModelRunner, shell: Shell, cell: Cell, case: Case, observer: Observer
    ) -> None:
        config = runner.workload.config
        self._case, self._observer, self._progress = case, observer, runner.progress(case)
        self._model = runner.workload.selected.models[case]
        self._delegate, self._settings = config.delegate, config.settings(cell, case)
        executor = runner.executor(shell, cell, case)
        trial = first_trial(Subject.of(self._model, None), config.delegate)
        super().__init__(executor, self._model.graph, [Order(executor, trial, delegated=False)])

    def announce(self) -> None:
        self._observer.started(self._case)
        if self.orders:
            self._progress(f"running the {'delegate' if self.orders[0].delegated else 'reference'}")

    def conclude(self, replay: Replay) -> None:
        verdict = judge(
            self._model,
            replay,
            delegate=self._delegate,
            tolerance=self._settings.tolerance,
            budget=self._settings.locate,
            progress=self._progress if replay.has_device else lambda step: None,
        )
        seconds = self.seconds + verdict.seconds
        self._observer.finished(self._case, replace(verdict, seconds=seconds))


class _Timing(Task):
    def __init__(
        self, runner: ModelRunner, shell: Shell, cell: Cell, case: Case, observer: TimingObserver
    ) -> None:
        executor = runner.executor(shell, cell, case)
        self._case, self._observer = case, observer
        self._check = check = runner.speed_check(executor, cell, case)
        self._has_delegate = runner.workload.config.delegate != "none"
        trial = timing_trial(check.model, check.budget)
        sides = (True, False) if self._has_delegate else (False,)
        super().__init__(executor, check.model.graph, [Order(executor, trial, it) for it in sides])

    def announce(self) -> None:
        self._observer.started(self._case)
        self._check.progress("timing")

    def conclude(self, replay: Replay) -> None:
        check, session = self._check, self._check.device.session
        delegated = replay.delegated if self._has_delegate else None
        details: dict[str, Any] = {}
        try:
            details = timing_details(
                check.model, delegated, replay.reference, check.budget, session.name
            )
            if check.needs_device(details):
                if not replay.has_device:
                    raise Lacking
                session.confirm()  # Which puts off the next renewal.
            if speed := check.speed(details):
                details["speed"] = to_builtins(speed)
        except Fault as fault:
            if isinstance(fault, DeviceLost):
                raise
            session.confirm()
            details["not_timed"] = str(fault).partition("\n")[0]
        self._observer.timed(self._case, details)
