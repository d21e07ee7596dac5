"""Running a command of the user's on this machine."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from farm.core.output import Ending

_LIMIT = 300.0
_TIME_TO_END = 1.0
_BYTES_QUOTED = 500


class HostCommand:
    """What the command starts in the background lives on, unless it is ended early."""

    def __init__(self, command: str, folder: Path, env: Mapping[str, str]) -> None:
        self._command = command
        self._folder = folder
        self._env = env
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._ended = False

    def run(self, stdin: str = "") -> str | None:
        """What went wrong, if anything did."""
        # Files, since a pipe would stay open for as long as a child in the background does.
        try:
            with TemporaryFile() as source, TemporaryFile() as output:
                source.write(stdin.encode())
                source.seek(0)
                if not (ending := self._run(source, output)).status:
                    return None
                output.seek(max(0, output.tell() - _BYTES_QUOTED))
                said = " ".join(output.read().decode(errors="replace").split())
        except OSError as error:
            return f"could not start: {error.strerror}"
        return f"{ending}: {said}" if said else str(ending)

    def end(self) -> None:
        """From any thread. It may answer SIGTERM first, as by switching a board back on."""
        with self._lock:
            self._ended, process = True, self._process
        if process and process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # The second is macOS's.
                os.killpg(process.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TIME_TO_END)
                os.killpg(process.pid, signal.SIGKILL)

    def _run(self, source: IO[bytes], output: IO[bytes]) -> Ending:
        try:
            # In this thread, Ctrl-C could strike when the process exists and is not yet known.
            with ThreadPoolExecutor(1) as starter:
                starter.submit(self._start, source, output).result()
            if not self._process:
                return Ending(128 + signal.SIGTERM)
            status = self._process.wait(_LIMIT)
            return Ending(status if status >= 0 else 128 - status)
        except subprocess.TimeoutExpired:
            return Ending(128 + signal.SIGKILL, timeout=_LIMIT)
        finally:
            self.end()  # Also on Ctrl-C, which does not reach a session of its own.

    def _start(self, source: IO[bytes], output: IO[bytes]) -> None:
        with self._lock:
            if not self._ended:
                self._process = subprocess.Popen(
                    ["/bin/sh", "-c", self._command],
                    cwd=self._folder,
                    env=os.environ | dict(self._env),
                    stdin=source,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
