"""A binary's listings on one device.

None is kept for another run or device: a binary may make its cases from whatever it finds there.
"""

import hashlib
import threading
from collections.abc import Sequence

from farm.bundles import Bundle, File
from farm.bundles.linkage import loaded_by
from farm.bundles.marks import marks_in
from farm.core.errors import BundleFault
from farm.core.output import Capture
from farm.engine.workloads.program import START_UP, Program, take_file
from farm.suites.doctest import Doctest
from farm.suites.framework import Framework, Listing, Query
from farm.suites.gtest import GoogleTest
from farm.targets.shell import Shell
from farm.targets.watching import watch

Env = tuple[tuple[str, str], ...]

FRAMEWORKS: tuple[Framework, ...] = (Doctest(), GoogleTest())
_LONGEST_LISTING = 32_000_000
_TIME_TO_EXIT = 0.1
"""How it exits is for a run to find out. But killing it costs a search of all processes."""


def frameworks_of(bundle: Bundle, path: str) -> Sequence[Framework]:
    """Those that a test binary may be using. Nothing else is ever started."""
    if _is_script(bundle, path):
        return FRAMEWORKS
    marks = [mark for framework in FRAMEWORKS for mark in framework.marks]
    for each in loaded_by(bundle, path):
        if found := marks_in(bundle.content_of(each), marks):
            return [framework for framework in FRAMEWORKS if set(framework.marks) & set(found)]
    raise BundleFault(
        "bundle-invalid",
        f"{bundle.origin}: {path} is not a test binary: it uses neither doctest nor GoogleTest. "
        "Correct `bundle.tests`.",
    )


def names_a_backend(bundle: Bundle, path: str, backends: Sequence[str]) -> bool:
    """Whether a doctest binary has a backend's name as a string, as a subcase's name would be."""
    if _is_script(bundle, path):  # It may start any program of the bundle.
        files = [e.content for e in bundle.entries if isinstance(e, File) and e.mode & 0o100]
    else:
        files = [bundle.content_of(each) for each in loaded_by(bundle, path)]
    # Only its end shows, since a linker keeps a string inside a longer one that ends with it.
    marks = [f"{backend}\0".encode() for backend in backends]
    tests = (content for content in files if marks_in(content, Doctest.marks))
    return any(marks_in(content, marks) for content in tests)


def _is_script(bundle: Bundle, path: str) -> bool:
    with bundle.source_of(path).open("rb") as file:
        return file.read(2) == b"#!"


class ListingReader:
    """Reads each listing once, however many of a target's devices print the same."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._read: dict[tuple[Framework, bytes], Listing | None] = {}

    def read(self, framework: Framework, binary: str, outputs: Sequence[bytes]) -> Listing | None:
        # doctest's first lines name the binary's path, which differs between devices.
        cases = (output.partition(b"<Options ")[2] or output for output in outputs)
        key = framework, hashlib.sha256(b"\0".join(cases)).digest()
        with self._lock:
            if key not in self._read:
                self._read[key] = framework.read_listing(binary, outputs)
            return self._read[key]


class Listings:
    def __init__(
        self, program: Program, bundle: Bundle, path: str, timeout: float, reader: ListingReader
    ) -> None:
        self._program = program
        self._candidates = frameworks_of(bundle, path)
        self._limit = max(timeout, START_UP)
        self._reader = reader
        self._known: dict[Env, Listing] = {}

    @property
    def framework(self) -> Framework:
        """Sure once there has been a listing."""
        return self._candidates[0]

    def under(self, shell: Shell, env: Env) -> Listing:
        if env not in self._known:
            self._known[env] = self._list(shell, env)
        return self._known[env]

    def _list(self, shell: Shell, env: Env) -> Listing:
        faults = []
        for framework in self._candidates:
            try:
                listing = self._list_as(framework, shell, env)
            except BundleFault as fault:
                faults.append(fault)
            else:
                self._candidates = [framework]
                return listing
        raise faults[0]

    def _list_as(self, framework: Framework, shell: Shell, env: Env) -> Listing:
        outputs: list[bytes] = []
        faults: list[BundleFault] = []
        file = self._program.new_report_file()
        while query := framework.next_listing(outputs, file):
            output, fault = self._ask(shell, query, env, framework.listing_end)
            if query.writes_file:
                output = b"".join(take_file(shell, file)) or output
            if framework.listing_end and framework.listing_end not in output:
                raise fault
            outputs.append(output)
            faults.append(fault)
        if not (listing := self._reader.read(framework, self._program.process.name, outputs)):
            raise faults[0]
        return listing

    def _ask(
        self, shell: Shell, query: Query, env: Env, end: bytes | None
    ) -> tuple[bytes, BundleFault]:
        """What it printed, and what to say if that is no listing."""
        output, printed, is_whole = bytearray(), Capture(), False

        def consume(data: bytes) -> None:
            nonlocal is_whole
            printed.add(data)
            output.extend(data[: _LONGEST_LISTING - len(output)])
            is_whole |= end is not None and end in output[-len(data) - len(end) :]

        job = shell.start(self._program.script(query.arguments, env, query.variables))
        ending = watch(
            job, consume, lambda: _TIME_TO_EXIT if is_whole else self._limit, lambda: is_whole
        )
        task = f"listing all its cases for `{query.arguments[0]}`"
        return bytes(output), self._program.cannot_start(task, ending, printed.text)
