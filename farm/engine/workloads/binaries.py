"""A test binary as a workload: finding it, deploying it and listing its cases."""

import posixpath
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.bundles.record import provenance
from farm.config import CaseSettings, Config, Target
from farm.core.cells import COMMON, Case, Cell, Kind, backend_of
from farm.core.errors import BundleFault, Fault
from farm.core.results import Outcome, Verdict
from farm.core.selection import Selection
from farm.engine.crews.station import Station
from farm.engine.workloads.binary_runner import BinaryRunner
from farm.engine.workloads.listings import Env, Listings, Memory, frameworks_of
from farm.engine.workloads.program import Program
from farm.engine.workloads.work import Contents, barred_backends
from farm.targets.preflight import misfits, refuse_shadows
from farm.targets.shell import Shell

_MARKED = Verdict(Outcome.SKIPPED, output="The binary marks it as skipped or disabled.")


class BinaryWorkload(Struct, frozen=True, eq=False, dict=True):
    config: Config
    selection: Selection
    target: Target
    tflite: str
    cells: Sequence[Cell]
    test: str
    """As `bundle.tests` has it: a name, or a relative path."""
    name: str
    """What results call it."""
    bundle: Callable[[], Bundle]
    _sorting: threading.Lock = field(default_factory=threading.Lock)
    _sorted: list[Contents] = []
    """The first device's cases are those of all, and sorting them into cells is slow."""

    def __str__(self) -> str:
        return self.test

    @property
    def foreknown(self) -> None:
        return None

    def skip_reason(self, cell: Cell) -> str | None:
        return self.config.skip_reason(cell, Kind.TEST)

    def check(self) -> None:
        frameworks_of(self.bundle(), self.bundle().find_test(self.test))

    def examine(self, shell: Shell) -> Sequence[Fault]:
        bundle, env = self.bundle(), self._general_settings().env
        return misfits(shell, self.target, bundle, bundle.find_test(self.test), env)

    def install(self, station: Station, shell: Shell) -> BinaryRunner:
        bundle = self.bundle()
        path = bundle.find_test(self.test)
        site = station.deploy(shell, bundle, self.tflite)
        if self.target.platform.os != "android":  # Its loader ignores DT_RPATH.
            refuse_shadows(shell, site.root, bundle, path)
        process = Case.named(Kind.PROCESS, self.name, binary=self.name)
        program = Program(process, site, site.path(path), station.session.scratch)
        timeout = self._general_settings().timeout
        listings = Listings(program, bundle, path, timeout, self._memory)
        with self._sorting:
            if not self._sorted:
                self._sorted.append(self._contents(shell, listings, bundle))
        listings.under(shell, self._general_settings().env)
        barred = barred_backends(shell, self.config, self)
        return BinaryRunner(program, listings, replace(self._sorted[0], barred=barred))

    @cached_property
    def _memory(self) -> Memory:
        target = self.target
        return Memory(repr((target.devices, target.launcher, self.tflite, self.test, self.name)))

    def _general_settings(self) -> CaseSettings:
        """Those of a case that no override singles out, for the first listing."""
        cell = min(self.cells, key=lambda cell: cell.backend != COMMON)
        return self.config.settings(cell, Case.named(Kind.TEST, "", binary=self.name))

    def _contents(self, shell: Shell, listings: Listings, bundle: Bundle) -> Contents:
        """Whether a case exists, and is skipped, is for the listing under its own `env` to say."""
        general = self._general_settings().env
        known = self._selected(listings.under(shell, general).cases, general)
        cases: dict[Cell, list[Case]] = {cell: [] for cell in self.cells}
        settled: dict[Case, Verdict] = {}
        faults = []
        for env in dict.fromkeys(env for _, env in known.values()):
            try:
                listing = listings.under(shell, env)
            except BundleFault as fault:
                faults.append(fault)
                found = known
                verdicts = dict.fromkeys(
                    known, Verdict(Outcome.NOT_RUN, 0, str(fault), fault.cause)
                )
            else:
                found = known if env == general else self._selected(listing.cases, general)
                verdicts = {case: _MARKED for case in found if case not in listing.positions}
            for case, (cell, own_env) in found.items():
                if own_env == env:
                    cases[cell].append(case)
                    if case in verdicts:
                        settled[case] = verdicts[case]
        return Contents(cases, settled, faults, bundle=bundle.hash, observed=provenance(bundle))

    def _selected(self, listed: Iterable[Case], general: Env) -> dict[Case, tuple[Cell, Env]]:
        """With the `env` to list each under. One that the config skips needs none of its own."""
        cells, known = {cell.backend: cell for cell in self.cells}, self.config.known_backends
        selected = {}
        for case in filter(self.selection.includes, listed):
            if cell := cells.get(backend_of(case, known)):
                settings = self.config.settings(cell, case)
                selected[case] = (cell, general if settings.skip else settings.env)
        return selected


def binary_names(tests: Sequence[str]) -> dict[str, str]:
    """Each test's file name, so that ids outlive a change of layout, unless two share one."""
    paths = {posixpath.normpath(test): test for test in tests}
    names = [posixpath.basename(path) for path in paths]
    return {
        test: name if names.count(name) == 1 else path
        for (path, test), name in zip(paths.items(), names, strict=True)
    }
