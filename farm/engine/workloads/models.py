"""The models of one target and version as a workload."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle, load_bundle
from farm.bundles.record import provenance
from farm.config import Config, ModelSource, Target
from farm.config.delegates import BUILT_IN_DELEGATES
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.errors import BundleFault, Fault, RuntimeFault
from farm.core.results import Blame, Outcome, Verdict
from farm.core.speed import EarlierSpeeds, TimedBundle
from farm.engine.leasing import LeasedDevice
from farm.engine.work import Contents
from farm.engine.workloads.delegate_start import start_fault
from farm.engine.workloads.interpreters import (
    OF_THE_TARGET,
    InterpreterSource,
    Progress,
    choose_interpreter,
    deploy_models,
)
from farm.engine.workloads.model_runner import ModelRunner
from farm.engine.workloads.roles import barred_backends
from farm.models.bundle import ModelBundle, load_model
from farm.models.graph import InvalidModel
from farm.models.running import opaque
from farm.targets.housekeeping import keep_longer
from farm.targets.launch import Site
from farm.targets.preflight import misfits, symbol_faults
from farm.targets.shell import Shell


class SelectedModels:
    """The selected models, each read once, when it is first needed."""

    def __init__(
        self,
        sources: Sequence[ModelSource],
        earlier: Sequence[EarlierSpeeds] = (),
        run_id: str = "",
        load_earlier: Callable[[TimedBundle], Bundle] = lambda old: load_bundle(Path(old.path)),
    ) -> None:
        self.cases = {Case.named(Kind.MODEL, source.name): source for source in sources}
        self.earlier = {(each.cell, each.case_id): each for each in earlier}
        self.load_earlier = load_earlier
        self.run_id = run_id

    @cached_property
    def models(self) -> dict[Case, ModelBundle]:
        return {case: each for case, each in self._read.items() if isinstance(each, ModelBundle)}

    @cached_property
    def refused(self) -> dict[Case, InvalidModel]:
        return {case: each for case, each in self._read.items() if isinstance(each, InvalidModel)}

    @cached_property
    def _read(self) -> dict[Case, ModelBundle | InvalidModel]:
        read: dict[Case, ModelBundle | InvalidModel] = {}
        for case, source in self.cases.items():
            try:
                read[case] = load_model(source)
            except InvalidModel as fault:
                read[case] = fault
        return read

    @property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for model in self.models.values():
            later = (each for arrays in model.later.values() for each in arrays)
            arrays = (each.tobytes() for each in (*model.inputs, *model.expected.values(), *later))
            terms = (model.name, model.delegate_options, model.tolerances, model.min_delegated)
            for part in (repr(terms).encode(), model.graph.data, *arrays):
                digest.update(part)
        return digest.hexdigest()[:32]

    def workloads(
        self,
        config: Config,
        target: Target,
        column: Sequence[Cell],
        bundle: Callable[[], Bundle] | None,
    ) -> Iterator["ModelWorkload"]:
        """For the cells of one target and version. A delegate with no backends runs on `common`."""
        on_common = config.models_run_on_common
        if cells := [cell for cell in column if (cell.backend == COMMON) == on_common]:
            yield ModelWorkload(config, target, cells[0].tflite, cells, self, bundle)


class ModelWorkload(Struct, frozen=True, eq=False, dict=True):
    config: Config
    target: Target
    tflite: str
    cells: Sequence[Cell]
    selected: SelectedModels
    bundle: Callable[[], Bundle] | None

    def __str__(self) -> str:
        return f"models ({', '.join(case.name for case in self.selected.cases)})"

    @cached_property
    def foreknown(self) -> Contents:
        refused = self.selected.refused
        return Contents(
            cases=dict.fromkeys(self.cells, tuple(self.selected.cases)),
            settled={
                case: Verdict(Outcome.NOT_RUN, 0, str(fault), fault.cause, Blame.TEST)
                for case, fault in refused.items()
            },
            faults=[fault for case, fault in refused.items() if self._cells_for(case)],
        )

    def skip_reason(self, cell: Cell) -> str | None:
        reasons = [self.config.settings(cell, case).skip for case in self.selected.cases]
        return reasons[0] if all(reasons) else None

    def check(self) -> None:
        opaque_delegate = self.opaque_delegate
        for source in self._sources.values():
            source.check(opaque_delegate)

    def examine(self, shell: Shell, progress: Progress = lambda message: None) -> Sequence[Fault]:
        """Fetches the runtime that farm is to bring, since only its files tell what it needs."""
        sources = self._sources.values()
        try:
            faults = [fault for source in sources for fault in source.examine(shell, progress)]
        except RuntimeFault as fault:
            return [fault]
        library = self._delegate_library()
        if not (library and self.bundle):
            return faults
        brought = [name for source in sources for name in source.libraries()]
        its_own = misfits(shell, self.target, self.bundle(), library, self.target.env, brought)
        if any(fault.cause in OF_THE_TARGET for fault in its_own):
            return its_own
        return [*its_own, *faults]

    def examine_symbols(self, shell: Shell) -> Sequence[Fault]:
        """Only for doctor: this may read whole libraries, and a run asks the loader itself."""
        library = self._delegate_library()
        if not (library and self.bundle and self._sources):
            return []
        runners = [source.loaded_first() for source in self._sources.values()]
        first = None if None in runners else [path for each in runners for path in each or ()]
        env = [
            pair
            for case in self.selected.models
            for cell in self._cells_for(case)
            for pair in self.config.settings(cell, case).env
        ]
        return symbol_faults(shell, self.target, self.bundle(), library, env, first)

    def install(self, device: LeasedDevice, shell: Shell) -> ModelRunner:
        bundle = self.bundle() if self.bundle else None
        site = Site(device.session.workdir, (), self.target.launcher)
        if bundle:
            site = device.deploy(shell, bundle, self.cells[0].column)
            keep_longer(shell, device.session.workdir, self._earlier_bundles())
        interpreters = {
            runtime: source.install(device, shell, site)
            for runtime, source in self._sources.items()
        }
        wanted = [model for case, model in self.selected.models.items() if self._cells_for(case)]
        on_device = deploy_models(device, shell, wanted)
        library = self._delegate_library()
        versions = ", ".join(dict.fromkeys(each.version for each in interpreters.values()))
        contents = replace(
            self.foreknown,
            barred=barred_backends(shell, self.config, self),
            bundle=bundle.hash if bundle else None,
            observed=({"tflite": versions} if versions else {})
            | (provenance(bundle) if bundle else {}),
        )
        delegate = site.path(library) if library else self.config.delegate
        runner = ModelRunner(self, device, delegate, interpreters, on_device, contents)
        barred = {**self._settings_faults(shell, runner), **contents.barred}
        for cell in self.cells if library else ():
            if cell.backend not in barred and (fault := self._start_fault(shell, runner, cell)):
                barred[cell.backend] = fault
        return replace(runner, contents=replace(contents, barred=barred))

    @cached_property
    def opaque_delegate(self) -> str | None:
        """The delegate's path in the bundle, if it is of that kind."""
        library = self._delegate_library()
        if library and self.bundle and opaque.is_opaque(self.bundle(), library):
            return library
        return None

    def timed_bundle(self) -> TimedBundle | None:
        if not self.bundle:
            return None
        bundle = self.bundle()
        return TimedBundle(
            bundle.hash, bundle.origin, bundle.library_dirs, self._delegate_library()
        )

    def interpreter_kind(self, runtime: str | None) -> str:
        return type(self._sources[runtime]).__name__

    def _earlier_bundles(self) -> set[str]:
        ours = (each for each in self.selected.earlier.values() if each.cell in self.cells)
        return {bundle_hash for each in ours for bundle_hash in each.speeds[0].bundles}

    def _start_fault(self, shell: Shell, runner: ModelRunner, cell: Cell) -> Fault | None:
        """A model with settings of its own may start the delegate where others cannot."""
        cases = (case for case in self.selected.models if cell in self._cells_for(case))
        executors = (runner.executor(shell, cell, case) for case in cases)
        distinct = {(*each.command, *each.options, *each.env): each for each in executors}
        return start_fault(cell, self.config.delegate, distinct.values())

    def _settings_faults(self, shell: Shell, runner: ModelRunner) -> dict[str, Fault]:
        """By backend, why an opaque delegate would not do as it is told there."""
        wanted = [(cell, case) for case in self.selected.models for cell in self._cells_for(case)]
        if not (self.opaque_delegate and self.bundle and wanted):
            return {}
        bundle, delegate = self.bundle(), self.opaque_delegate
        heeds = opaque.heeds_settings(runner.executor(shell, *wanted[0]), delegate)
        faults = {}
        for cell, case in wanted:
            options = runner.options(cell, case)
            if fault := opaque.settings_fault(bundle, delegate, heeds, cell.backend, options):
                faults[cell.backend] = fault
        return faults

    @cached_property
    def _sources(self) -> dict[str | None, InterpreterSource]:
        """By each `runtime` that a model is to run on, with the longest `timeout` that it has."""
        wanted = (
            self.config.settings(cell, case)
            for case in self.selected.models
            for cell in self._cells_for(case)
        )
        by_runtime = {each.runtime: each for each in sorted(wanted, key=lambda each: each.timeout)}
        bundle = self.bundle() if self.bundle else None
        return {
            runtime: choose_interpreter(self.target, self.tflite, settings, bundle)
            for runtime, settings in by_runtime.items()
        }

    def _cells_for(self, case: Case) -> list[Cell]:
        return [cell for cell in self.cells if not self.config.settings(cell, case).skip]

    def _delegate_library(self) -> str | None:
        if self.config.delegate in BUILT_IN_DELEGATES:
            return None
        if self.bundle is None:
            raise BundleFault(
                "bundle-missing",
                f"{self.target.name} has no bundle to take {self.config.delegate} from. "
                "Set `bundle.path`, or set `delegate` to `xnnpack` or `none`.",
            )
        return self.bundle().find_library(self.config.delegate)
