"""A test binary that lies on a device."""

import posixpath
import secrets
import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

from farm.core.cells import Case
from farm.core.errors import BundleFault
from farm.core.output import Ending, it_printed
from farm.suites.sanitizers import first_report
from farm.targets.launch import Environment, Site
from farm.targets.shell import Shell

START_UP = 10.0
"""Seconds that a binary may always take to load, however short the limit for a case is."""

# These make GoogleTest leave cases out, or call them skipped. Flags cannot undo them: sharding has
# none, and an old release refuses those that it does not know.
_MEDDLING = (
    *("GTEST_FAIL_FAST", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "GTEST_BRIEF", "GTEST_FLAGFILE"),
    *("GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_ALSO_RUN_DISABLED_TESTS"),
)
# A report that went to a file would be lost. The last value of an option counts.
_SANITIZER_OPTIONS = ("ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS")
_TO_STDERR = ":log_path=stderr"


class Program(Struct, frozen=True):
    process: Case
    """What takes the blame for a failure after the last case."""
    site: Site
    path: str
    scratch: str

    def script(self, arguments: Sequence[str], env: Environment, own: Environment = ()) -> str:
        """`env` is the user's, and `own` what the test framework is steered by."""
        variables = {name: value for name, value in env if name not in _MEDDLING}
        for name in variables.keys() & _SANITIZER_OPTIONS:
            variables[name] += _TO_STDERR
        inherited = " ".join(f'{name}="${{{name}-}}{_TO_STDERR}"' for name in _SANITIZER_OPTIONS)
        folder = posixpath.dirname(self.path)
        script = self.site.script([self.path, *arguments], folder, [*variables.items(), *own])
        return f"unset {' '.join(_MEDDLING)}\nexport {inherited}\n{script}"

    def new_report_file(self) -> str:
        return f"{self.scratch}/report-{secrets.token_hex(8)}.xml"

    def cannot_start(self, task: str, ending: Ending | None, output: str) -> BundleFault:
        stopped = f"{self.process.name} {ending or 'was stopped'} without {task}"
        if report := first_report(output):  # Its last lines are only a legend.
            return BundleFault("cannot-start", f"{stopped}, after a report of {report}.")
        return BundleFault(
            "cannot-start",
            f"{stopped}. Check that it is a test binary built for this device, and that the "
            "bundle holds its libraries." + it_printed(output),
        )


def take_file(shell: Shell, file: str) -> Iterator[bytes]:
    """Its content, if there is one, and then it is removed."""
    job = shell.start(f'f={shlex.quote(file)}; cat "$f" 2>/dev/null; rm -f "$f"')
    yield from job.read_to_end(30)
