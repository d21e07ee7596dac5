"""A test binary as a workload: finding it, deploying it and listing its cases."""

import posixpath
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from farm.bundles import Bundle
from farm.bundles.record import provenance
from farm.config import CaseSettings, Config, Target
from farm.core.backends import RARER_BACKENDS, is_unit_tests, unit_tests_backend_of
from farm.core.cells import ARMNN_BACKENDS, COMMON, Case, Cell, Kind, backend_of
from farm.core.errors import BundleFault, Fault
from farm.core.results import Outcome, Verdict
from farm.core.runs import LEFT_OUT
from farm.core.selection import Selection
from farm.engine.leasing import LeasedDevice
from farm.engine.work import BackendSubcases, Candidate, Contents
from farm.engine.workloads.binary_runner import BinaryRunner
from farm.engine.workloads.listings import (
    Env,
    ListingReader,
    Listings,
    frameworks_of,
    names_a_backend,
)
from farm.engine.workloads.program import Program
from farm.engine.workloads.roles import barred_backends
from farm.suites.doctest import Doctest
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
    _sorted: dict[int, Contents] = {}
    """By the identity of a listing. Devices mostly have the same, and sorting its cases is slow."""
    _reader: ListingReader = field(default_factory=ListingReader)

    def __str__(self) -> str:
        return self.test

    @property
    def foreknown(self) -> None:
        return None

    def skip_reason(self, cell: Cell) -> str | None:
        return self.config.skip_reason(cell, Kind.TEST)

    def check(self) -> None:
        frameworks_of(self.bundle(), self.bundle().find_test(self.test))

    def examine(
        self, shell: Shell, progress: Callable[[str], None] = lambda step: None
    ) -> Sequence[Fault]:
        bundle, env = self.bundle(), self._general_settings().env
        return misfits(shell, self.target, bundle, bundle.find_test(self.test), env)

    def install(self, device: LeasedDevice, shell: Shell) -> BinaryRunner:
        bundle = self.bundle()
        path = bundle.find_test(self.test)
        site = device.deploy(shell, bundle, self.cells[0].column)
        if self.target.platform.os != "android":  # Its loader ignores DT_RPATH.
            refuse_shadows(shell, site.root, bundle, path)
        process = Case.process_of(self.name)
        program = Program(process, site, site.path(path), device.session.scratch)
        timeout = self._general_settings().timeout
        listings = Listings(program, bundle, path, timeout, self._reader)
        listing = listings.under(shell, self._general_settings().env)
        with self._sorting:
            if id(listing) not in self._sorted:
                self._sorted[id(listing)] = self._contents(shell, listings, bundle)
        barred = barred_backends(shell, self.config, self)
        contents = replace(self._sorted[id(listing)], barred=barred)
        return BinaryRunner(program, listings, contents, bundle, self.config.delegate_file)

    def _general_settings(self) -> CaseSettings:
        """Those of a case that no override singles out, for the first listing."""
        cell = min(self.cells, key=lambda cell: cell.backend != COMMON)
        return self.config.settings(cell, Case.named(Kind.TEST, "", binary=self.name))

    def _contents(self, shell: Shell, listings: Listings, bundle: Bundle) -> Contents:
        """Whether a case exists, and is skipped, is for the listing under its own `env` to say."""
        general = self._general_settings().env
        listed = listings.under(shell, general).cases
        subcases = self._subcases(shell, listings, bundle, listed)
        known = self._selected(listed, general)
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
                if own_env == env and case not in subcases.candidates:
                    cases[cell].append(case)
                    if case in verdicts:
                        settled[case] = verdicts[case]
        observed = provenance(bundle) | self._left_out(listed)
        return Contents(cases, settled, faults, {}, bundle.hash, observed, subcases)

    def _subcases(
        self, shell: Shell, listings: Listings, bundle: Bundle, listed: Collection[Case]
    ) -> BackendSubcases:
        config = self.config
        if not (config.backend_subcases and isinstance(listings.framework, Doctest)):
            return BackendSubcases()
        if not names_a_backend(bundle, bundle.find_test(self.test), config.known_backends):
            return BackendSubcases()

        @cache
        def unrunnable_under(env: Env) -> Callable[[Case], Verdict | None]:
            try:
                positions = listings.under(shell, env).positions
            except BundleFault as fault:
                verdict = Verdict(Outcome.NOT_RUN, 0, str(fault), fault.cause)
                return lambda case: verdict
            return lambda case: None if case in positions else _MARKED

        nameless = (case for case in listed if self._backend_of(case) == COMMON)
        candidates = {
            case: candidate
            for case in nameless
            if (candidate := self._candidate(case, unrunnable_under))
        }
        return BackendSubcases(
            tuple(dict.fromkeys([*config.known_backends, *RARER_BACKENDS])), candidates
        )

    def _candidate(
        self, case: Case, unrunnable_under: Callable[[Env], Callable[[Case], Verdict | None]]
    ) -> Candidate | None:
        common, config = self.cells[0].common, self.config
        selected = [
            cell.backend
            for cell in self.cells
            if self.selection.includes(case, None if cell == common else cell.backend)
        ]
        usual = config.settings(common, case)
        # One that is skipped by name may do harm wherever it runs.
        if not selected or (usual.skip and not self.skip_reason(common)):
            return None
        backends = (*self.target.backends, COMMON) if COMMON in selected else (*selected, COMMON)
        withheld, like_common = {}, []
        for backend in backends:
            settings = config.settings(common.with_backend(backend), case)
            if settings.skip:
                withheld[backend] = Verdict(Outcome.SKIPPED, output=settings.skip)
            elif verdict := unrunnable_under(settings.env)(case):
                withheld[backend] = verdict
            elif (settings.env, settings.timeout) == (usual.env, usual.timeout):
                like_common.append(backend)
        return Candidate(selected, withheld, like_common) if len(withheld) < len(backends) else None

    def _backend_of(self, case: Case) -> str:
        if self._has_own_words:
            return unit_tests_backend_of(case, self._known_backends)
        return backend_of(case, self._known_backends)

    @cached_property
    def _known_backends(self) -> tuple[str, ...]:
        return self.config.known_backends

    @cached_property
    def _has_own_words(self) -> bool:
        has_armnn = not set(self.target.backends).isdisjoint(ARMNN_BACKENDS)
        return has_armnn and is_unit_tests(self.name)

    def _left_out(self, listed: Iterable[Case]) -> dict[str, str]:
        """Nobody would miss the cases that go by other words than their backend's name."""
        if not self._has_own_words:
            return {}
        counts = Counter(self._backend_of(case) for case in listed if self.selection.includes(case))
        lacked = [backend for backend in counts if backend not in (*self.target.backends, COMMON)]
        text = ", ".join(f"{counts[backend]} for {backend}" for backend in sorted(lacked))
        return {LEFT_OUT + self.name: text} if text else {}

    def _selected(self, listed: Iterable[Case], general: Env) -> dict[Case, tuple[Cell, Env]]:
        """With the `env` to list each under. One that the config skips needs none of its own."""
        cells = {cell.backend: cell for cell in self.cells}
        selected = {}
        for case in listed:
            cell = cells.get(self._backend_of(case))
            if cell and self.selection.includes_in(cell, case):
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
