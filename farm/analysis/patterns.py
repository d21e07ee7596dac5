"""Searching for the user's regular expressions, which may backtrack for ever.

Nothing can interrupt `re` in a thread, and other engines read some patterns differently. So `re`
runs in a process of its own, which a timer ends. The timer counts CPU time, to suit a busy host.
"""

import atexit
import marshal
import os
import subprocess
import sys
import threading
from contextlib import suppress

Span = tuple[int, int]

# A pattern has an allowance of seconds, which each search tops up by what its text is worth. So one
# that is slow on every failure is given up too, even if no single search reaches the limit.
_MOST_SECONDS = 2.0
_SECONDS_PER_SEARCH = 0.005
_SECONDS_PER_CHARACTER = 1e-6

_PROGRAM = """
import marshal, re, signal, sys, time
signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
while True:
    pattern, text, seconds = marshal.load(sys.stdin.buffer)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    match = re.search(pattern, text, re.MULTILINE)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    marshal.dump((match and match.span(), time.process_time() - start), sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""


class GivenUp(Exception):
    """The pattern has used up its time, in this search or in an earlier one."""


class _Searcher:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._allowances: dict[str, float] = {}

    def search(self, pattern: str, text: str) -> Span | None:
        """Where the pattern first matches. Raises GivenUp."""
        with self._lock:
            left = self._allowances.get(pattern, _MOST_SECONDS)
            if left <= 0:
                raise GivenUp
            left += _SECONDS_PER_SEARCH + _SECONDS_PER_CHARACTER * len(text)
            try:
                span, spent = self._ask(pattern, text, left)
            except (EOFError, OSError):
                self._allowances[pattern] = 0
                raise GivenUp from None
            self._allowances[pattern] = min(left - spent, _MOST_SECONDS)
            return span

    def _ask(self, pattern: str, text: str, seconds: float) -> tuple[Span | None, float]:
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is farm's to handle. It ends with its input.
        )
        assert process.stdin and process.stdout
        try:
            marshal.dump((pattern, text, seconds), process.stdin)
            process.stdin.flush()
            span, spent = marshal.load(process.stdout)
        except BaseException:
            self.close()  # Else a late answer could be taken for that of the next search.
            raise
        return span, spent

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


_searcher = _Searcher()
atexit.register(_searcher.close)
os.register_at_fork(after_in_child=_searcher.reset)

search = _searcher.search
