"""The models of one target and version as a workload."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.bundles.record import provenance
from farm.config import CaseSettings, Config, ModelSource, Target
from farm.config.delegates import BUILT_IN_DELEGATES
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.errors import BundleFault, Fault
from farm.core.results import Blame, Outcome, Verdict
from farm.engine.crews.station import Station
from farm.engine.workloads.interpreters import Interpreter, deploy_model, install_interpreter
from farm.engine.workloads.work import Batch, Contents, Observer, barred_backends
from farm.models.bundle import ModelBundle, load_model
from farm.models.graph import InvalidModel
from farm.models.judging import judge
from farm.models.running.executor import DeviceExecutor
from farm.targets.launch import Site
from farm.targets.preflight import misfits
from farm.targets.shell import Shell

_WITH_PYTHON = ("libstdc++.so.6", "libgcc_s.so.1")
"""The runtime that farm brings has its own."""


class Shelf:
    """The selected models, each read once a run."""

    def __init__(self, sources: Sequence[ModelSource]) -> None:
        self.cases = {Case.named(Kind.MODEL, source.name): source for source in sources}
        self.models: dict[Case, ModelBundle] = {}
        self.refused: dict[Case, InvalidModel] = {}
        for case, source in self.cases.items():
            try:
                self.models[case] = load_model(source)
            except InvalidModel as fault:
                self.refused[case] = fault

    @property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for model in self.models.values():
            arrays = (each.tobytes() for each in (*model.inputs, *model.expected.values()))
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
        """For the cells of one target and version. TFLite's own delegates have no backends."""
        built_in = config.delegate in BUILT_IN_DELEGATES
        if cells := [cell for cell in column if (cell.backend == COMMON) == built_in]:
            yield ModelWorkload(config, target, cells[0].tflite, cells, self, bundle)


class ModelWorkload(Struct, frozen=True, eq=False, dict=True):
    config: Config
    target: Target
    tflite: str
    cells: Sequence[Cell]
    shelf: Shelf
    bundle: Callable[[], Bundle] | None

    def __str__(self) -> str:
        return f"models ({', '.join(case.name for case in self.shelf.cases)})"

    @cached_property
    def foreknown(self) -> Contents:
        refused = self.shelf.refused
        return Contents(
            cases=dict.fromkeys(self.cells, tuple(self.shelf.cases)),
            settled={
                case: Verdict(Outcome.NOT_RUN, 0, str(fault), fault.cause, Blame.TEST)
                for case, fault in refused.items()
            },
            faults=[fault for case, fault in refused.items() if self._cells_for(case)],
        )

    def skip_reason(self, cell: Cell) -> str | None:
        reasons = [self.config.settings(cell, case).skip for case in self.shelf.cases]
        return reasons[0] if all(reasons) else None

    def check(self) -> None:
        self._delegate_library()

    def examine(self, shell: Shell) -> Sequence[Fault]:
        library = self._delegate_library()
        if not (library and self.bundle):
            return []
        return misfits(shell, self.target, self.bundle(), library, self.target.env, _WITH_PYTHON)

    def install(self, station: Station, shell: Shell) -> "ModelRunner":
        bundle = self.bundle() if self.bundle else None
        site = Site(station.session.workdir, (), self.target.launcher)
        if bundle:
            site = station.deploy(shell, bundle, self.tflite)
        interpreters = {
            runtime: install_interpreter(station, shell, site, bundle, self.tflite, settings)
            for runtime, settings in self._runtimes().items()
        }
        on_device: dict[str, str] = {}
        for case, model in self.shelf.models.items():
            if self._cells_for(case):
                on_device |= deploy_model(station, shell, model)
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
        return ModelRunner(self, station, site, delegate, interpreters, on_device, contents)

    def _runtimes(self) -> dict[str | None, CaseSettings]:
        """Each `runtime` that a model is to run on, with the most patient settings that name it."""
        wanted = (
            self.config.settings(cell, case)
            for case in self.shelf.models
            for cell in self._cells_for(case)
        )
        return {each.runtime: each for each in sorted(wanted, key=lambda each: each.timeout)}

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


class ModelRunner(Struct, frozen=True):
    workload: ModelWorkload
    station: Station
    site: Site
    delegate: str
    interpreters: Mapping[str | None, Interpreter]
    on_device: Mapping[str, str]
    contents: Contents

    def run(self, shell: Shell, batch: Batch, observer: Observer) -> None:
        config = self.workload.config
        for case in batch.cases:
            observer.started(case)
            settings = config.settings(batch.cell, case)
            verdict = judge(
                self.workload.shelf.models[case],
                self.executor(shell, batch.cell, case),
                delegate=config.delegate,
                tolerance=settings.tolerance,
                budget=settings.locate,
                progress=self._progress(case),
            )
            observer.finished(case, verdict)

    def executor(self, shell: Shell, cell: Cell, case: Case) -> DeviceExecutor:
        settings = self.workload.config.settings(cell, case)
        # Arm NN drops some options that come before `backends`.
        backend = [] if cell.backend == COMMON else [("backends", cell.backend)]
        return DeviceExecutor(
            shell,
            self.site,
            self.interpreters[settings.runtime].command,
            self.station.session.scratch,
            self.delegate,
            [*backend, *self.options(cell, case)],
            settings.env,
            settings.timeout,
            self.on_device,
        )

    def options(self, cell: Cell, case: Case) -> tuple[tuple[str, str], ...]:
        """A model's own options win over the config's."""
        configured = self.workload.config.settings(cell, case).delegate_options
        own = self.workload.shelf.models[case].delegate_options
        return tuple((dict(configured) | dict(own)).items())

    def _progress(self, case: Case) -> Callable[[str], None]:
        return lambda step: self.station.tell(f"{self.workload.tflite}  {case.name}: {step}")
