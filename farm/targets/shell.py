"""Running scripts on a device, written once for every transport.

Scripts travel on the standard input of a lasting `sh`, because a command line is short on dropbear
and adb, and a new channel costs more than most scripts do.
"""

import base64
import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from typing import Self

from msgspec import Struct

from farm.core.device import FULL_PACKET, Channel, Device
from farm.core.errors import DeviceLost
from farm.targets.chatter import Chatter
from farm.targets.greeting import SETSID
from farm.targets.jobs import ANSWER, PATIENCE, Job

SLOW_DISK = 300.0
"""Seconds of silence to allow for work on large files, which is slow on an SD card."""
NOT_FOUND = 127
"""The status of a command that the device lacks."""
GROUP_SIGNALS = "HUP INT QUIT ABRT USR1 USR2 ALRM TERM"
"""What a job may send to its whole group, as `kill 0` does."""
END_JOB = "farm_end"
"""In a job's script, this ends its output with a status, even if the script cannot yet exit."""
IS_STILL_WANTED = "[ -L /proc/$farm_warden/fd/3 ]"
"""In a job's script, this fails once the job is being killed. What starts then could be missed."""

_log = logging.getLogger(__name__)
# `env` may hold a token.
_EXPORT = re.compile(r"""(?m)^(export (?!LD_LIBRARY_PATH)\w+=)(?:'[^']*'|"[^"]*"|[^\s'"])+""")

_ERRORS = ":errors"
_STATUS = ":status"
_SEND_PIECE = 2 * FULL_PACKET
_MOST_IN_A_SCRIPT = 100_000
"""Bytes of input. Some shells read a script one byte at a time."""

# Obeys the lines on descriptor 3, which to an idle shell are comments. A launcher may make a group
# of its own, so it looks for the session's other groups. Reading /proc is too slow to do for every
# job. After a program that has ended, it does so only if a child keeps the output open, which the
# session's leader shows by keeping descriptor 3, and then only for the ids handed out since, unless
# they have wrapped round. On a busy device the leader may just be late, hence the pauses.
_WARDEN = """
signal() {
  name=$1 low=$2 high=$3 groups=
  for process in /proc/[0-9]*; do
    id=${process#/proc/}
    case $((low > high || (id > low && id < high))) in 0) continue ;; esac
    read -r stat <"$process/stat" || continue
    set -- ${stat##*") "}
    [ "$4" = $$ ] && [ "$3" != $$ ] && groups="$groups -$3"
  done
  for group in $groups 0; do kill "-$name" "$group"; done
}
while read -r line <&3; do
  case $line in
    "#ping") answer ;;
    "#KILL") break ;;
    "#ended")
      for pause in : '(:)' 'sleep 0.005' 'sleep 0.01'; do
        eval "$pause"; [ -L /proc/$$/fd/3 ] || kill -KILL 0
      done
      : & signal KILL $$ $! ;;
    *) signal "${line#?}" 0 9999999 ;;
  esac
done
exec 3<&-
signal KILL 0 9999999
"""


class Completed(Struct, frozen=True):
    status: int
    output: bytes
    """Its standard output."""
    errors: str = ""
    """Its standard error if it failed, without the device's chatter."""

    @property
    def text(self) -> str:
        return f"{self.output.decode(errors='replace')}{self.errors}".strip()


