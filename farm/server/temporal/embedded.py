"""Fetching the Temporal that comes with the server, and keeping it running."""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from farm.build.compilers import conda_tools
from farm.core.errors import RuntimeFault

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_START = 120
_SECONDS_BETWEEN_STARTS = 1.0
_POLL_SECONDS = 0.1
_READY = b"Server:"  # It prints its address once its namespace can be used.
_PR_SET_PDEATHSIG = 1

_log = logging.getLogger(__name__)


def fetch_program(tell: Callable[[str], None]) -> Path:
    try:
        programs = conda_tools("temporalio-cli", tell)
    except RuntimeFault as error:
        advice = "A Temporal of the lab's own needs no download: give --temporal HOST:PORT."
        raise RuntimeFault(error.cause, f"{error}\n{advice}") from error
    assert programs
    return programs / "temporal"


class EmbeddedTemporal:
    """It listens on loopback only, and on the same `port` each time that it is started again.

    Its file holds nothing that the store lacks, so one that it cannot start from is thrown away.
    The caller sees to it that the folder has only one.
    """

    def __init__(self, program: Path, folder: Path) -> None:
        self.file = folder / "temporal.db"
        self.log_file = folder / "temporal.log"
        self.port = 0
        self.pid = 0
        self._program = program
        self._folder = folder
        self._closing = threading.Event()
        self._held = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as held:
            self.port = held.enter_context(_reserved_port()).getsockname()[1]
            started: Future[None] = Future()
            # Linux ends the child with the thread that made it, so one thread makes them all.
            thread = threading.Thread(target=self._supervise, args=(started,), daemon=True)
            thread.start()
            held.callback(thread.join)
            held.callback(self._closing.set)
            started.result()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def _supervise(self, started: Future[None]) -> None:
        while not self._closing.is_set():
            try:
                process = self._start()
            except Exception as error:
                if not started.done():
                    started.set_exception(error)
                    return
                if not self._closing.wait(_SECONDS_BETWEEN_STARTS):
                    _log.warning("%s", error)
                continue
            if not started.done():
                started.set_result(None)
            while process.poll() is None and self.file.exists():
                if self._closing.wait(_POLL_SECONDS):
                    break
            _end(process)
            if not self._closing.is_set():
                _log.warning("Temporal has ended or lost its file, and is started again.")

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.file.exists():
                # The second try is for a port that another program took, or an unlucky signal.
                if process := self._try_to_start() or self._try_to_start():
                    return process
                if not self._closing.is_set():
                    _log.warning("Temporal cannot start from %s. It gets a new file.", self.file)
            if not self._closing.is_set():
                for file in self._folder.glob(f"{self.file.name}*"):  # With SQLite's journals.
                    file.unlink()
                if process := self._try_to_start():
                    return process
            why = "\n".join(self.log_file.read_text(errors="replace").splitlines()[-5:])
        except OSError as error:
            why = str(error)
        raise RuntimeFault(
            "no-temporal", f"Temporal did not start. Check that {self._folder} has room.\n{why}"
        )

    def _try_to_start(self) -> subprocess.Popen[bytes] | None:
        if self._closing.is_set():
            return None
        with self.log_file.open("wb") as log:
            process = subprocess.Popen(
                self._command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"HOME": str(self._folder)},  # TEMPORAL_* are for a lab's own.
                start_new_session=True,  # Ctrl-C is for the server, which then ends it.
                preexec_fn=_ending_with(os.getpid()),
            )
        self.pid = process.pid
        deadline = time.monotonic() + _SECONDS_TO_START
        while process.poll() is None and time.monotonic() < deadline:
            if _READY in self.log_file.read_bytes():
                return process
            if self._closing.wait(_POLL_SECONDS):
                break
        _end(process)
        return None

    def _command(self) -> list[str]:
        """Its other ports, for metrics and its inner services, are free ones of `--ip`."""
        return [
            *(str(self._program), "server", "start-dev", "--headless"),
            *("--ip", _LOOPBACK, "--port", str(self.port)),
            *("--db-filename", str(self.file), "--log-level", "error"),
        ]


def _reserved_port() -> socket.socket:
    """Bound but not listening, it keeps the port from being handed out, and Temporal can use it."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind((_LOOPBACK, 0))
    return reserved


def _ending_with(parent: int) -> Callable[[], None]:
    prctl = ctypes.CDLL(None).prctl  # Looked up here, since the child must take no lock.

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        if os.getppid() != parent:
            os._exit(1)

    return prepare


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()  # Asked politely, it waits for every long poll.
    process.wait()
