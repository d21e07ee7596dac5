"""A whole lab, and the settings that it gives each case."""

from pathlib import Path

from msgspec import Struct

from farm.config.axes import variants_of
from farm.config.delegates import BUILT_IN_DELEGATES
from farm.config.models import ModelSource
from farm.config.naming import default_name
from farm.config.overrides import CaseSettings, Override
from farm.config.specs import Target
from farm.config.tolerances import Tolerance
from farm.config.values import placeholders_in
from farm.core.cells import ARMNN_BACKENDS, COMMON, Case, Cell, Kind
from farm.core.criteria import Criteria
from farm.core.selection import globs_by_axis
from farm.core.timing import DEFAULT_TIMING


class Config(Struct, frozen=True, kw_only=True):
    path: Path
    tflite: tuple[str, ...]
    targets: tuple[Target, ...]
    timeout: float
    retries: int
    models: tuple[ModelSource, ...]
    delegate: str
    """A library in the bundle, or `xnnpack` or `none`."""
    delegate_options: tuple[tuple[str, str], ...]
    tolerance: Tolerance | None
    locate: float
    overrides: tuple[Override, ...]
    criteria: Criteria
    keep_bundle_days: int
    keep_run_days: int
    name: str | None = None
    """As written. `name_in` gives the one that its runs are stored under."""
    axes: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each axis with its values, both in the order written."""
    timing: float = DEFAULT_TIMING
    backtraces: int = 0
    """How many crashes of each cell are run again for a stack."""
    expectations_file: Path | None = None
    backend_subcases: bool = True
    delegate_takes_backends: bool = True
    """False for a library that is known to have no `backends` option."""

    @property
    def models_run_on_common(self) -> bool:
        """As they do with a delegate that has no backends, such as TFLite's own."""
        return self.delegate in BUILT_IN_DELEGATES or not self.delegate_takes_backends

    @property
    def delegate_file(self) -> str | None:
        """The file name of the delegate's library, if it has one."""
        return None if self.delegate in BUILT_IN_DELEGATES else Path(self.delegate).name

    @property
    def known_backends(self) -> tuple[str, ...]:
        listed = (backend for target in self.targets for backend in target.backends)
        return tuple(dict.fromkeys([*ARMNN_BACKENDS, *listed]))

    @property
    def cells(self) -> list[Cell]:
        variants = variants_of(dict(self.axes))
        return [
            Cell(target.name, tflite, backend, variant)
            for target in self.targets
            for tflite in target.tflite
            for variant in variants
            for backend in (*target.backends, COMMON)
        ]

    @property
    def unused_axes(self) -> list[str]:
        """Those whose several values would all run alike."""
        used = placeholders_in(*dict(self.delegate_options).values())
        for target in self.targets:
            pattern = target.bundle.pattern if target.bundle else None
            used |= placeholders_in(pattern, target.runtime, *dict(target.env).values())
        for override in self.overrides:
            own = override.values
            used |= placeholders_in(
                own.runtime, *(text for _, text in own.env + own.delegate_options)
            )
            used |= globs_by_axis(override.when.axes).keys()
        return [axis for axis, values in self.axes if len(values) > 1 and axis not in used]

    def name_in(self, state_dir: Path) -> str:
        return self.name or default_name(self.path, state_dir)

    def target(self, name: str) -> Target:
        for target in self.targets:
            if target.name == name:
                return target
        raise KeyError(name)

    def bundle_path(self, cell: Cell) -> Path | None:
        target = self.target(cell.target)
        if not target.bundle:
            return None
        return target.bundle.path_for(target.platform, cell.tflite, cell.variant)

    def bundle_paths(self, target: Target) -> list[Path]:
        """For all its versions and variants, each once."""
        paths = (self.bundle_path(cell) for cell in self.cells if cell.target == target.name)
        return [path for path in dict.fromkeys(paths) if path]

    def settings(self, cell: Cell, case: Case) -> CaseSettings:
        target = self.target(cell.target)
        settings = CaseSettings(
            self.timeout,
            self.retries,
            target.env,
            delegate_options=self.delegate_options,
            tolerance=self.tolerance,
            runtime=target.runtime,
            locate=self.locate,
            timing=self.timing,
        )
        for override in self.overrides:
            if override.when.matches(cell, case):
                settings = override.apply(settings)
        return settings.filled_in(cell)

    def skip_reason(self, cell: Cell, kind: Kind) -> str | None:
        """Why every case of a kind is skipped in a cell, where that is sure without a listing."""
        reason: str | None = None
        for override in self.overrides:
            if "skip" in override.changed and override.when.reaches(cell, kind):
                brings_some_back = override.values.skip is None
                if override.when.takes_any_name or brings_some_back:
                    reason = override.values.skip
        return reason
