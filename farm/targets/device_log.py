"""What a device's kernel has to say about a hang or a kill."""

import re
import threading

from msgspec import Struct

from farm.core.device import Device
from farm.targets.shell import Shell
from farm.targets.watching import watch

_LINES = 30
_LIMIT = 10.0
_FROM_LOGCAT = "//logcat//"
_SCRIPT = f"""
exec 2>/dev/null
grep '^oom_kill ' /proc/vmstat
{{ dmesg || {{ logcat -d -t {_LINES}; echo; echo {_FROM_LOGCAT}; }}; }} |
  tail -n {_LINES + 2} | cut -c 1-300
"""
_OOM_COUNT = re.compile(r"\Aoom_kill (\d{1,20})\n?")
# Not Android's low-memory killer: it ends apps all day, which says nothing about a test.
_OOM_LINE = re.compile(r"[Oo]ut of memory: Kill|oom-kill:")


class News(Struct, frozen=True):
    tail: list[str]
    """Of dmesg, or of logcat where dmesg is closed to this user."""
    fresh: list[str]
    """The kernel's lines since the last look. Never logcat's, which any app may write."""
    out_of_memory: bool


class _Reading(Struct, frozen=True):
    tail: list[str]
    oom_kills: int
    from_kernel: bool


class DeviceLog:
    """One that hangs is not asked again, since its old lines could then pass for news."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._last: _Reading | None = None
        self._hangs = False

    def begin(self, shell: Shell) -> None:
        """What it holds at the first call is no news."""
        with self._lock:
            self._last = self._last or self._read(shell)

    def catch_up(self) -> News:
        with self._lock, Shell(self._device) as shell:
            before, now = self._last, self._read(shell)
            self._last = now
        if not (before and now):
            return News(now.tail if now else [], [], False)
        fresh = [line for line in now.tail if now.from_kernel and line not in before.tail]
        killed = now.oom_kills > before.oom_kills or any(map(_OOM_LINE.search, fresh))
        return News(now.tail, fresh, killed)

    def _read(self, shell: Shell) -> _Reading | None:
        if self._hangs:
            return None
        output = bytearray()
        ending = watch(shell.start(_SCRIPT), output.extend, lambda: _LIMIT)
        if ending and ending.timeout is not None:
            self._hangs = True
            return None
        text = output.decode(errors="replace").strip()
        # Every user may read the kernel's count, though not always its log.
        counted = _OOM_COUNT.match(text)
        lines = _OOM_COUNT.sub("", text).removesuffix(_FROM_LOGCAT).strip().splitlines()
        return _Reading(
            lines[-_LINES:], int(counted[1]) if counted else 0, not text.endswith(_FROM_LOGCAT)
        )
