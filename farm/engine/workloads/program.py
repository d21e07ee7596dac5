"""A test binary that lies on a device."""

import posixpath
from collections.abc import Sequence

from msgspec import Struct

from farm.core.cells import Case
from farm.core.errors import BundleFault
from farm.core.output import Ending, it_printed
from farm.targets.launch import Environment, Site

START_UP = 10.0
"""Seconds that a binary may always take to load, however short the limit for a case is."""

# These make GoogleTest leave cases out, or call them skipped. Flags cannot undo them: sharding has
# none, and an old release refuses those that it does not know.
_MEDDLING = (
    *("GTEST_FAIL_FAST", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "GTEST_BRIEF", "GTEST_FLAGFILE"),
    *("GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"),
)


class Program(Struct, frozen=True):
    process: Case
    """What takes the blame for a failure after the last case."""
    site: Site
    path: str
    scratch: str

    def script(self, arguments: Sequence[str], env: Environment) -> str:
        env = [(name, value) for name, value in env if name not in _MEDDLING]
        script = self.site.script([self.path, *arguments], posixpath.dirname(self.path), env)
        return f"unset {' '.join(_MEDDLING)}\n{script}"

    def cannot_start(self, task: str, ending: Ending | None, output: str) -> BundleFault:
        return BundleFault(
            "cannot-start",
            f"{self.process.name} {ending or 'was stopped'} without {task}. Check that it is a "
            "test binary built for this device, and that the bundle holds its libraries."
            + it_printed(output),
        )