class Shell:
    """A lasting `sh` on a device, for one thread. It starts at first use, and anew after a loss."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.chatter = Chatter()
        """Known once a script has run."""
        self._channel: Channel | None = None
        self._job: Job | None = None
        self._greeted = False
        self._lacks_base64 = False

    def run(self, script: str, timeout: float = 30) -> Completed:
        """Run one of farm's own scripts. `timeout` is the longest silence that it may keep."""
        return self.run_all([script], timeout)[0]

    def run_all(self, scripts: Sequence[str], timeout: float = 30) -> list[Completed]:
        """`run` each in turn, whether or not the one before fails, in one round trip."""
        for script in scripts:
            self._show(script)
        return self._run_unshown(scripts, timeout)

    def feed(self, script: str, data: Iterable[bytes], timeout: float = 30) -> Completed:
        """Like `run`, with `data` as input. Ending that input takes a channel of its own."""
        self._show(script)
        with closing(self.device.open(PATIENCE)) as channel:
            job = Job(channel, self.device.name)
            # Reading off the rest keeps the shell from taking data for commands.
            job.begin_first(f"{_quietly([script], job)}; exec cat >/dev/null")
            early = bytearray()
            for piece in _pieces(data):
                channel.send(piece, timeout)
                # A script whose output is not read stops reading its input.
                with suppress(TimeoutError):
                    while output := job.read(0):
                        early += output
                if job.status is not None:
                    break
            channel.end_input()
            return self._complete(job, timeout, bytes(early))[0]

    def feed_quickly(self, script: str, data: Iterable[bytes], timeout: float = 30) -> Completed:
        """Like `feed`. A little data travels with the script, which saves three round trips."""
        rest, first = iter(data), b""
        while len(first) <= _MOST_IN_A_SCRIPT and (piece := next(rest, None)) is not None:
            first += piece
        if len(first) <= _MOST_IN_A_SCRIPT and not self._lacks_base64:
            self._show(script)
            decoding = f"echo {base64.b64encode(first).decode()} | base64 -d 2>/dev/null"
            trying = f'[ "$(echo eA== | base64 -d)" = x ] || exit {NOT_FOUND}'
            [done] = self._run_unshown([f"{trying}\n{decoding} | ( {script}\n)"], timeout)
            if done.status != NOT_FOUND:
                return done
            self._lacks_base64 = True
        return self.feed(script, chain([first], rest), timeout)

    def start(self, script: str) -> Job:
        """Start a program that is not to be trusted to end, in a session of its own.

        `stop` or an end of file on the shell's input kills the session, so it also dies with the
        link or with farm. `cat` dies with it, which cuts off a child that has left the session.
        """
        self._show(script)
        job = self._new_job()
        program = f"( trap - {GROUP_SIGNALS}; exec 2>&1; eval {shlex.quote(script)} )"
        group = (
            f"trap '' {GROUP_SIGNALS}; exec 3<&0 2>/dev/null\n"
            f"( answer() {{ {job.marker(f'={ANSWER}')}; }}; {_WARDEN} ) &\n"
            f"farm_warden=$!; {END_JOB}() {{ {job.marker('=$1')}; }}\n"
            f"{{ {program} </dev/null 3<&-; {job.marker()}; }} | cat; exec 3<&-; wait"
        )
        # In the foreground: a background job would inherit ignored SIGINT and SIGQUIT.
        self._begin(job, f"( exec 2>&1; exec {SETSID} sh -c {shlex.quote(group)} ); {job.marker()}")
        job.chatter = self.chatter
        return job

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()
        self._channel = self._job = None
        self._greeted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _show(self, script: str) -> None:
        if _log.isEnabledFor(logging.DEBUG):
            lines = filter(None, map(str.strip, _EXPORT.sub(r"\1...", script).splitlines()))
            _log.debug("%s$ %s", self.device.name, "\n  ".join(lines))

    def _run_unshown(self, scripts: Sequence[str], timeout: float) -> list[Completed]:
        job = self._new_job()
        self._begin(job, f"{_quietly(scripts, job)} </dev/null")
        return self._complete(job, timeout)

    def _new_job(self) -> Job:
        if self._job is not None and self._job.status is None:
            self.close()
        if self._job is not None:
            # To an idle shell this is a comment.
            last, self._job = self._job, None
            try:
                last.stop()
            except DeviceLost:
                self.close()
        if self._channel is None:
            self._channel = self.device.open(PATIENCE)
        self._job = Job(self._channel, self.device.name)
        return self._job

    def _begin(self, job: Job, command: str) -> None:
        if self._greeted:
            job.begin(command)
        else:
            self._greeted = True
            self.chatter = job.begin_first(command, probe=True)

    def _complete(self, job: Job, timeout: float, early: bytes = b"") -> list[Completed]:
        everything = early + b"".join(job.read_to_end(timeout))
        pieces = re.split(job.printed(rf"{_STATUS}(\d+)"), everything)
        completed = []
        for printed, status in zip(pieces[:-1:2], pieces[1::2], strict=True):
            output, _, errors = printed.partition(job.printed(_ERRORS))
            errors = self.chatter.removed_from(errors)
            completed.append(
                Completed(int(status), output, errors.decode(errors="replace").strip())
            )
        return completed


def _quietly(scripts: Sequence[str], job: Job) -> str:
    """Holds back standard error, where any program may warn of what is no concern of farm's.

    farm reads what its scripts say, so they get the C locale. It ends with their subshell.
    """
    steps = "".join(
        f"farm_script={shlex.quote(script)}\n"
        'farm_said=$(exec 2>&1 >&3 3>&-; export LC_ALL=C; eval "$farm_script")\n'
        "farm_status=$?\n"
        f'[ $farm_status = 0 ] || {{ {job.marker(_ERRORS)}; echo "$farm_said"; }}\n'
        f"{job.marker(f'{_STATUS}$farm_status')}\n"
        for script in scripts
    )
    return f"{{ {steps}{job.marker()}; }} 3>&1"


def _pieces(data: Iterable[bytes]) -> Iterator[bytes]:
    for block in data:
        for start in range(0, len(block), _SEND_PIECE):
            yield block[start : start + _SEND_PIECE]
