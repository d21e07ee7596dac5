"""A test binary as a workload: finding it, deploying it and listing its cases."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from farm.bundles import Bundle
from farm.config import Config, Target
from farm.core.cells import COMMON, Case, Cell, Kind, backend_of
from farm.core.errors import BundleFault
from farm.core.output import Capture
from farm.core.results import Outcome, Verdict
from farm.core.selection import Selection
from farm.engine.doctest_runner import START_UP, DoctestRunner, Program
from farm.engine.station import Station
from farm.engine.work import Contents
from farm.suites import doctest
from farm.targets.launch import watch
from farm.targets.shell import Shell

_LONGEST_LISTING = 32_000_000

# A target's devices all give the same listing.
_read_listing = lru_cache(maxsize=4)(doctest.read_listing)


@dataclass(frozen=True, eq=False)
class BinaryWorkload:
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

    def __str__(self) -> str:
        return self.test

    @property
    def stand_in(self) -> Case:
        return Case.named(Kind.PROCESS, self.name, binary=self.name)

    @property
    def foreknown(self) -> None:
        return None

    def skip_reason(self, cell: Cell) -> str | None:
        return self.config.skip_reason(cell, Kind.TEST)

    def check(self) -> None:
        self.bundle().find_test(self.test)

    def install(self, station: Station, shell: Shell) -> DoctestRunner:
        bundle = self.bundle()
        path = bundle.find_test(self.test)
        site = station.deploy(shell, bundle, self.tflite)
        program = Program(self.stand_in, site, site.path(path), station.scratch)
        listing = self._list(shell, program)
        return DoctestRunner(program, listing, self._contents(listing, bundle))

    def _list(self, shell: Shell, program: Program) -> doctest.Listing:
        listed = self._ask(shell, program, doctest.LIST)
        with_skipped = self._ask(shell, program, doctest.LIST_WITH_SKIPPED)
        if listing := _read_listing(self.name, listed, with_skipped):
            return listing
        raise BundleFault(
            "cannot-start",
            f"{self.name} gave a listing of its cases that is cut short or mixed with other "
            f"output. Run it with `{' '.join(doctest.LIST)}` to see it.",
        )

    def _ask(self, shell: Shell, program: Program, arguments: Sequence[str]) -> bytes:
        # Overrides on the target or the version hold for the listing too.
        nameless = Case.named(Kind.TEST, "", binary=self.name)
        settings = self.config.settings(Cell(self.target.name, self.tflite, COMMON), nameless)
        output, printed = bytearray(), Capture()

        def consume(data: bytes) -> None:
            printed.add(data)
            output.extend(data[: _LONGEST_LISTING - len(output)])
            if b"</doctest>" in output[-len(data) - 10 :]:
                job.stop()  # How it exits is for a run to find out.

        job = shell.start(program.script(arguments, settings.env))
        ending = watch(job, consume, lambda: max(settings.timeout, START_UP))
        listing, whole, _ = bytes(output).partition(b"</doctest>")
        if not whole:
            raise program.cannot_start("listing its cases", ending, printed.text)
        return listing

    def _contents(self, listing: doctest.Listing, bundle: Bundle) -> Contents:
        by_backend: dict[str, list[Case]] = {cell.backend: [] for cell in self.cells}
        known = self.config.known_backends
        for case in filter(self.selection.includes, listing.cases):
            by_backend.get(backend_of(case, known), []).append(case)
        skipped = Verdict(Outcome.SKIPPED, output="The binary marks it skip().")
        return Contents(
            cases={cell: by_backend[cell.backend] for cell in self.cells},
            settled={case: skipped for case in listing.cases if case not in listing.positions},
            bundle=bundle.hash,
        )


def binary_names(tests: Sequence[str]) -> dict[str, str]:
    """Each test's file name, so that ids outlive a change of layout, unless two share one."""
    paths = {posixpath.normpath(test): test for test in tests}
    names = [posixpath.basename(path) for path in paths]
    return {
        test: name if names.count(name) == 1 else path
        for (path, test), name in zip(paths.items(), names, strict=True)
    }
