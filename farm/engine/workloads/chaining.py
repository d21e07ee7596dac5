"""A chain: one job in which the device starts the next process after each crash, unasked.

It does so only after a crash that the test framework reported, and that left no process behind.
Any other ending ends the job, just as it would with no chain. The device judges nothing: it says
where it goes on, and farm checks that against the report.
"""

import re
import secrets
import signal
from collections.abc import Iterator

from msgspec import Struct

from farm.suites.framework import Numbering
from farm.targets.shell import END_JOB, GROUP_SIGNALS, IS_STILL_WANTED

# The other signals may come from outside, and then farm first looks at the device.
_CRASHES = (signal.SIGILL, signal.SIGABRT, signal.SIGFPE, signal.SIGSEGV)

# It passes its input on to descriptor 4 as that comes, and prints the last of it at the end.
_COPY = "tee /proc/self/fd/5 5>&1 >&4 | tail -c 400"

# Whether no process that began after the caller is in the session, or holds the caller's output.
# Its own pipeline and the job's do not count. Listing /proc is slow, so it does that only once the
# ids have wrapped round.
_LEFT_NOTHING = """
is_left() {
  read -r stat </proc/$id/stat || return
  set -- ${stat##*") "}
  case $2 in "$parent" | $$) return 1 ;; esac
  [ "$4" = $$ ] && return
  for file in /proc/$id/fd/*; do [ "$file" -ef /proc/$own/fd/1 ] && return; done
  return 1
}
left_nothing() {
  read -r stat </proc/self/stat || return
  own=${stat%% *}; id=$own
  set -- ${stat##*") "}; parent=$2
  : &
  while id=$((id + 1)); [ $id -lt $! ]; do is_left && return 1; done
  [ $own -lt $! ] || for process in /proc/[0-9]*; do
    id=${process#/proc/}
    [ $((id > own || id < $!)) = 1 ] && is_left && return 1
  done
  return 0
}
"""


class WentOn(Struct, frozen=True):
    """A process has crashed, and what follows is the next one's output."""

    status: int
    first: int
    """The number of the case that the next one starts with."""


class Chain:
    def __init__(self) -> None:
        self.held = b""
        """Output that may be the start of a marker."""
        self._nonce = secrets.token_hex(12)
        self._start = f"@{self._nonce} ".encode()
        self._marker = re.compile(self._start + rb"(\d+) (\d+)\n")

    def script(self, program: str, numbering: Numbering) -> str:
        """For `Shell.start`. The last command of `program` must take a further argument.

        A device that lacks the tools runs it just once. Variables have farm's prefix wherever the
        program could inherit them.
        """
        crashed = " | ".join(str(128 + each) for each in _CRASHES)
        return f"""
trap '' {GROUP_SIGNALS}; exec 4>&1 2>/dev/null
run() ( trap - {GROUP_SIGNALS}; exec 2>&1 3>&- 4>&-
{program} "$@"
)
has_crashed() {{ case $1 in {crashed}) ;; *) false ;; esac; }}
{_LEFT_NOTHING}
run_and_tell() {{
  run "$@"; status=$?
  if has_crashed $status && left_nothing; then echo "{self._nonce} $status " >&3
  else {END_JOB} $status; fi
}}
last_started() {{ {numbering.last_started}
}}
[ "$( {{ echo x | {_COPY}; }} 4>/dev/null )" = x ] || {{ run; exit; }}
farm_first={numbering.first}
while :; do
  farm_told=$(exec 3>&1; run_and_tell "$@" | {_COPY})
  case $farm_told in "{self._nonce} "*) farm_told=${{farm_told#* }} ;; *) exit 137 ;; esac
  farm_status=${{farm_told%% *}}
  farm_at=$(last_started "$farm_told")
  [ "$farm_at" -ge $farm_first ] && [ "$farm_at" -lt {numbering.last} ] && {IS_STILL_WANTED} ||
    exit $farm_status
  farm_first=$((farm_at + 1))
  echo "@""{self._nonce} $farm_status $farm_first"
  set -- {numbering.option}$farm_first
done"""

    def split(self, data: bytes) -> Iterator[bytes | WentOn]:
        """The job's output, in the same way wherever it was cut."""
        data, self.held = self.held + data, b""
        done = 0
        for match in self._marker.finditer(data):
            yield data[done : match.start()]
            yield WentOn(int(match[1]), int(match[2]))
            done = match.end()
        last = data.rfind(b"@", done)
        if last >= 0 and self._may_start_a_marker(data[last:]):
            data, self.held = data[:last], data[last:]
        yield data[done:]

    def _may_start_a_marker(self, data: bytes) -> bool:
        return self._start.startswith(data[: len(self._start)]) and b"\n" not in data
