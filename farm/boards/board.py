"""A board in its folder: using it, which turns it on, and keeping it on for as long as that lasts.

Any number of processes can use one board. They agree through two locks, which the system frees
however their holder ends. Each user shares `in-use.lock`. The first to find `power.lock` free
hands it to a new process, which runs qemu until it has the other lock to itself.
"""

import ctypes
import fcntl
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from farm.boards.emulator import LOOPBACK, qemu_command, ssh_port, tell_qemu
from farm.boards.spec import NETWORK_IS_UP, BoardSpec
from farm.core.errors import DeviceFault

BOOT_SECONDS = 240
_GREETING_SECONDS = 10
_SHUTDOWN_SECONDS = 30
_POLL_SECONDS = 0.2
_PR_SET_PDEATHSIG = 1


class Board:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.spec_file = self.folder / "board.json"
        self.ssh_config = self.folder / "ssh_config"
        self.identity_file = self.folder / "login_key"
        self.known_hosts = self.folder / "known_hosts"
        self.console = self.folder / "console.log"

    def command(self, action: str) -> list[str]:
        """The command line of one of the actions in `__main__`."""
        return [sys.executable, "-P", "-m", "farm.boards", action, str(self.folder)]

    @contextmanager
    def in_use(self) -> Iterator[int]:
        """Keeps it on. Gives its SSH port on 127.0.0.1, once the server there answers."""
        if not self.spec_file.exists():
            raise DeviceFault(
                "board-failed",
                f"There is no emulated board in {self.folder}. If the folder has moved, "
                "run the command that made it again, in its new place.",
            )
        with self._lock_file("in-use") as in_use:
            fcntl.flock(in_use, fcntl.LOCK_SH)  # It waits while the board shuts down.
            yield self._boot()

    def is_on(self) -> bool:
        with self._lock_file("power") as power:
            return not _try_lock(power)

    def reset(self) -> None:
        """Press its reset button. A board that is off stays off."""
        with suppress(OSError):
            tell_qemu(self.folder, "system_reset")

    def cut_power(self) -> None:
        """Turn it off at once, whoever is using it."""
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        while self.is_on() and time.monotonic() < deadline:
            with suppress(OSError):
                tell_qemu(self.folder, "quit")
            time.sleep(_POLL_SECONDS)

    def run_until_idle(self) -> None:
        """The life of the process that was handed the power lock."""
        spec = msgspec.json.decode(self.spec_file.read_bytes(), type=BoardSpec)
        with (
            self._lock_file("in-use") as in_use,
            subprocess.Popen(
                qemu_command(spec),
                cwd=self.folder,
                stdin=subprocess.PIPE,
                preexec_fn=_end_with_parent,
            ) as qemu,
        ):
            last_used = time.monotonic()
            while qemu.poll() is None:
                if not _try_lock(in_use):
                    last_used = time.monotonic()
                elif time.monotonic() - last_used < spec.idle_seconds:
                    fcntl.flock(in_use, fcntl.LOCK_UN)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        qemu.communicate(b"\n", timeout=_SHUTDOWN_SECONDS)
                    qemu.kill()
                time.sleep(_POLL_SECONDS)

    def _boot(self) -> int:
        deadline = time.monotonic() + BOOT_SECONDS
        started = False
        while time.monotonic() < deadline:
            with self._lock_file("power") as power:
                if _try_lock(power):
                    if started:
                        raise self._failure("stopped while it was starting")
                    self._power_on(power)
                    started = True
            with suppress(OSError):  # It is not that far yet.
                # qemu would keep an earlier connection, and try it again only seconds later.
                if NETWORK_IS_UP.encode() in self.console.read_bytes():
                    port = ssh_port(self.folder)
                    if _greets(port):
                        return port
            time.sleep(_POLL_SECONDS)
        raise self._failure(f"did not answer within {BOOT_SECONDS} s")

    def _power_on(self, power_lock: IO[bytes]) -> None:
        with self.console.open("wb") as console:
            # The shell ends at once, which leaves this process no child to wait for.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", *self.command("run")],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[power_lock.fileno()],
                start_new_session=True,
                check=True,
            )

    def _lock_file(self, name: str) -> IO[bytes]:
        return (self.folder / f"{name}.lock").open("a+b")

    def _failure(self, what: str) -> DeviceFault:
        last_lines = self.console.read_text(errors="replace").splitlines()[-5:]
        message = f"The emulated board {what}. The end of {self.console}:"
        return DeviceFault("board-failed", "\n".join([message, *last_lines]))


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _greets(port: int) -> bool:
    """qemu accepts a connection even for a dead board, so only a greeting shows that it is up."""
    with socket.create_connection((LOOPBACK, port), _GREETING_SECONDS) as connection:
        return connection.recv(256).startswith(b"SSH-")


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
