"""What a device's kernel has to say about a hang or a kill."""

import re
import threading

from msgspec import Struct

from farm.targets.session import Session

_LINES = 30
_SCRIPT = f"""
grep '^oom_kill ' /proc/vmstat 2>/dev/null
{{ dmesg || logcat -d -t {_LINES}; }} 2>/dev/null | tail -n {_LINES} | cut -c 1-300
"""
_OOM_COUNT = re.compile(r"\Aoom_kill (\d+)\n?")
_OOM_LINE = re.compile(r"[Oo]ut of memory: Kill|oom-kill:|lowmemorykiller: Kill|lmkd *: Kill")


class News(Struct, frozen=True):
    tail: list[str]
    """Of dmesg, or of logcat where dmesg is closed to this user."""
    fresh: list[str]
    """Those of its lines that were not there at the last look."""
    out_of_memory: bool


class DeviceLog:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.RLock()
        self._tail: list[str] = []
        self._oom_kills = 0
        self._begun = False

    def begin(self) -> None:
        """What it holds at the first call is no news."""
        with self._lock:
            if not self._begun:
                self.catch_up()
                self._begun = True

    def catch_up(self) -> News:
        with self._lock:
            text = self._session.ask(_SCRIPT, 20).text
            # Every user may read the kernel's count, though not always its log.
            counted = _OOM_COUNT.match(text)
            tail, kills = _OOM_COUNT.sub("", text).splitlines(), int(counted[1]) if counted else 0
            fresh = [line for line in tail if line not in self._tail]
            news = News(tail, fresh, kills > self._oom_kills or any(map(_OOM_LINE.search, fresh)))
            self._tail, self._oom_kills = tail, kills
            return news
