"""A binary's listings on one device. Its environment can change which cases it has and skips."""

from collections.abc import Sequence
from functools import lru_cache

from farm.core.errors import BundleFault
from farm.core.output import Capture
from farm.engine.program import START_UP, Program
from farm.suites import doctest
from farm.targets.launch import watch
from farm.targets.shell import Shell

Env = tuple[tuple[str, str], ...]

_LONGEST_LISTING = 32_000_000

# A target's devices all give the same listing, and so do most environments.
_read_listing = lru_cache(maxsize=4)(doctest.read_listing)


class Listings:
    def __init__(self, program: Program, timeout: float) -> None:
        self._program = program
        self._limit = max(timeout, START_UP)
        self._known: dict[Env, doctest.Listing] = {}

    def under(self, shell: Shell, env: Env) -> doctest.Listing:
        if env not in self._known:
            self._known[env] = self._list(shell, env)
        return self._known[env]

    def _list(self, shell: Shell, env: Env) -> doctest.Listing:
        name = self._program.process.name
        listed = self._ask(shell, doctest.LIST, env)
        with_skipped = self._ask(shell, doctest.LIST_WITH_SKIPPED, env)
        if listing := _read_listing(name, listed, with_skipped):
            return listing
        raise BundleFault(
            "cannot-start",
            f"{name} gave a listing of its cases that is cut short or mixed with other "
            f"output. Run it with `{' '.join(doctest.LIST)}` to see it.",
        )

    def _ask(self, shell: Shell, arguments: Sequence[str], env: Env) -> bytes:
        output, printed = bytearray(), Capture()

        def consume(data: bytes) -> None:
            printed.add(data)
            output.extend(data[: _LONGEST_LISTING - len(output)])
            if b"</doctest>" in output[-len(data) - 10 :]:
                job.stop()  # How it exits is for a run to find out.

        job = shell.start(self._program.script(arguments, env))
        ending = watch(job, consume, lambda: self._limit)
        listing, whole, _ = bytes(output).partition(b"</doctest>")
        if not whole:
            raise self._program.cannot_start("listing its cases", ending, printed.text)
        return listing
